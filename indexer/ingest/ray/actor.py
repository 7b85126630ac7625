"""A worker of the cluster: one model, and a thread for each of its CPUs."""

import pickle
import socket
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from itertools import chain, compress

import numpy as np
import pyarrow
import ray

from indexer.ingest.other_files import OtherFile
from indexer.ingest.ray.address import out_of_sight
from indexer.ingest.ray.units import (
    ActorSetup,
    Delivery,
    File,
    FileResult,
    Files,
    KnownHash,
    Members,
    Unit,
    digest,
)
from indexer.ingest.reading import Reader, Reading
from indexer.records import Content
from indexer.sources import Entry, Source, Unreachable, reopen
from indexer.sources.base import ignore_others
from indexer.sources.locations import Location
from model.checkpoint import Checkpoint
from model.embedder import Embedder
from model.imaging import Decoder
from model.runtime import Compute
from model.runtime.gpu import require_gpu
from ticnn.types.errors import SourceError, TicnnError
from ticnn.types.job_options import anywhere

KNOWN = "known"  # in place of a media type: only the hash of this content is filled in


def pack(value: object) -> pyarrow.Table:
    """Any object as a table of one row, which is what Ray Data passes around."""
    return pyarrow.table({"pickle": pyarrow.array([pickle.dumps(value)], pyarrow.large_binary())})


def unpack(table: pyarrow.Table) -> Iterator[object]:
    return map(pickle.loads, table["pickle"].to_pylist())


def actor_embedder(checkpoint: Checkpoint, compute: Compute) -> Embedder:
    """Only a worker can tell whether its GPU works. If not, it says so when it first embeds."""
    on_gpu = compute.actor_device == "cuda"

    def load() -> Checkpoint:
        if on_gpu:
            require_gpu()
        return checkpoint

    return Embedder(load, Compute(compute.runtime, "auto" if on_gpu else compute.actor_device))


class LastSource:
    """Keeps the last source open, so that a zip is not listed again for each of its units."""

    def __init__(self) -> None:
        self._source: Source | None = None
        self._closing = ExitStack()

    def open(self, location: Location) -> Source:
        if self._source is None or self._source.path != location:
            self._source = None
            self._closing.close()
            self._source = self._closing.enter_context(reopen(location))
        return self._source


class Actor:
    def __init__(self, shared: list["ray.ObjectRef[ActorSetup]"]) -> None:
        setup: ActorSetup = ray.get(shared[0])
        checkpoint = Checkpoint.from_bytes(setup.checkpoint)
        decoder = Decoder(setup.limits.max_pixels, setup.limits.decode_memory)
        embedder = actor_embedder(checkpoint, setup.compute)
        self._reader = Reader(
            decoder, embedder, checkpoint.decode_side, setup.limits, self._known, setup.threads
        )
        self._digests = setup.known
        self._without_ending = setup.without_ending
        self._node = socket.gethostname()
        self._sources = LastSource()

    def __call__(self, units: pyarrow.Table) -> Iterator[pyarrow.Table]:
        """An error for the user goes back as a value, since Ray would wrap it in tracebacks."""
        try:
            for unit in unpack(units):
                assert isinstance(unit, Unit)
                answers = self._files(unit) if isinstance(unit, Files) else self._members(unit)
                yield from map(pack, answers)
        except Unreachable as error:
            yield pack(Unreachable(f"On the worker {self._node}: {error}"))
        except TicnnError as error:
            yield pack(error)

    def _files(self, unit: Files) -> Iterator[Delivery]:
        source = self._open(unit.location)
        unseen: set[File] = set()
        source.allowed = anywhere if unit.approved is None else unit.approved.__contains__

        def read(file: File) -> bytes:
            try:
                found = source.find(file.path, file.size)
            except SourceError:
                unseen.add(file)
                raise
            return found.load(self._reader.limits)

        entries = (Entry(*file, partial(read, file)) for file in unit.files)
        for results in self._read(source, entries):
            seen = [result for result in results if result.file not in unseen]
            lost = tuple(result.file for result in results if result.file in unseen)
            yield Delivery(unit.work, seen, self._node, unseen=lost)

    def _members(self, unit: Members) -> Iterator[Delivery]:
        source = self._open(unit.location)
        damage: list[str] = []
        others: list[OtherFile] = []
        source.without_ending = self._without_ending
        source.on_other = ignore_others
        entries = source.entries(lambda _, reason: damage.append(reason))
        if unit.wanted is None:  # the driver has not listed it
            source.on_other = lambda *file: others.append(OtherFile.of(source, *file))
        else:
            entries = compress(entries, unit.wanted)
        for results in chain(self._read(source, entries), [[]]):
            if results or others:
                yield Delivery(unit.work, results, self._node, others=tuple(others))
                others.clear()
        for reason in damage:
            yield Delivery(unit.work, [], self._node, damage=reason)

    def _read(self, source: Source, entries: Iterable[Entry]) -> Iterator[list[FileResult]]:
        chunks = self._reader.read(entries, sequential=source.sequential, distant=source.distant)
        with closing(chunks):
            for readings in chunks:
                yield list(map(_result_of, readings))

    def _open(self, location: Location) -> Source:
        try:
            return self._sources.open(location)
        except Unreachable:
            raise
        except (SourceError, OSError) as error:
            raise out_of_sight(location, self._node) from error

    def _known(self, sha256: str) -> Content | None:
        wanted = np.uint64(digest(sha256))
        place = self._digests.searchsorted(wanted)
        if wanted not in self._digests[place : place + 1]:
            return None
        return Content(0, sha256, 0, 0, KNOWN, b"", np.empty(0, np.float32))


def _result_of(reading: Reading) -> FileResult:
    entry = reading.entry
    file = File(entry.path, entry.size, entry.mtime_ns)
    if reading.content and reading.content.media_type == KNOWN:
        return FileResult(file, KnownHash(reading.content.sha256), None, None)
    return FileResult(file, reading.content, reading.error, reading.warning)
