"""A filter as a clause on the table of images. `Filter.matches` gives the same verdicts."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from indexer.store.backend import Backend
from ticnn.types.filters import COMPARISONS, FIRST_IS, TAKEN, Condition, Filter
from ticnn.types.metadata import as_number, composed, folded

Clause = tuple[str, list[Any]]  # SQL, and the values of its marks


def where(database: Backend, keep: Filter) -> Clause:
    clauses = [_meets(database, condition) for condition in keep.conditions]
    if keep.prefix:
        clauses.append(_starts_with(keep.prefix))
    if keep.name:
        clauses.append(is_named(keep.name))
    if keep.contains:
        clauses.append(_contains(database, keep.contains))
    return _joined(" AND ", clauses) if clauses else ("TRUE", [])


def name_starts_with(prefix: str, column: str = "name") -> Clause:
    """To the letter. An index on the column can answer it."""
    if not prefix:
        return "TRUE", []
    return f"{column} >= ? AND {column} < ?", [prefix, prefix + "\U0010ffff"]


def is_named(name: str) -> Clause:
    either = "SELECT id FROM images WHERE name = ? UNION ALL "
    either += "SELECT image_id FROM name_keys WHERE composed = ?"
    return f"id IN ({either})", [composed(name)] * 2


def _starts_with(prefix: str) -> Clause:
    as_given = name_starts_with(prefix)
    if prefix.isascii():  # a name that starts so in any form also does as it is stored
        return as_given
    keyed, values = name_starts_with(composed(prefix), "composed")
    either = f"SELECT id FROM images WHERE {as_given[0]} UNION ALL "
    either += f"SELECT image_id FROM name_keys WHERE {keyed}"
    return f"id IN ({either})", [*as_given[1], *values]


def _contains(database: Backend, part: str) -> Clause:
    """An ASCII name is compared as it is, and any other by its key."""
    if "\0" in part:  # no name has one, and SQLite would end the pattern there
        return "FALSE", []
    pattern = "%" + re.sub(r"[%_!]", r"!\g<0>", folded(part)) + "%"
    keyed = "SELECT image_id FROM name_keys WHERE folded LIKE ? ESCAPE '!'"
    if not pattern.isascii():
        return f"id IN ({keyed})", [pattern]
    plain = (
        f"SELECT id FROM images WHERE name {database.like_in_any_case} ? ESCAPE '!' "
        "AND NOT EXISTS (SELECT 1 FROM name_keys WHERE image_id = id)"
    )
    return f"id IN ({plain} UNION ALL {keyed})", [pattern, pattern]


def _meets(database: Backend, condition: Condition) -> Clause:
    if condition.operator == "!=":
        query, values = _matching(database, replace(condition, operator="="))
        return f"id IN (SELECT id FROM images EXCEPT SELECT * FROM ({query}) AS equal)", values
    query, values = _matching(database, condition)
    return f"id IN ({query})", values


def _matching(database: Backend, condition: Condition) -> Clause:
    """A query for the ids, in which each alternative can use an index."""
    tests = [_date_test(condition, date) for date in condition.dates]
    numbers = list(map(as_number, condition.values))
    if condition.operator in COMPARISONS:
        tests.append((f"number {condition.operator} ?", numbers))
    else:
        # Text must match to the letter, so 00123 is not 123. A JSON fraction has no text.
        # The || keeps SQLite from choosing the index of texts, in which every fraction is alike.
        marks = ", ".join("?" * len(numbers))
        texts = [database.key(composed(value)) for value in condition.values]
        tests.append((f"text IN ({marks})", texts))
        tests.append((f"number IN ({marks}) AND (text || '') IS NULL", numbers))
    select = "SELECT image_id FROM fields WHERE field = ?"
    if condition.operator == FIRST_IS:
        select += " AND member = 0"
    field = database.key(composed(condition.field))
    queries = [(f"{select} AND {test}", [field, *values]) for test, values in tests]
    return _joined(" UNION ALL ", queries)


def _date_test(condition: Condition, date: str) -> Clause:
    """A stored date is compared up to the length of the given one. The range serves the index."""
    sign = condition.operator
    day = date[: len("2024-05-31")]
    lowest = "0" if sign.startswith("<") else day
    highest = ":" if sign.startswith(">") else day + "\x7f"
    test = f"text >= ? AND text < ? AND substr(replace(text, ' ', 'T'), 1, {len(date)}) {sign} ?"
    if condition.field != TAKEN:
        test += " AND (text LIKE '____-__' OR text LIKE '____-__-__%')"
    return test, [lowest, highest, date]


def _joined(separator: str, clauses: Iterable[Clause]) -> Clause:
    texts, values = zip(*clauses, strict=True)
    return separator.join(texts), [value for some in values for value in some]
