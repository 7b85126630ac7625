"""Writing CSV that a spreadsheet shows as it is."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO


def write_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows([_without_formula(cell) for cell in row] for row in rows)


def _without_formula(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell)
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-][\d.]+", str(cell)) else cell
