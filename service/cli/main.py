"""The commands, put together, and the one place where errors become messages."""

import atexit
import gc
import logging
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from service.cli import (
    detecting,
    duplicates,
    evaluating,
    experimenting,
    feedback,
    groups,
    indexing,
    items,
    keys,
    listing,
    matching,
    models,
    removing,
    searching,
    serving,
    training,
    upkeep,
)
from service.cli.options import with_in
from service.cli.output import Warnings
from service.logs import plain
from ticnn.types.errors import InvalidInput, TicnnError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

# In the order of the help.
MODULES = (
    serving,
    indexing,
    searching,
    detecting,
    matching,
    groups,
    duplicates,
    listing,
    items,
    feedback,
    keys,
    removing,
    models,
    evaluating,
    training,
    experimenting,
    upkeep,
)
COMMANDS = {name: command for module in MODULES for name, command in module.COMMANDS.items()}
for name, command in COMMANDS.items():
    app.command(name)(with_in(command))


def _print_version(asked: bool) -> None:
    if asked:
        print(f"ticnn {version('ticnn')}")
        raise typer.Exit


@app.callback()
def root(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """Find the same object or scene among your photos."""


def main() -> None:
    # Idle OpenMP and BLAS threads spin by default, taking cores from the next stage of a query.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    if sys.argv[1:2] not in (["train"], ["experiment"]):
        os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
        # Jobs and reranks have a thread on each core already. FAISS keeps its OpenMP threads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # Windows would turn the \r\n that ends a CSV row into \r\r\n.
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")  # type: ignore[union-attr]
    # Else a log that is sent to a file on Windows has the local code page.
    sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Python's last search for garbage takes a seventh of a short command, and frees nothing of use.
    atexit.register(gc.freeze)
    logging.basicConfig(level=logging.WARNING, handlers=[Warnings()])
    logging.getLogger("indexer").setLevel(logging.INFO)
    try:
        app(prog_name="ticnn")
    except TicnnError as error:
        _fail(str(error), 2 if isinstance(error, InvalidInput) else 1)
    except OSError as error:
        _fail(f"{error.strerror}: {error.filename}" if error.filename else str(error), 1)


def _fail(message: str, status: int) -> None:
    print(f"Error: {plain(message)}", file=sys.stderr)
    sys.exit(status)
