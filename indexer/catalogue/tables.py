"""CSV files as spreadsheets save them, and the images that their rows name."""

import csv
import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import NamedTuple

from ticnn.types.errors import InvalidInput, Problem
from ticnn.types.metadata import composed, folded

HEADER_WITHIN = 30  # lines: a title or notes may stand above the header


@dataclass(frozen=True)
class Row:
    line: int
    name: str
    cells: dict[str, str]  # the other columns


class Line(NamedTuple):
    line: int
    cells: dict[str, str]  # by column, as the header spells it


class NoHeader(InvalidInput):
    """No line has the columns that are needed."""


def read_table(path: Path, *required: str) -> list[Row]:
    """Read a table that has a `name` column, and the `required` ones. Cells stay text."""
    keys = ("name", *required)
    rows = []
    for line, cells in read_lines(path, keys):
        values = {c.lower() if c.lower() in keys else c: cell for c, cell in cells.items()}
        rows.append(Row(line, values.pop("name"), values))
    return rows


def read_lines(path: Path, columns: Sequence[str]) -> list[Line]:
    """The header is the first line that has `columns`, in any case, or else the widest line."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    lines = io.StringIO(text).readlines()
    start, delimiter = _find_header(path, lines, columns)
    reader = csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True, strict=True)
    records = []
    try:
        header = _columns(path, next(reader, []), columns)
        for cells in reader:
            if any(cell.strip() for cell in cells):
                records.append(_record(path, start + reader.line_num, header, cells))
    except csv.Error as error:
        raise InvalidInput(
            f"{path}, line {start + reader.line_num}: {error}. Look for a stray quotation mark."
        ) from error
    return records


def _find_header(path: Path, lines: list[str], columns: Sequence[str]) -> tuple[int, str]:
    found = {}
    for number, line in enumerate(islice(lines, HEADER_WITHIN)):
        for delimiter in ",;\t|":
            cells = next(
                csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []
            )
            found[number, delimiter] = {_spelling(cell) for cell in cells if cell.strip()}
    if not columns:
        return max(found, key=lambda place: len(found[place]), default=(0, ","))
    for place, names in found.items():
        if names.issuperset(map(_spelling, columns)):
            return place
    raise NoHeader(
        f"{path} has no header row with the column{'s' * (len(columns) > 1)} "
        f"{' and '.join(columns)}. Add one, and save the file as 'CSV UTF-8'."
    )


def _spelling(column: str) -> str:
    return folded(column.strip())


def _columns(path: Path, cells: list[str], columns: Sequence[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    needed = set(map(_spelling, columns))
    keys = Counter(folded(name) if folded(name) in needed else name for name in names)
    for name, count in keys.items():
        if name and count > 1:
            raise InvalidInput(f"{path} has two columns called {name!r}. Rename one.")
    return names


def _record(path: Path, line: int, header: list[str], cells: list[str]) -> Line:
    values = {}
    for number, (column, cell) in enumerate(zip_longest(header, cells, fillvalue="")):
        if column:
            values[column] = cell.strip()
        elif cell.strip() and number > 0:  # a nameless first column holds row numbers
            raise InvalidInput(
                f"{path}, line {line}: the cell {cell!r} has no column name above it. "
                "Name the column, or put quotation marks around cells that hold the separator."
            )
    return Line(line, values)


def match_rows(
    rows: list[Row], names: Iterable[tuple[int, str]], unit: str = "Line"
) -> tuple[list[tuple[int, Row]], list[Problem]]:
    """Find each row's image by its full name, its path inside its source, or its file name."""
    wanted = {_key(row.name) for row in rows}
    found: dict[tuple[int, str], list[int]] = defaultdict(list)
    for image_id, name in names:
        for level, form in enumerate(_forms(_key(name))):
            if form in wanted:
                found[level, form].append(image_id)
    matched = []
    problems = []
    for row in rows:
        keys = [(level, _key(row.name)) for level in range(3)]  # the fullest form first
        ids = next((found[key] for key in keys if key in found), [])
        if len(ids) == 1:
            matched.append((ids[0], row))
        elif ids:
            reason = f"{unit} {row.line} fits {len(ids)} images. Give the full name."
            problems.append(Problem(row.name, reason))
        else:
            problems.append(Problem(row.name, f"{unit} {row.line} matches no image."))
    return matched, problems


def _key(name: str) -> str:
    """macOS stores accents apart from their letters, and Windows turns the slashes."""
    return composed(name).replace("\\", "/").removeprefix("./")


def _forms(name: str) -> Iterator[str]:
    yield name
    yield name.partition("/")[2] or name
    yield name.rpartition("/")[2]
