"""A feed's bytes as rows of text: from a delimited table, JSON Lines, RSS or Atom."""

import codecs
import csv
import io
import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from indexer.catalogue.tables import HEADER_WITHIN
from ticnn.types.errors import Problem, SourceError

MOST_ROWS = 2_000_000
MOST_COLUMNS = 2000
GOOGLE = "base.google.com/ns/1.0"
A_WEB_PAGE = "It is a web page, not a feed. Its server may be showing an error or a login."

IsHeader = Callable[[Collection[str]], bool]  # from the keys of some columns

_WEB_PAGE = re.compile(rb"<(!doctype\s+html|html|head|body|br|h1|div)\b", re.IGNORECASE)


@lru_cache(maxsize=4096)
def key_of(column: str) -> str:
    """`Image Link`, `image_link` and `g:image_link` are one column."""
    return " ".join(column.casefold().removeprefix("g:").replace("_", " ").split())


@dataclass(frozen=True)
class Row:
    place: str  # for messages, such as "line 7"
    cells: dict[str, str]  # the filled ones, by key. Repeated values stand on lines of their own

    def get(self, *keys: str) -> str:
        """The first of these cells that is filled."""
        return next((self.cells[key] for key in keys if key in self.cells), "")


@dataclass
class Table:
    columns: dict[str, str] = field(default_factory=dict)  # each key's spelling in the feed
    rows: list[Row] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    is_json: bool = False

    def name_columns(self, columns: Iterable[str]) -> None:
        for column in filter(key_of, columns):
            self.columns.setdefault(key_of(column), column.strip().removeprefix("g:"))
        if len(self.columns) > MOST_COLUMNS:
            raise SourceError(f"It has more than {MOST_COLUMNS:,} columns.")

    def add(self, place: str, cells: Iterable[tuple[str, str]]) -> None:
        values = defaultdict(list)
        for column, cell in cells:
            if cell.strip() and key_of(column):
                values[key_of(column)].append(cell.strip())
        if len(self.rows) == MOST_ROWS:
            raise SourceError(f"It has more than {MOST_ROWS:,} rows.")
        if values:
            self.rows.append(Row(place, {key: "\n".join(each) for key, each in values.items()}))

    def note(self, row: Row, reason: str) -> None:
        self.problems.append(Problem(row.place, reason))


