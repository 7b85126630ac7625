"""Reading a stored image's own bytes again."""

import hashlib
import os
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile, gettempdir
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, cast

import numpy as np

from indexer.execution.threads import chunks
from indexer.records import Ids, Image
from indexer.sources.archives import Archive
from indexer.sources.base import BLOCK_BYTES, BY_PATH_BYTES, FileData, Source, Unreachable, failing
from indexer.sources.folders import Folder
from indexer.sources.locations import Location, is_feed, locate
from indexer.sources.open_archives import OpenArchives
from indexer.sources.opening import reopen
from indexer.sources.rereading import (
    MOST_IN_MEMORY,
    Original,
    SourceLost,
    changed,
    find_file,
    once_for_each_file,
    out_of_reach,
    reread,
)
from indexer.store.feeds import FeedRecord
from indexer.store.origins import ids_by_source
from indexer.store.store import Store
from model.budget import MemoryBudget
from ticnn.types.errors import NotFound, SourceError, StorageError

if TYPE_CHECKING:
    from indexer.sources.feeds import Feed

OUTAGE_SECONDS = 10  # for which a server that failed is not asked again
UPLOAD_MEMORY = 64 << 20  # for uploads on their way from the store to a temporary file
PAGE = 500
LARGE_FILE = 32 << 20
REMEMBERED_FILES = 32

_MOUNT_IT = "Mount its source, or index it at its new place with --source-name."


class _Outage(NamedTuple):
    until: float
    reason: str


