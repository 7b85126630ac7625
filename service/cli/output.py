"""Results go to stdout; progress and warnings go to stderr."""

import logging
import re
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from service.logs import plain
from service.spreadsheets import write_csv as write_csv

if TYPE_CHECKING:
    from ticnn.types.progress import Progress, Reporter

LINE_SECONDS = 10  # between progress lines, where there is no terminal to redraw
FIRST_LINE_SECONDS = 2


def json_text(value: object, *, indent: int | None = None) -> str:
    """JSON escapes only the first 32 control characters, and a terminal obeys others too."""
    kind: Any = type(value)
    text = _adapter(kind).dump_json(value, indent=indent).decode()
    return re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)


def print_json(value: object) -> None:
    print(json_text(value, indent=2))


@cache
def _adapter(kind: type) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e5 else f"{size / 1e3:.0f} kB"


@contextmanager
def destination(out: Path | None) -> Iterator[TextIO]:
    """Standard output, or a file that appears only once it is whole."""
    from ticnn.standalone import replacing

    if out is None:
        yield sys.stdout
        return
    # Excel reads a CSV file as UTF-8 only if it starts with the byte order mark.
    encoding = "utf-8-sig" if out.suffix.lower() == ".csv" else "utf-8"
    with replacing(out) as scratch, scratch.open("w", encoding=encoding, newline="") as file:
        yield file


class Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time: a progress bar redirects stderr while it is drawn.
        print(plain(record.getMessage()), file=sys.stderr)


class _Pace:
    """The rate and the time left, measured from the start of each stage."""

    def __init__(self, unit: str, size: int) -> None:
        self._unit = unit
        self._size = size
        self._stage = ""
        self._started = 0.0
        self._first = 0  # the count at the stage's start

    def describe(self, progress: "Progress") -> str:
        now = time.monotonic()
        done = progress.done
        total = progress.total
        if progress.stage != self._stage:
            self._stage = progress.stage
            self._started = now
            self._first = done
        text = f"{done // self._size:,}" + (f"/{total // self._size:,}" if total else "")
        if done > self._first and now > self._started:
            rate = (done - self._first) / (now - self._started)
            text += f", {rate / self._size:.1f} {self._unit}/s"
            if total:
                text += f", {timedelta(seconds=round(max(0, total - done) / rate))} left"
        # A note without a total announces a stage, and the log has said the same.
        return f"{text}, {plain(progress.note)}" if progress.note and total else text


@contextmanager
def progress(unit: str = "images", size: int = 1) -> Iterator["Reporter"]:
    """Counts are shown in `unit`s of `size`."""
    pace = _Pace(unit, size)
    printed = time.monotonic() - LINE_SECONDS + FIRST_LINE_SECONDS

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

    with bars.Progress(
        bars.TextColumn("{task.fields[stage]}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[figures]}", markup=False),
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
