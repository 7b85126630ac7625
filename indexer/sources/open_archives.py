"""Keeping archives open between reads: listing a large zip takes far longer than a read."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from indexer.sources.archives import Archive
from indexer.sources.base import Source
from indexer.sources.locations import Location
from indexer.sources.tars import Tar

OPEN_ZIPS = 16  # each holds its whole listing
OPEN_TARS = 64  # each holds its place; a cluster's job interleaves the ids of one for each actor


class _OpenArchive:
    def __init__(self, source: Archive, version: object) -> None:
        self.source = source
        self.version = version
        self.users = 0
        self._is_open = False
        self._closing = ExitStack()
        self._lock = threading.Lock()

    @contextmanager
    def reading(self) -> Iterator[Source]:
        """Threads share a zip on disk. A sequential archive has one position, so they queue."""
        with self._lock:
            if not self._is_open:
                self._closing.enter_context(self.source)
                self._is_open = True
        with self._lock if self.source.sequential else ExitStack():
            yield self.source

    def close(self) -> None:
        self._closing.close()


class OpenArchives:
    """The most recently used archives. A read of one never waits for a read of another."""

    def __init__(self) -> None:
        self._archives: dict[Location, _OpenArchive] = {}  # the last one used comes last
        self._lock = threading.Lock()  # over the dictionary and `users`; never held for a read

    @contextmanager
    def reading(self, source: Archive) -> Iterator[Source]:
        """An open source for the same archive as `source`, which is not open."""
        archive = self._acquire(source, source.version())
        try:
            with archive.reading() as opened:
                yield opened
        finally:
            with self._lock:
                archive.users -= 1
                self._close_if_unused(archive)

    def close(self) -> None:
        with self._lock:
            for location in list(self._archives):
                self._evict(location)

    def _acquire(self, source: Archive, version: object) -> _OpenArchive:
        location = source.path
        with self._lock:
            if location in self._archives and self._archives[location].version != version:
                self._evict(location)
            archive = self._archives.pop(location, None) or _OpenArchive(source, version)
            self._make_room(is_tar=isinstance(source, Tar))
            self._archives[location] = archive
            archive.users += 1
            return archive

    def _make_room(self, *, is_tar: bool) -> None:
        same_kind = [
            location
            for location, archive in self._archives.items()
            if isinstance(archive.source, Tar) == is_tar
        ]
        if len(same_kind) >= (OPEN_TARS if is_tar else OPEN_ZIPS):
            self._evict(same_kind[0])

    def _evict(self, location: Location) -> None:
        self._close_if_unused(self._archives.pop(location))

    def _close_if_unused(self, archive: _OpenArchive) -> None:
        if not archive.users and self._archives.get(archive.source.path) is not archive:
            archive.close()
