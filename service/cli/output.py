"""Results go to stdout; progress and warnings go to stderr."""

import csv
import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, TextIO

from service.logs import plain

if TYPE_CHECKING:
    from indexer.execution.progress import Progress, Reporter

LINE_SECONDS = 10  # between progress lines, where there is no terminal to redraw


def print_json(value: object, *, indent: int | None = 2) -> None:
    from pydantic import BaseModel
    from pydantic_core import to_json

    if isinstance(value, BaseModel):
        print(value.model_dump_json(indent=indent, exclude_unset=True))
    else:
        print(to_json(value, indent=indent).decode())


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def write_csv(file: TextIO, rows: Iterable[Sequence[object]]) -> None:
    csv.writer(file).writerows([_inert(cell) for cell in row] for row in rows)


def _inert(cell: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    is_formula = isinstance(cell, str) and re.match(r"\s*[=+@-]|[\t\r]", cell)
    return f"'{cell}" if is_formula and not re.fullmatch(r"[+-][\d.]+", str(cell)) else cell


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar redirects stderr while it is drawn.
        print(plain(record.getMessage()), file=sys.stderr)


class _Pace:
    """The rate and the time left, measured from the start of each stage."""

    def __init__(self, unit: str, size: int) -> None:
        self._unit, self._size = unit, size
        self._stage, self._started, self._first = "", 0.0, 0

    def describe(self, progress: "Progress") -> str:
        now, done, total = time.monotonic(), progress.done, progress.total
        if progress.stage != self._stage:
            self._stage, self._started, self._first = progress.stage, now, done
        text = f"{done // self._size:,}" + (f"/{total // self._size:,}" if total else "")
        if done > self._first and now > self._started:
            rate = (done - self._first) / (now - self._started)
            text += f", {rate / self._size:.1f} {self._unit}/s"
            if total:
                text += f", {timedelta(seconds=round(max(0, total - done) / rate))} left"
        return f"{text}, {progress.note}" if progress.note else text


@contextmanager
def progress(unit: str = "images", size: int = 1) -> Iterator["Reporter"]:
    """Counts are shown in `unit`s of `size`."""
    pace, printed = _Pace(unit, size), time.monotonic() - LINE_SECONDS + 2

    def as_lines(update: "Progress") -> None:
        nonlocal printed
        text = pace.describe(update)
        if time.monotonic() - printed >= LINE_SECONDS:
            print(f"{plain(update.stage)}: {text}", file=sys.stderr)
            printed = time.monotonic()

    if not sys.stderr.isatty():
        yield as_lines
        return

    from rich import progress as bars
    from rich.console import Console

    stage, figures = (
        bars.TextColumn(f"{{task.fields[{n}]}}", markup=False) for n in ("stage", "figures")
    )
    with bars.Progress(
        stage,
        bars.BarColumn(),
        figures,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task("", total=None, stage="starting", figures="")
        yield lambda update: bar.update(
            task,
            completed=update.done,
            total=update.total,
            stage=plain(update.stage),
            figures=pace.describe(update),
        )