class Originals:
    """Reading an original that is gone, or has other bytes now, raises `NotFound`.

    Comparing the hash also means that a link put in a file's place discloses nothing.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._archives = OpenArchives()
        self._outages: dict[Location, _Outage] = {}
        self._verified: list[object] = []
        self._upload_memory = MemoryBudget(UPLOAD_MEMORY)

    def read(self, image: Image) -> bytes:
        """The whole file in memory. A video or a PDF that is too large for that is `NotFound`."""
        if image.size > MOST_IN_MEMORY and self._path(image):
            raise NotFound(f"The original of {image.name} is too large to be read whole.")
        return Original(image, partial(self._fetch, image)).read()

    def load(self, image: Image) -> FileData:
        """For the decoder, which reads a large video or PDF from its path."""
        path = self._path(image)
        if path is None:
            return self.read(image)
        self.open(image).close()  # which checks its hash, and remembers that
        return path

    def open(self, image: Image) -> BinaryIO:
        """The original as a seekable file, which the caller closes. It holds little memory.

        That is the file itself if it lies in a folder, and otherwise a temporary copy.
        """
        with ExitStack() as on_failure:
            file = self._unverified(image, on_failure)
            self._verify(image, file)
            file.seek(0)
            on_failure.pop_all()
        return file

    def each(self, ids: Ids) -> Generator[Original, None, None]:
        """The originals of many images, a source at a time and in the order that suits it.

        An image that is deleted or moved meanwhile may be left out.
        """
        for source_id, group in self.by_source(ids).items():
            if source_id is None:
                for images in chunks(self.images(None, group), PAGE):
                    yield from once_for_each_file(images, self._uploads)
            else:
                yield from self._of_source(source_id, group)

    def by_source(self, ids: Ids) -> dict[int | None, Ids]:
        """`ids` by the id of their source, which is None for uploads."""
        return ids_by_source(self._store.database, ids)

    def images(self, source_id: int | None, ids: Ids) -> Iterator[Image]:
        """Those of `ids` that are still in that source, without their metadata to save memory."""
        for page in chunks(ids, PAGE):
            for image in self._store.images.many(page).values():
                if _source_id(image) == source_id:
                    yield replace(image, metadata={})

    def location(self, source_id: int) -> Location:
        record = self._store.sources.all().get(source_id)
        if record is None:
            raise SourceError("Its source has been removed from the collection.")
        return locate(os.fsdecode(record.location))

    def version(self, source_id: int) -> str | None:
        """What changes when an archive is replaced, or None for any other source.

        Raises `SourceError` or `OSError` if the source is out of reach.
        """
        source = self._reachable(source_id)
        return str(source.version()) if isinstance(source, Archive) else None

    def forget_outage(self, source_id: int) -> None:
        """For a caller that knows that the source's server answers again."""
        self._outages.pop(self.location(source_id), None)

    def trim_caches(self, source_ids: Iterable[int]) -> None:
        """Of those that are feeds. Call it once a job has no more use for their downloads."""
        for feed in filter(None, map(self._store.feeds.find, source_ids)):
            self._open_feed(feed).trim_cache()

    def close(self) -> None:
        self._archives.close()

    def _verify(self, image: Image, file: BinaryIO) -> None:
        """A player asks for many ranges of a video, so a large file's check is remembered."""
        state = None
        if image.size > LARGE_FILE and not isinstance(file, SpooledTemporaryFile):
            status = os.fstat(file.fileno())
            state = (image.sha256, status.st_ino, status.st_size, status.st_ctime_ns)
        if state in self._verified:
            return
        file.seek(0)
        digest = hashlib.sha256()
        for block in iter(partial(file.read, BLOCK_BYTES), b""):
            digest.update(block)
        if digest.hexdigest() != image.sha256:
            raise changed(image)
        if state:
            self._verified = [state, *self._verified[:REMEMBERED_FILES]]

    def _path(self, image: Image) -> Path | None:
        if image.origin is None or image.size <= BY_PATH_BYTES:
            return None
        with self._source_of(image) as source:
            return find_file(source, image).by_path() if isinstance(source, Folder) else None

    def _fetch(self, image: Image) -> bytes:
        if image.origin is None:
            return self._upload(image)
        with self._source_of(image) as source:
            return find_file(source, image).read()

    def _uploads(self, images: list[Image]) -> list[Original]:
        return [Original(image, partial(self._upload, image)) for image in images]

    def _upload(self, image: Image) -> bytes:
        return self._store.images.blob("originals", image.parent_id or image.id) or b""

    def _unverified(self, image: Image, closing: ExitStack) -> BinaryIO:
        if image.origin is None:
            with self._upload_memory.claim(image.size):
                return _temporary_copy([self._upload(image)], closing)
        with self._source_of(image) as source:
            entry = find_file(source, image)
            if isinstance(source, Folder):
                return closing.enter_context((source.path / os.fsdecode(entry.path)).open("rb"))
            return _temporary_copy(entry.blocks(), closing)

    @contextmanager
    def _source_of(self, image: Image) -> Iterator[Source]:
        assert image.origin is not None
        location = None
        try:
            location = self.location(image.origin.source_id)
            with self._noting_outage(location):
                source = self._reopen(image.origin.source_id)
                if isinstance(source, Archive):
                    with self._archives.reading(source) as archive:
                        yield archive
                else:
                    with source:
                        yield source
        except (SourceError, OSError) as error:
            raise out_of_reach(image, _advice(location, error)) from error

    def _of_source(self, source_id: int, ids: Ids) -> Iterator[Original]:
        """The archive is opened anew, so that a long pass keeps no other reader waiting."""
        location = None
        left = set(ids.tolist())
        try:
            location = self.location(source_id)
            with self._noting_outage(location), self._reachable(source_id) as source:
                for original in reread(source, self.images(source_id, ids)):
                    left.discard(original.image.id)
                    yield original
        except (SourceError, OSError) as error:
            advice = _advice(location, error)
            for image in self.images(source_id, np.array(sorted(left), np.int64)):
                yield Original(image, failing(out_of_reach(image, advice, SourceLost)))

    @contextmanager
    def _noting_outage(self, location: Location) -> Iterator[None]:
        """Without this, each of many reads would wait for a dead server in turn."""
        outage = self._outages.get(location)
        if outage and time.monotonic() < outage.until:
            raise Unreachable(outage.reason)
        try:
            yield
        except Unreachable as error:
            self._outages[location] = _Outage(time.monotonic() + OUTAGE_SECONDS, str(error))
            raise

    def _reopen(self, source_id: int) -> Source:
        feed = self._store.feeds.find(source_id)
        return self._open_feed(feed) if feed else reopen(self.location(source_id))

    def _open_feed(self, feed: FeedRecord) -> "Feed":
        from indexer.sources.feeds import Feed  # httpx is slow to import

        return Feed(self._store, feed)

    def _reachable(self, source_id: int) -> Source:
        source = self._reopen(source_id)
        if isinstance(source, Folder) and not any(source.path.iterdir()):
            raise SourceError(f"{source.path} is empty, so it looks unmounted.")
        return source


def _source_id(image: Image) -> int | None:
    return image.origin.source_id if image.origin else None


def _advice(location: Location | None, error: Exception) -> str:
    return _MOUNT_IT if isinstance(location, Path) and not is_feed(location) else str(error)


def _temporary_copy(blocks: Iterable[bytes], closing: ExitStack) -> BinaryIO:
    file = closing.enter_context(SpooledTemporaryFile(BLOCK_BYTES))  # noqa: SIM115
    try:
        for block in blocks:
            # In slices: the file takes each write into memory before it moves to the disk.
            for start in range(0, len(block), BLOCK_BYTES):
                file.write(block[start : start + BLOCK_BYTES])
        file.flush()
    except OSError as error:
        raise StorageError(
            f"The original cannot be copied to {gettempdir()}: {error.strerror}. "
            "Free some space there, or name another folder in TMPDIR."
        ) from error
    return cast(BinaryIO, file)
