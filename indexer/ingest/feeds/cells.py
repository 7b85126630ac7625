"""What the cells of any feed mean: lists of pictures, prices, and spans of time."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

from dateutil import parser
from price_parser import Price

from indexer.catalogue.cell_values import CURRENCY_CODES
from indexer.ingest.feeds.tables import Row, Table
from model.imaging import has_media_ending

LONGEST_VALUE = 60  # characters of a price or a date

_URL = r"(?:https?:)?//"
_BEFORE_A_URL = re.compile(rf"\n|(?<!\\)[,;|\s](?={_URL})", re.IGNORECASE)
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_EXPONENT = re.compile(r"\d(\.\d+)?e[+-]?\d\d?", re.IGNORECASE)
_NO_PRICE = re.compile(r"#|\W*[-\N{MINUS SIGN}]\s?\d")  # a spreadsheet's error, or below zero
_CURRENCY_CODE = re.compile(r"(?<![A-Za-z])[A-Z]{3}(?![A-Za-z])")


def picture_list(cell: str) -> list[str]:
    """A comma may also stand inside a URL or a file's name. WooCommerce then escapes it."""
    pictures = []
    for piece in _BEFORE_A_URL.split(cell):
        piece = piece.strip().strip(",;| ")
        separator = r"(?<!\\),\s" if re.match(_URL, piece, re.IGNORECASE) else r"(?<!\\)[,;|]"
        parts = [part.strip() for part in re.split(separator, piece)]
        pictures += parts if all(map(has_media_ending, parts)) else [piece]
    return [picture.replace("\\,", ",") for picture in pictures if picture]


def is_now_between(table: Table, row: Row, start: str, end: str) -> bool:
    """Either may be empty. A time without a zone is UTC, and a day counts whole."""
    now = datetime.now(UTC)
    start = start[:LONGEST_VALUE]
    end = end[:LONGEST_VALUE]
    try:
        first = parser.parse(start, default=datetime(2000, 1, 1, tzinfo=UTC)) if start else now
        last = parser.parse(end, default=datetime(2000, 1, 1, 23, 59, 59, 0, UTC)) if end else now
        return first <= now <= last
    except (ValueError, OverflowError):
        dates = " or ".join(repr(cell) for cell in (start, end) if cell)
        table.note(row, f"{dates} is no date, and counts as past. Write 2024-05-31.")
        return False


def currency_in(cell: str) -> str | None:
    cell = cell[:LONGEST_VALUE]
    code = _CURRENCY_CODE.search(cell)
    return code[0] if code else CURRENCY_CODES.get(Price.fromstring(cell).currency or "")


class Prices:
    """1,299 and 1.299 are read with the decimal mark of the feed's other prices.

    If those do not tell, it is `mark`, the one that the format prescribes. "" stands for a
    format that never groups digits.
    """

    def __init__(self, table: Table, keys: Iterable[str], mark: str | None) -> None:
        self._table = table
        cells = {row.get(key) for key in keys for row in table.rows}
        marks = {_decimal_mark(_digits(cell)) for cell in cells} - {None}
        self._mark = marks.pop() if len(marks) == 1 else mark

    def of(self, row: Row, *keys: str) -> float | None:
        cell = row.get(*keys)[:LONGEST_VALUE]
        if _EXPONENT.fullmatch(cell):
            return float(cell)
        digits = _digits(cell)
        mark = _decimal_mark(digits)
        if _AMBIGUOUS.fullmatch(digits):
            mark = digits[-4] if self._mark == "" else self._mark
            if mark is None:
                plain = digits[:-4] + digits[-3:]
                self._table.note(row, f"The price {cell!r} has two readings. Write {plain}.00.")
                return None
        amount = Price.fromstring(digits, decimal_separator=mark).amount_float
        has_other_digits = sum(map(str.isdecimal, cell)) != sum(map(str.isdecimal, digits))
        if cell and (amount is None or has_other_digits or _NO_PRICE.match(cell)):
            self._table.note(row, f"{cell!r} is no price.")
            return None
        return amount


def _digits(cell: str) -> str:
    plain = unicodedata.normalize("NFKC", cell[:LONGEST_VALUE])
    text = Price.fromstring(plain.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'"))
    return re.sub(r"[\s']", "", text.amount_text or "")


def _decimal_mark(digits: str) -> str | None:
    """Of a number that can be read in only one way. 1,234,567 shows that the mark is a point."""
    marks: list[str] = re.findall("[.,]", digits)
    if not marks or _AMBIGUOUS.fullmatch(digits):
        return None
    if len(marks) > 1 and len(set(marks)) == 1:
        return "," if marks[0] == "." else "."
    return marks[-1]
