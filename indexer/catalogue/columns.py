"""Column a table's dates and numbers, which only a whole column can make unambiguous.

01/02/2024 is a day in February if another cell of its column says 31/05/2024. Such cells are
rewritten in the form that filters understand. Where the column does not decide, nothing is guessed.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime
from typing import NamedTuple

from dateutil import parser

from indexer.catalogue.tables import Row
from ticnn.types.filters import as_date
from ticnn.types.metadata import as_number, is_ambiguous_number, split_currency

_TIME = r"(?:,?\s+(?P<time>\d\d?:\d\d(?::\d\d)?(?:\s?[ap]m)?))?"
_NUMERIC_DATE = re.compile(
    rf"(?P<a>\d{{4}}|\d\d?)(?P<mark>[/.-]) ?(?P<b>\d\d?)(?P=mark) ?(?P<c>\d{{4}}|\d\d?)\.?{_TIME}",
    re.ASCII | re.IGNORECASE,
)
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
_WRITTEN_DATE = re.compile(
    rf"(?:[a-z]+,? )?(?P<day>{_DAY}[ -][^\W\d]{{3,}}\.?,?[ -](?:\d\d)?\d\d"
    rf"|[^\W\d]{{3,}}\.? {_DAY},? \d{{4}}){_TIME}",
    re.IGNORECASE,
)
_GROUPED_BY_POINT = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}", re.ASCII)
_WITH_UNIT = re.compile(r"[\d.,]+(\s?%|\s[^\W\d]{1,3})")
_WITH_DECIMAL_POINT = frozenset(("$", "US$", "USD", "£", "GBP", "¥", "JPY"))
_ORDERS = {"day first": "cba", "month first": "cab", "year first": "abc"}  # year, month, day

Lines = Mapping[str, int]  # a column's distinct cells, each with the first line that has it


class Column(NamedTuple):
    rewritten: dict[str, str]
    doubt: str | None = None  # why some cells are of no use to a range filter


def read_columns(rows: list[Row]) -> tuple[list[Row], list[str]]:
    """The rows with their dates and numbers rewritten, and a warning for each unclear column."""
    columns: dict[str, dict[str, int]] = defaultdict(dict)
    for row in rows:
        for column, cell in row.cells.items():
            if cell and cell != row.name:  # a key stays as it is
                columns[column].setdefault(cell, row.line)
    readings = {column: _dates(cells) or _numbers(cells) for column, cells in columns.items()}
    warnings = [
        f"Range filters on the column {column!r}: {reading.doubt}"
        for column, reading in readings.items()
        if reading.doubt
    ]
    for column, (rewritten, _) in readings.items():
        if rewritten:
            rows = [_with_cell(row, column, rewritten) for row in rows]
    return rows, warnings


def _with_cell(row: Row, column: str, rewritten: Mapping[str, str]) -> Row:
    cell = rewritten.get(row.cells.get(column, ""))
    return row if cell is None else replace(row, cells=row.cells | {column: cell})


def _dates(cells: Lines) -> Column | None:
    """None unless at least half of the cells look like dates."""
    numeric = {cell: found for cell in cells if (found := _numeric_date(cell))}
    written = {cell: found for cell in cells if (found := _WRITTEN_DATE.fullmatch(cell))}
    standard = {cell for cell in cells if "-" in cell and as_date(cell)}
    if not (numeric or written) or 2 * len({*numeric, *written, *standard}) < len(cells):
        return None
    by_order = {
        order: {cell: _in_order(found, groups) for cell, found in numeric.items()}
        for order, groups in _ORDERS.items()
    }
    possible = {cell for dates in by_order.values() for cell, day in dates.items() if day}
    fitting = [dates for dates in by_order.values() if all(map(dates.get, possible))]
    if not fitting:
        culprits = [
            next(cell for cell in numeric if cell in possible and not by_order[order][cell])
            for order in ("day first", "month first")
        ]
        mixed = " and ".join(_quoted(cell, cells) for cell in dict.fromkeys(culprits))
        return Column({}, f"its dates are in different orders, as {mixed}. Write 2024-05-31.")
    unclear = [cell for cell in numeric if len({dates[cell] for dates in fitting}) > 1]
    if unclear:
        either = " or ".join(sorted({str(dates[unclear[0]]) for dates in fitting}))
        return Column(
            {}, f"{_quoted(unclear[0], cells)} may be {either}. Write it as one of those."
        )
    days = fitting[0] | {cell: _in_words(found) for cell, found in written.items()}
    rewritten = {cell: day for cell, day in days.items() if day}
    unread = [cell for cell in cells if cell not in rewritten and cell not in standard]
    doubt = f"{_quoted(unread[0], cells)} is no date. Write 2024-05-31." if unread else None
    return Column(rewritten, doubt)


def _numeric_date(cell: str) -> re.Match[str] | None:
    """Without a year of four digits, 1.13.10 is more likely a version, and 12-34-56 a code."""
    found = _NUMERIC_DATE.fullmatch(cell)
    if found is None or as_date(cell):
        return None
    lengths = [len(found[group]) for group in "abc"]
    is_padded = found["mark"] == "." and lengths == [2, 2, 2]
    return found if 4 in lengths or found["mark"] == "/" or is_padded else None


def _in_order(found: re.Match[str], groups: str) -> str | None:
    year, month, day = (found[group] for group in ("abc" if len(found["a"]) == 4 else groups))
    with suppress(ValueError):
        if len(year) > 1:
            full_year = parser.parserinfo().convertyear(int(year), century_specified=len(year) > 2)
            return _iso(date(full_year, int(month), int(day)), found["time"])
    return None


def _in_words(found: re.Match[str]) -> str | None:
    """Only English names of months are known."""
    with suppress(ValueError, OverflowError):
        # The two defaults differ in every part, so they show a text that leaves one out.
        defaults = datetime(2000, 1, 1), datetime(2004, 3, 2)
        days = {parser.parse(found["day"], dayfirst=True, default=each) for each in defaults}
        if len(days) == 1:
            return _iso(days.pop().date(), found["time"])
    return None


def _iso(day: date, time: str | None) -> str:
    if time is None:
        return day.isoformat()
    precision = "seconds" if time.count(":") == 2 else "minutes"
    return datetime.combine(day, parser.parse(time).time()).isoformat(timespec=precision)


def _numbers(cells: Lines) -> Column:
    """1,234 and 1.234 are read with the decimal mark that the column's other cells use."""
    currencies = {split_currency(cell)[1]: cell for cell in cells if as_number(cell) is not None}
    currencies.pop("", None)
    amounts = {cell: split_currency(cell)[0] for cell in cells}
    unclear = [cell for cell, amount in amounts.items() if is_ambiguous_number(amount)]
    pointed = [cell for cell, amount in amounts.items() if _GROUPED_BY_POINT.fullmatch(amount)]
    clear = cells.keys() - {*unclear, *pointed}
    marks = {_decimal_mark(amounts[cell]) for cell in clear if as_number(cell) is not None} - {""}
    if not marks and unclear and {split_currency(c)[1] for c in unclear} <= _WITH_DECIMAL_POINT:
        marks = {"."}
    rewritten = {}
    if marks == {"."}:
        rewritten = {cell: cell.replace(",", "") for cell in unclear}
    elif marks == {","}:
        rewritten = {cell: cell.replace(",", ".") for cell in unclear}
        rewritten |= {cell: _without_point(cell, amounts[cell]) for cell in pointed}
    else:
        unclear += [cell for cell in pointed if split_currency(cell)[1] not in {"", "$", "£"}]
    return Column(rewritten, _doubt(cells, [c for c in unclear if c not in rewritten], currencies))


def _without_point(cell: str, amount: str) -> str:
    return cell.replace(amount, amount.replace(".", "")) if amount in cell else cell


def _decimal_mark(amount: str) -> str:
    """Of a number that can be read in only one way. 1,234,567 shows that the mark is a point."""
    marks = re.findall(r"[.,]", amount)
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return marks[-1] if marks else ""


def _doubt(cells: Lines, unclear: list[str], currencies: Mapping[str, str]) -> str | None:
    if unclear:
        amount = split_currency(unclear[0])[0]
        forms = re.sub("[.,]", "", amount), amount.replace(",", ".")
        return f"{_quoted(unclear[0], cells)} can be read in two ways. Write {' or '.join(forms)}."
    if len(currencies) > 1:
        examples = " and ".join(_quoted(cell, cells) for cell in list(currencies.values())[:2])
        return f"they ignore the currency, and it has several, as in {examples}."
    for cell in cells:
        if _WITH_UNIT.fullmatch(cell) and as_number(cell) is None:
            return f"they skip {_quoted(cell, cells)}. Leave the unit out."
    return None


def _quoted(cell: str, cells: Lines) -> str:
    return f"{cell!r} in line {cells[cell]}"
