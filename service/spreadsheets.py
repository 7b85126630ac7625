"""Writing CSV that a spreadsheet shows as it is."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from service.logs import plain


def write_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    """On a terminal, what that would obey is escaped. A file or a pipe gets the exact text."""
    cells = ([_without_formula(cell) for cell in row] for row in rows)
    if file.isatty():
        cells = ([plain(cell) if isinstance(cell, str) else cell for cell in row] for row in cells)
    csv.writer(file).writerows(cells)


def _without_formula(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell)
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-][\d.]+", str(cell)) else cell
