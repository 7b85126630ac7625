"""A feed as a source of pictures. They lie at URLs, or in the folder of the feed's file."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from indexer.records import Image
from indexer.sources.base import Entry, OnError, Source
from indexer.sources.folders import Folder
from indexer.sources.locations import locate
from indexer.sources.web import urls
from indexer.sources.web.cache import DownloadCache
from indexer.sources.web.fetcher import Allowance, Fetcher
from indexer.sources.web.guard import Guard
from indexer.store.feeds import Download, FeedRecord, cache_folder
from indexer.store.store import Store
from ticnn.types.environment import FeedSettings
from ticnn.types.errors import SourceError

PICTURE = Allowance(size=32 << 20, seconds=60)


class Feed(Source):
    """It reads the pictures that earlier syncs found, under the guard that the feed had then."""

    distant = True
    stands_alone = True
    is_feed = True

    def __init__(self, store: Store, record: FeedRecord) -> None:
        super().__init__(locate(record.url or Path(os.fsdecode(record.source.location))))
        self.record = record
        self._store = store
        self._settings = FeedSettings.from_environment()
        self._cache = DownloadCache(cache_folder(store.database, record.source.id))
        url = urls.parse(record.url) if record.url else None
        own = urls.host_of(url) if url and record.trusted else None
        self._fetcher = Fetcher(Guard(self._settings.hosts, own), self._settings.connections, url)

    def __exit__(self, *_: object) -> None:
        self._fetcher.close()

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        return map(self.entry_of, self._store.images.each(self.record.source.id))

    def find(self, path: bytes, size: int) -> Entry:
        return self._find(path, size, "")

    def entry_of(self, image: Image) -> Entry:
        assert image.origin is not None
        return self._find(image.origin.path, image.size, image.sha256)

    def trim_cache(self) -> None:
        """Keep the feed's own bytes and its images', as far as the limit allows."""
        hashes = {image.sha256 for image in self._store.images.each(self.record.source.id)}
        self._cache.trim(hashes.union(self.record.outcome.download), self._settings.cache_bytes)

    def _find(self, path: bytes, size: int, sha256: str) -> Entry:
        known = self._store.feeds.picture(self.record.source.id, path)
        if known is None:
            return self._local_entry(path)
        return Entry(path, size, 0, partial(self._read, known.url, sha256 or known.sha256))

    def _local_entry(self, path: bytes) -> Entry:
        if not isinstance(self.path, Path):
            raise SourceError("The feed no longer lists it.")
        folder = self.path.parent
        if not Path(os.path.realpath(folder / os.fsdecode(path))).is_relative_to(folder):
            raise SourceError("It links outside the feed's folder.")
        return Folder(folder, lambda real: real.is_relative_to(folder)).find(path, 0)

    def _read(self, url: str, sha256: str) -> bytes:
        data = self._cache.get(sha256)
        if data is None:
            answer = self._fetcher.get(Download(url), PICTURE)
            data = answer.data or b""
            with suppress(SourceError):
                self._cache.put(answer.download.sha256, data)
        return data
