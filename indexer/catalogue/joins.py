"""Which images the rows of a table are about: by a name column, by image columns, or by a key."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from urllib.parse import unquote

from indexer.catalogue.tables import Line, Row, match_rows, read_lines, read_table
from model.imaging import has_media_ending
from ticnn.types.errors import InvalidInput, Problem
from ticnn.types.metadata import folded

SAMPLED_NAMES = 100_000  # for a suggestion
SAMPLED_ROWS = 5000

Names = Iterable[tuple[int, str]]  # images' ids and names
Matches = tuple[list[tuple[int, Row]], list[Problem]]

_URL = re.compile(
    r"(?:[a-z][a-z0-9+.-]*:)?//[^?#]*?([^/?#]*)(?:[?#].*)?", re.IGNORECASE | re.DOTALL
)
_ABSOLUTE = re.compile(r"(?:[A-Za-z]:)?[/\\]")


@dataclass(frozen=True)
class Join:
    """With neither, the column `name` names each row's image."""

    image_columns: tuple[str, ...] = ()  # they hold file names, or URLs that end in one
    key_column: str | None = None  # it holds a folder's name, or the start of a file's

    def __post_init__(self) -> None:
        if self.image_columns and self.key_column:
            raise InvalidInput("Give image columns or a key column, not both.")

    def read(self, path: Path) -> list[Row]:
        """A row with several images comes once for each. Image columns are not among its cells."""
        if self.key_column:
            return self._rows(read_lines(path, [self.key_column]))
        if self.image_columns:
            return self._rows(read_lines(path, self.image_columns))
        return read_table(path)

    def match(self, rows: list[Row], names: Names) -> Matches:
        return _match_keys(rows, names) if self.key_column else match_rows(rows, names)

    def _rows(self, records: list[Line]) -> list[Row]:
        joined = {
            folded(column.strip()) for column in self.image_columns or [self.key_column or ""]
        }
        rows = []
        for line, cells in records:
            own = [cell for column, cell in cells.items() if folded(column) in joined]
            if self.key_column:
                rows.append(Row(line, own[0], cells))
                continue
            rest = {column: cell for column, cell in cells.items() if folded(column) not in joined}
            names = [name for cell in own for name in _file_names(cell)]
            rows += [Row(line, name, rest) for name in dict.fromkeys(names or [""])]
        return rows


def suggestion(path: Path, names: Names) -> str:
    """Which columns would join a table to these images, for one of which no row matched."""
    records = read_lines(path, [])[:SAMPLED_ROWS]
    sample = list(islice(names, SAMPLED_NAMES))
    columns = list(records[0].cells) if records else []
    by_name = [c for c in columns if _fits(Join(image_columns=(c,)), records, sample)]
    by_key = [c for c in columns if _fits(Join(key_column=c), records, sample)]
    if not by_name:  # their images may be yet to be indexed
        by_name = [c for c in columns if any(_names_a_file(row.cells[c]) for row in records)]
    hints = []
    if by_name:
        flags = " ".join(f"--image-column {column!r}" for column in by_name)
        hints.append(f"These columns name files: {flags}.")
    if set(by_key) - set(by_name):
        flags = " or ".join(f"--key-column {c!r}" for c in by_key if c not in by_name)
        hints.append(f"Folders or files are named after a column: {flags}.")
    return " ".join(hints) or (
        "Name the columns that hold file names with --image-column, or one that folders or "
        "files are named after with --key-column."
    )


def _fits(join: Join, records: list[Line], names: Names) -> bool:
    return bool(join.match(join._rows(records), names)[0])


def _names_a_file(cell: str) -> bool:
    return any(map(has_media_ending, _file_names(cell)))


def _file_names(cell: str) -> list[str]:
    """Shops export several pictures in one cell, and a file's name may hold a comma too."""
    pieces = [_file_name(piece.strip()) for piece in re.split(r"[,;|\n]", cell) if piece.strip()]
    return pieces if all(map(has_media_ending, pieces)) else [_file_name(cell)]


def _file_name(reference: str) -> str:
    url = _URL.fullmatch(reference)
    if url:
        return unquote(url[1])
    return re.split(r"[/\\]", reference)[-1] if _ABSOLUTE.match(reference) else reference


def _match_keys(rows: list[Row], names: Names) -> Matches:
    wanted = {folded(row.name) for row in rows if row.name}
    found: dict[str, list[int]] = defaultdict(list)
    for image_id, name in names:
        key = next((key for key in _keys_of(folded(name)) if key in wanted), None)
        if key is not None:
            found[key].append(image_id)
    matched = [(image_id, row) for row in rows for image_id in found[folded(row.name)]]
    unmatched = [row for row in rows if not found[folded(row.name)]]
    return matched, [Problem(row.name, f"Line {row.line} matches no image.") for row in unmatched]


def _keys_of(name: str) -> Iterator[str]:
    """The nearest folder first, then the longest start of the file's name, then the source.

    A start ends where a word does, so the key 123 fits 123_back.jpg and not 1234.jpg.
    """
    *folders, file = name.split("/")
    yield from reversed(folders[1:])
    ends = [boundary.start() for boundary in re.finditer(r"[\W_]|$", file)]
    yield from (file[:end] for end in reversed(ends))
    yield from folders[:1]
