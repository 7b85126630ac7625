"""The work that needs no open collection. Each function imports what only it needs."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from indexer.backends.index_options import IndexOptions
from indexer.store.place import Place, place_of
from model.files import replacing
from ticnn.types.errors import InvalidInput
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits
from ticnn.types.names import DEFAULT_NAME, checked_name, no_such_collection
from ticnn.types.progress import Progress, Reporter

if TYPE_CHECKING:
    from indexer.ingest.export import ExportResult
    from indexer.maintenance.transfer import CopyResult
    from ticnn.collection import Collection

__all__ = ["IndexOptions", "Place", "place_of", "replacing"]

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")


def holds_collection(place: Place) -> bool:
    from indexer.backends import connecting

    return connecting.holds_collection(place)


def require_named(place: Place, name: str) -> None:
    """Raise for a named collection that the place lacks. A mistyped name must not make one."""
    from indexer.backends.connecting import open_store
    from indexer.maintenance.home import Home
    from model.catalogue import load_model

    if checked_name(name) == DEFAULT_NAME:
        return
    if not holds_collection(place):
        raise no_such_collection(name)
    with closing(open_store(place, load_model)) as default:
        Home(default).require(name)


def check_job(sources: Sequence[Path | str], options: JobOptions) -> None:
    """Raise before a collection is opened, so that a mistyped path leaves no new one behind."""
    from indexer.ingest import options as job

    job.check_job(sources, options)


def copy(
    source: str, target: str, index_memory: int, progress: Reporter, *, name: str, into: str
) -> "CopyResult":
    """Copy a collection into or out of PostgreSQL, or into a named one."""
    from indexer.maintenance.transfer import copy_collection

    index = IndexOptions(memory=index_memory)
    return copy_collection(source, target, progress, index, name=name, into=into)


def fetch(name: str, out: Path, mirror: str | None, progress: Reporter) -> Sequence[Path]:
    """Download an official data set, and give its files."""
    from indexer.sources import datasets

    return datasets.fetch(name, out, mirror, progress)


def embed(
    sources: Sequence[str],
    out: Path,
    model: "str | Collection | None",
    *,
    runtime: str,
    device: str,
    limits: Limits,
    progress: Reporter,
) -> "ExportResult":
    """Write pictures' descriptors to a file, by a named model or by that of a collection."""
    from indexer.ingest.export import export_descriptors
    from model.catalogue import DEFAULT, load_model
    from model.runtime import Compute

    if isinstance(model, str | None):
        checkpoint = load_model(model or DEFAULT)
    else:
        checkpoint = model._engine.checkpoint()
    compute = Compute(runtime, device)
    return export_descriptors(
        sources, out, checkpoint, compute=compute, limits=limits, report=progress
    )


def for_each_picture(
    path: Path,
    ask: Callable[[str, Callable[[], bytes]], Answer],
    limits: Limits,
    progress: Reporter,
) -> Iterator[Answer]:
    """Ask about a file, or about each picture in a folder, on all cores and in order.

    `ask` gets the picture's name and a function that reads it.
    """
    from indexer.execution.threads import in_parallel
    from indexer.sources import Entry, Folder, OneFile, printable

    def ask_about(entry: Entry) -> Answer:
        return ask(printable(entry.path), lambda: entry.load(limits))

    source = Folder(path) if path.is_dir() else OneFile(path)
    entries = list(
        source.entries(lambda name, why: log.warning("Skipped %s: %s", printable(name), why))
    )
    if not entries:
        raise InvalidInput(f"There are no pictures in {path}.")
    for done, answer in enumerate(in_parallel(ask_about, entries), start=1):
        progress(Progress("searching", done, len(entries)))
        yield answer


def start_ray_node(address: str, arguments: Sequence[str], program: str) -> None:
    """`ray start`, for a node that talks only to its cluster."""
    from indexer.ingest.ray.address import check_installed

    check_installed()
    from ray.scripts.scripts import start

    from indexer.ingest.ray.confinement import confined

    with confined(address):
        start(["--node-ip-address", address, *arguments], program)
