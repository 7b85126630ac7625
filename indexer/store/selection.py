"""A filter as a clause on the table of images or of items.

`Filter.matches` gives the same verdicts.
"""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from indexer.store.backend import Backend
from ticnn.types.filters import COMPARISONS, FIRST_IS, TAKEN, Condition, Filter
from ticnn.types.metadata import as_number, composed, folded

Clause = tuple[str, list[Any]]  # SQL, and the values of its marks

VIEW = "view"  # what made the link from an item to a shopper's photo
NO_VIEW = f"id NOT IN (SELECT image_id FROM item_images WHERE made_by = '{VIEW}')"

# The rows of `fields` and `item_fields`, for each pair of an image and one of its items.
# An image that has no item is paired with the item 0.
_OF_ITEMS = """SELECT image_id, item, field, text, number, member FROM item_fields
    JOIN item_images USING (item) JOIN images ON images.id = image_id"""
_OF_IMAGES = """SELECT image_id, coalesce(item, 0), field, text, number, member FROM fields
    LEFT JOIN item_images USING (image_id)"""
ALL_FIELDS = f"({_OF_ITEMS} UNION ALL {_OF_IMAGES}) AS all_fields"
_ALL_PAIRS = """SELECT images.id AS image_id, coalesce(item, 0) FROM images
    LEFT JOIN item_images ON images.id = image_id"""
_PUBLISHED_PAIRS = (
    "SELECT image_id, item FROM item_images JOIN items USING (item) WHERE published = 1"
)


def has_items(database: Backend) -> bool:
    with database.read() as db:
        return db.execute("SELECT 1 FROM items LIMIT 1").fetchone() is not None


def where(database: Backend, keep: Filter) -> Clause:
    if keep.public or (keep.conditions and has_items(database)):
        clauses = [_meets_with_an_item(database, keep)]
    else:
        select = "SELECT image_id FROM fields"
        clauses = [_meets(database, each, "id", "images", select) for each in keep.conditions]
    if keep.prefix:
        clauses.append(_starts_with(keep.prefix))
    if keep.name:
        clauses.append(is_named(keep.name))
    if keep.contains:
        clauses.append(_contains(database, keep.contains))
    if keep.without_views:
        clauses.append((NO_VIEW, []))
    return _joined(" AND ", clauses) if clauses else ("TRUE", [])


def where_items(database: Backend, keep: Filter) -> Clause:
    """The conditions see the items' own fields, and `contains` their titles and ids."""
    select = "SELECT item FROM item_fields"
    clauses = [_meets(database, each, "item", "items", select) for each in keep.conditions]
    if keep.prefix:
        clauses.append(name_starts_with(keep.prefix, "id"))
    if keep.name:
        clauses.append(("id = ?", [keep.name]))
    for word in keep.contains.replace("\0", " ").split():
        clauses.append(("folded LIKE ? ESCAPE '!'", [_holding(word)]))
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
    pattern = _holding(part)
    keyed = "SELECT image_id FROM name_keys WHERE folded LIKE ? ESCAPE '!'"
    if not pattern.isascii():
        return f"id IN ({keyed})", [pattern]
    plain = (
        f"SELECT id FROM images WHERE name {database.like_in_any_case} ? ESCAPE '!' "
        "AND NOT EXISTS (SELECT 1 FROM name_keys WHERE image_id = id)"
    )
    return f"id IN ({plain} UNION ALL {keyed})", [pattern, pattern]


def _holding(part: str) -> str:
    """A pattern for LIKE."""
    return "%" + re.sub(r"[%_!]", r"!\g<0>", folded(part)) + "%"


def _meets(database: Backend, condition: Condition, key: str, table: str, select: str) -> Clause:
    query, values = _matching(database, condition, select)
    if condition.operator == "!=":
        query = f"SELECT {key} FROM {table} EXCEPT SELECT * FROM ({query}) AS equal"
    return f"{key} IN ({query})", values


def _meets_with_an_item(database: Backend, keep: Filter) -> Clause:
    """An image that serves several items must meet all the conditions with one of them."""
    rows = f"({_OF_ITEMS}) AS of_items" if keep.public else ALL_FIELDS
    required: list[Clause] = [(_PUBLISHED_PAIRS, [])] if keep.public else []
    refused: list[Clause] = []
    for condition in keep.conditions:
        query, values = _matching(database, condition, f"SELECT image_id, item FROM {rows}")
        pairs = f"SELECT * FROM ({query}) AS pairs", values
        (refused if condition.operator == "!=" else required).append(pairs)
    meeting = _joined(" INTERSECT ", required or [(_ALL_PAIRS, [])])
    query, values = _joined(" EXCEPT ", [meeting, *refused])
    return f"id IN (SELECT image_id FROM ({query}) AS kept)", values


def _matching(database: Backend, condition: Condition, select: str) -> Clause:
    """A query for what meets it, or fails a `!=`. Each alternative can use an index."""
    if condition.operator == "!=":
        condition = replace(condition, operator="=")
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
    select += " WHERE field = ?"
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
