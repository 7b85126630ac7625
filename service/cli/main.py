"""The table of commands, and the one place where errors become messages."""

import atexit
import gc
import logging
import os
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from service.cli import (
    duplicates,
    evaluating,
    experimenting,
    indexing,
    listing,
    models,
    removing,
    searching,
    serving,
    training,
    upkeep,
)
from service.cli.output import Warnings
from service.logs import plain
from ticnn.types.errors import InvalidInput, TicnnError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

COMMANDS: dict[str, Callable[..., None]] = {
    "serve": serving.serve,
    "index": indexing.index,
    "query": searching.query_pictures,
    "search": searching.search_text,
    "detect": searching.detect,
    "duplicates": duplicates.duplicates,
    "images": listing.images,
    "fields": listing.fields,
    "remove": removing.remove,
    "restore": removing.restore,
    "sources": removing.sources,
    "models": models.models,
    "evaluate": evaluating.evaluate,
    "embed": indexing.embed,
    "export": models.export,
    "import": models.import_descriptors,
    "train": training.train,
    "experiment": experimenting.experiment,
    "fetch": indexing.fetch,
    "info": upkeep.info,
    "check": upkeep.check,
    "backup": upkeep.backup,
    "copy": upkeep.copy,
    "reindex": upkeep.reindex,
}
for name, command in COMMANDS.items():
    app.command(name)(command)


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
        # Rerank has a thread on each core already. FAISS follows OpenMP, and keeps its threads.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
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
