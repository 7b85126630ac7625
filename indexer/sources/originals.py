"""Reading a stored image's own bytes again."""

import hashlib
import os
import threading
import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from indexer.errors import NotFound, SourceError
from indexer.records import Image, Origin
from indexer.sources import Archive, Source, Tar, Unreachable, reopen
from indexer.sources.locations import Location, locate
from indexer.store.store import Store

OPEN_ZIPS = 16  # each holds its whole listing
OPEN_TARS = 64  # each holds its place; a cluster's job interleaves the ids of one for each actor
OUTAGE_SECONDS = 10


@dataclass
class _OpenArchive:
    source: Source
    version: object
    closing: ExitStack = field(default_factory=ExitStack)


class Originals:
    """Keeps archives open between reads: listing a large zip takes far longer than a read."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._archives: dict[Location, _OpenArchive] = {}  # the last one used comes last
        self._outages: dict[Location, tuple[float, str]] = {}
        self._turn = threading.Lock()

    def read(self, image: Image) -> bytes:
        if image.origin is None:
            data = self._store.images.blob("originals", image.id) or b""
        else:
            data = self._from_source(image, image.origin)
        # This also means that a link put in the file's place discloses nothing.
        if hashlib.sha256(data).hexdigest() != image.sha256:
            raise NotFound(f"The original of {image.name} has changed. Index it again.")
        return data

    def close(self) -> None:
        for location in list(self._archives):
            self._close(location)

    def _from_source(self, image: Image, origin: Origin) -> bytes:
        location = locate(os.fsdecode(self._store.sources.all()[origin.source_id].location))
        lost = f"The original of {image.name} is out of reach."
        # Else each candidate of a rerank would wait for a dead server in turn.
        until, reason = self._outages.get(location, (0.0, ""))
        if time.monotonic() < until:
            raise NotFound(f"{lost} {reason}")
        try:
            if isinstance(source := reopen(location), Archive):
                return self._from_archive(source, origin.path, image.size)
            return _read(source, origin.path, image.size)
        except Unreachable as error:
            self._outages[location] = time.monotonic() + OUTAGE_SECONDS, str(error)
            raise NotFound(f"{lost} {error}") from error
        except (SourceError, OSError) as error:
            remedy = "Mount its source, or index it at its new place with --source-name."
            raise NotFound(f"{lost} {remedy if isinstance(location, Path) else error}") from error

    def _from_archive(self, source: Archive, path: bytes, size: int) -> bytes:
        location, version = source.path, source.version()
        with self._turn:
            if location in self._archives and self._archives[location].version != version:
                self._close(location)
            archive = self._archives.pop(location, None) or self._open(source, version)
            self._archives[location] = archive
            return _read(archive.source, path, size)

    def _open(self, source: Source, version: object) -> _OpenArchive:
        archive, is_tar = _OpenArchive(source, version), isinstance(source, Tar)
        alike = [at for at, a in self._archives.items() if isinstance(a.source, Tar) == is_tar]
        if len(alike) >= (OPEN_TARS if is_tar else OPEN_ZIPS):
            self._close(alike[0])
        archive.closing.enter_context(source)
        return archive

    def _close(self, location: Location) -> None:
        self._archives.pop(location).closing.close()


def _read(source: Source, path: bytes, size: int) -> bytes:
    entry = source.find(path, size)
    return entry.read() if entry.size == size else b""
