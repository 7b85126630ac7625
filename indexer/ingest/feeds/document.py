"""Getting a feed's own bytes, from its URL or its file."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import httpx

from indexer.execution.threads import wait_for
from indexer.sources.base import read_errors
from indexer.sources.web import urls
from indexer.sources.web.cache import DownloadCache
from indexer.sources.web.fetcher import GZIP_SIGNATURE, Allowance, Fetcher, check_size, gunzip
from indexer.sources.web.guard import Guard
from indexer.store.feeds import Download
from ticnn.types.environment import FeedSettings
from ticnn.types.errors import SourceError

FEED_SECONDS = 600


class Document(NamedTuple):
    data: bytes  # as it is stored or served
    base: httpx.URL | Path  # of its relative references
    download: Download | None
    trusted: bool  # still

    def unpacked(self, limit: int) -> bytes:
        return gunzip(self.data, limit) if self.data.startswith(GZIP_SIGNATURE) else self.data


def from_file(path: Path, settings: FeedSettings, *, trusted: bool) -> Document:
    if not trusted and not Path(os.path.realpath(path)).is_relative_to(path.parent):
        raise SourceError("It links outside its folder.")
    if not path.is_file():
        raise SourceError("Its file is gone.")
    with read_errors():
        check_size(path.stat().st_size, settings.max_bytes)
        return Document(path.read_bytes(), path.parent, None, trusted)


def from_url(
    known: Download,
    cache: DownloadCache,
    settings: FeedSettings,
    check: Callable[[], None],
    *,
    trusted: bool,
) -> Document:
    """An unchanged feed comes from the cache. `check` may raise, to stop the download."""
    host = urls.host_of(urls.parse(known.url))
    guard = Guard(settings.hosts, host if trusted else None)
    cached = cache.get(known.sha256)
    asked = Download(known.url) if cached is None else known
    with closing(Fetcher(guard, settings.connections)) as fetcher, ThreadPoolExecutor(1) as pool:
        try:
            fetching = pool.submit(fetcher.get, asked, Allowance(settings.max_bytes, FEED_SECONDS))
            answer = wait_for(fetching, check)
        finally:
            fetcher.stop()
    data = cached if answer.data is None else answer.data
    base = urls.without_login(answer.final_url).copy_with(query=None)
    return Document(data or b"", base, answer.download, guard.own is not None)