def read_table(data: bytes, is_header: IsHeader) -> Table:
    """Raises `SourceError` for a feed that is empty, cut off or a web page."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        data = _from_utf16(data)
    start = data.removeprefix(codecs.BOM_UTF8).lstrip()
    if not start:
        raise SourceError("It is empty.")
    if start.startswith(b"<"):
        if _WEB_PAGE.match(start):
            raise SourceError(A_WEB_PAGE)
        return _from_xml(start)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":
            raise SourceError("It is cut off in the middle of a character.") from None
        raise SourceError("It is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    if re.match(rb"\[\s*[{\]]", start):
        raise SourceError("It is a JSON array. Write one object on each line, as JSON Lines.")
    lines = io.StringIO(text, newline=None).readlines()
    return _from_json_lines(lines) if start.startswith(b"{") else _from_delimited(lines, is_header)


def _from_utf16(data: bytes) -> bytes:
    """As Excel saves "Unicode Text". An XML declaration would still name the old encoding."""
    try:
        return re.sub(r"^<\?xml[^>]*>", "", data.decode("utf-16")).encode()
    except UnicodeDecodeError:
        raise SourceError("It is cut off in the middle of a character, or damaged.") from None


def _from_delimited(lines: list[str], is_header: IsHeader) -> Table:
    csv.field_size_limit(2**31 - 1)  # a description may hold a whole picture
    start, delimiter = _find_header(lines, is_header)
    try:
        return _table_of(lines, start, delimiter, csv.QUOTE_MINIMAL)
    except _BadQuotes:
        if delimiter != "\t":
            raise
        # Most programs that write tabs leave quotation marks as they are.
        return _table_of(lines, start, delimiter, csv.QUOTE_NONE)


def _find_header(lines: list[str], is_header: IsHeader) -> tuple[int, str]:
    """The first line that will do, or else the widest."""
    found = {}
    for number, line in enumerate(islice(lines, HEADER_WITHIN)):
        for delimiter in ",\t;|":
            cells = next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True))
            found[number, delimiter] = set(map(key_of, cells)) - {""}
    fitting = [place for place, keys in found.items() if is_header(keys)]
    places = [place for place in fitting if place[0] == fitting[0][0]] or list(found)
    return max(places, key=lambda place: len(found[place]))


class _BadQuotes(SourceError):
    pass


def _table_of(lines: list[str], start: int, delimiter: str, quoting: Any) -> Table:
    reader = csv.reader(
        lines[start:], delimiter=delimiter, quoting=quoting, skipinitialspace=True, strict=True
    )
    table = Table()
    short_rows = 0
    try:
        header = cells = next(reader)
        table.name_columns(header)
        for cells in filter(None, reader):
            place = f"line {start + reader.line_num}"
            short_rows += len(cells) < len(header)
            if any(cell.strip() for cell in cells[len(header) :]):
                reason = "It has more cells than the header, and was left out."
                table.problems.append(Problem(place, reason))
            elif cells != header:
                table.add(place, zip(header, cells, strict=False))
    except csv.Error as error:
        line = start + reader.line_num
        cause = "is cut off, or has" if line == len(lines) else "has"
        raise _BadQuotes(f"It {cause} a stray quotation mark, by line {line}.") from error
    # Some programs leave out the empty cells at the end of every row.
    if len(cells) < len(header) and short_rows == 1 and not lines[-1].endswith("\n"):
        raise SourceError(
            f"It is cut off: its last line has {len(cells)} of {len(header)} cells and no ending."
        )
    if len(cells) < len(header) and re.match(r"\s*</?[a-z!]", cells[0]):
        raise SourceError("It is cut off by an error page.")
    return table


def _from_json_lines(lines: list[str]) -> Table:
    table = Table(is_json=True)
    for number, line in enumerate(lines, start=1):
        try:
            record = json.loads(line, parse_float=str, parse_int=str) if line.strip() else {}
            cells = list(_flattened(record)) if isinstance(record, dict) else None
        except (ValueError, RecursionError):
            cells = None
        if cells is None:
            raise SourceError(f"Line {number} is cut off, or is not one JSON object.")
        table.name_columns(column for column, _ in cells)
        table.add(f"line {number}", cells)
    return table


def _flattened(value: object, column: str = "") -> Iterator[tuple[str, str]]:
    """`{"images": [{"src": …}]}` has the column `images.src`."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield from _flattened(member, f"{column}.{name}" if column else name)
    elif isinstance(value, list):
        for member in value:
            yield from _flattened(member, column)
    else:
        text = json.dumps(value) if isinstance(value, bool) else str(value or "")
        # JSON can spell half of a surrogate pair, which no database takes.
        yield column.encode(errors="replace").decode(), text.encode(errors="replace").decode()


def _from_xml(data: bytes) -> Table:
    table = Table()
    try:
        for _, element in iterparse(io.BytesIO(data)):
            if _local_name(element) in ("item", "entry"):
                cells = _cells_of(element)
                table.name_columns(column for column, _ in cells)
                table.add(f"item {len(table.rows) + 1}", cells)
                element.clear()
    except DefusedXmlException:
        raise SourceError("Its XML declares entities, which are not read.") from None
    except (ParseError, ValueError, LookupError) as error:
        if _WEB_PAGE.search(data[:2000]) and not table.rows:
            raise SourceError(A_WEB_PAGE) from None
        raise SourceError(f"Its XML is cut off or damaged: {error}.") from None
    return table


def _cells_of(item: Element) -> list[tuple[str, str]]:
    """Google's elements overrule those of RSS and Atom. Groups, such as shipping, are left out."""
    leaves = [child for child in item if not len(child)]
    googles = {_local_name(child) for child in leaves if GOOGLE in child.tag}
    return [
        (_local_name(child), child.text or child.get("href", ""))
        for child in leaves
        if GOOGLE in child.tag
        or (_local_name(child) not in googles and child.get("rel", "alternate") == "alternate")
    ]


def _local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]
