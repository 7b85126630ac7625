"""Descriptors of files, without a collection."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import numpy as np

from indexer.ingest.reader import Reader, Reading
from indexer.ingest.stages.parts import read_parts
from indexer.records import Content, ModelInfo
from indexer.sources import Entry, Source, natural_name, open_source, printable
from indexer.sources.base import ignore_errors
from indexer.sources.locations import Location
from model.checkpoint import Checkpoint
from model.embedder import Embedder
from model.files import replacing
from model.imaging import Decoder
from model.runtime import Compute
from ticnn.types.errors import InvalidInput, Problem, SourceError
from ticnn.types.limits import Limits
from ticnn.types.metadata import free_name
from ticnn.types.progress import Progress, Reporter, silent

log = logging.getLogger(__name__)


@dataclass
class ExportResult:
    embedded: int = 0
    failed: list[Problem] = field(default_factory=list)
    model: str = ""
    fingerprint: str = ""


def export_descriptors(
    paths: Sequence[Path | str],
    out: Path,
    checkpoint: Checkpoint,
    *,
    compute: Compute = Compute(),
    limits: Limits = Limits(),
    report: Reporter = silent,
) -> ExportResult:
    """Write an .npz file with the arrays `names` (N,) and `descriptors` (N, D).

    `model` and `fingerprint` say which model made them.
    """
    if out.is_dir():
        raise InvalidInput(f"{out} is a folder. Name a file, such as {out}/descriptors.npz.")
    decoder = Decoder(limits.max_pixels, limits.decode_memory)
    reader = Reader(decoder, Embedder(lambda: checkpoint, compute), checkpoint.decode_side, limits)
    labelled = _labelled_sources(paths)
    with replacing(out) as scratch, TemporaryFile(dir=out.parent) as rows:
        export = _Export(reader, rows, report)
        for label, source in labelled:
            with source:
                export.add(label, source)
        save_descriptors(scratch, rows, export.names, checkpoint)
    return ExportResult(len(export.names), export.failed, checkpoint.name, checkpoint.fingerprint)


def save_descriptors(
    path: Path, rows: IO[bytes], names: list[str], model: Checkpoint | ModelInfo, **more: Any
) -> None:
    """`rows` holds a float32 descriptor for each name. `more` are further arrays."""
    rows.flush()
    shape = len(names), model.dimensions
    # An empty file cannot be mapped.
    descriptors = np.memmap(rows, np.float32, "r", shape=shape) if names else np.empty(shape, "f4")
    with path.open("wb") as file:
        np.savez(
            file,
            names=np.array(names, dtype=str),
            descriptors=descriptors,
            model=model.name,
            fingerprint=model.fingerprint,
            **more,
        )


def _labelled_sources(paths: Sequence[Path | str]) -> list[tuple[str, Source]]:
    """Each source, with the name that it would have in a collection."""
    labels: dict[Location, str] = {}
    labelled = []
    for path in paths:
        source = open_source(path)
        label = labels.setdefault(source.path, free_name(natural_name(path), labels.values()))
        labelled.append((label, source))
    return labelled


class _Export:
    """Descriptors go to the scratch file `rows` as they come, so they take no memory."""

    def __init__(self, reader: Reader, rows: IO[bytes], report: Reporter) -> None:
        self._reader = reader
        self._rows = rows
        self._report = report
        self.names: list[str] = []
        self.failed: list[Problem] = []

    def add(self, label: str, source: Source) -> None:
        total = sum(1 for _ in source.entries(ignore_errors))
        done = 0
        entries = source.entries(partial(self._fail, label))
        chunks = self._reader.read(source, entries)
        with closing(chunks):
            for readings in chunks:
                for reading in readings:
                    self._keep(label, reading)
                done += len(readings)
                self._report(Progress(label, done, total))

    def _keep(self, label: str, reading: Reading) -> None:
        if reading.content is None:
            self._fail(label, reading.entry.path, str(reading.error))
            return
        name = _name(label, reading.entry.path)
        self._write(name, reading.content)
        if reading.warning:
            log.warning("%s: %s", name, reading.warning)
        if reading.content.has_parts:
            try:
                self._keep_parts(label, reading.entry, reading.content.sha256)
            except SourceError as error:
                self._fail(label, reading.entry.path, str(error))

    def _keep_parts(self, label: str, entry: Entry, sha256: str) -> None:
        file = entry.for_decoder(self._reader.limits)
        for read in filter(None, read_parts(self._reader, file, sha256)):
            for part, content in read.contents.items():
                self._write(f"{_name(label, entry.path)}#{part}", content)
            for part, reason in read.errors.items():
                self._fail(label, entry.path + f"#{part}".rstrip("#").encode(), reason)

    def _write(self, name: str, content: Content) -> None:
        self.names.append(name)
        self._rows.write(content.descriptor.tobytes())

    def _fail(self, label: str, path: bytes, reason: str) -> None:
        name = _name(label, path)
        self.failed.append(Problem(name, reason))
        log.warning("Skipped %s: %s", name, reason)


def _name(label: str, path: bytes) -> str:
    return label if path == b"." else f"{label}/{printable(path)}"
