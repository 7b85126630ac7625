"""A worker of a scan on a cluster: one model, and a thread for each of its CPUs."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from indexer.ingest.ray.address import out_of_sight
from indexer.ingest.reader import Reader, Reading, hash_only
from indexer.ingest.runners.scan_units import (
    Delivery,
    File,
    FileResult,
    Files,
    KnownHash,
    Members,
    Unit,
    digest,
)
from indexer.ingest.scan.other_files import OtherFile
from indexer.records import Content
from indexer.sources import Entry, Source, Unreachable
from indexer.sources.base import ignore_others
from indexer.sources.locations import Location
from indexer.sources.opening import LastSource
from ticnn.types.errors import SourceError
from ticnn.types.job_options import anywhere


class ScanActor:
    def __init__(self, reader: Reader, digests: NDArray[np.uint64], without_ending: bool) -> None:
        """`digests` (N,), ascending, are those of the files that need no embedding."""
        self._reader = replace(reader, known=self._known)
        self._digests = digests
        self._without_ending = without_ending
        self._node = socket.gethostname()
        self._sources = LastSource()

    def __call__(self, unit: Unit) -> Iterator[Delivery]:
        try:
            yield from self._files(unit) if isinstance(unit, Files) else self._members(unit)
        except Unreachable as error:
            raise Unreachable(f"On the worker {self._node}: {error}") from None

    def _files(self, unit: Files) -> Iterator[Delivery]:
        source = self._open(unit.location)
        unseen: set[File] = set()
        source.allowed = anywhere if unit.approved is None else unit.approved.__contains__

        def find(file: File) -> Entry:
            try:
                return source.find(file.path, file.size)
            except SourceError:
                unseen.add(file)
                raise

        def read(file: File) -> bytes:
            return find(file).load(self._reader.limits)

        def by_path(file: File) -> Path | None:
            return find(file).by_path()

        entries = (Entry(*f, partial(read, f), by_path=partial(by_path, f)) for f in unit.files)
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
        chunks = self._reader.read(source, entries)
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
        return hash_only(0, sha256)


def _result_of(reading: Reading) -> FileResult:
    entry = reading.entry
    file = File(entry.path, entry.size, entry.mtime_ns)
    if reading.content and not reading.content.thumbnail:
        return FileResult(file, KnownHash(reading.content.sha256), None, None)
    return FileResult(file, reading.content, reading.error, reading.warning)
