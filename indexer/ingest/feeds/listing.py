"""A feed's pictures as a scan sees them, while many threads download them."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from indexer.execution.threads import wait_for
from indexer.sources import Entry, OnError
from indexer.sources.base import failing
from indexer.sources.feeds import PICTURE, Feed
from indexer.sources.web.cache import DownloadCache
from indexer.store.feeds import Download, FeedRecord
from indexer.store.store import Store
from ticnn.types.errors import SourceError
from ticnn.types.progress import Progress, Reporter

HOSTS_AT_ONCE = 3  # that can each have all their connections in use


class _Held(NamedTuple):
    """Of the image that has a picture's name."""

    size: int
    mtime_ns: int


class Listing(Feed):
    """The first listing waits for the pictures that the source has, to see which have changed.

    It gives a new picture no size, so that the scan can embed some while the others download.
    """

    def __init__(
        self,
        store: Store,
        record: FeedRecord,
        pictures: Mapping[bytes, str | None],
        report: Reporter,
        scratch: Path | None = None,
    ) -> None:
        """`pictures` has a URL for each path, or None for a file. A dry run gives `scratch`."""
        super().__init__(store, record)
        self.unchecked: dict[bytes, str] = {}  # why some stored pictures could not be checked
        self._pictures = pictures
        self._report = report
        if scratch:
            self._cache = DownloadCache(scratch)
        source_id = record.source.id
        self._stored = store.feeds.pictures(source_id)
        self._held = {
            image.origin.path: _Held(image.size, image.origin.mtime_ns)
            for image in chain(
                store.images.each(source_id), store.removals.holding_names(source_id)
            )
            if image.origin
        }
        self._downloads: dict[bytes, Future[Download | str]] = {}  # a text says why it failed
        self._is_listed = False
        threads = HOSTS_AT_ONCE * self._settings.connections
        self._pool = ThreadPoolExecutor(threads, "ticnn-download")

    def start(self, *, check_all: bool, conditional: bool) -> None:
        """Without `check_all`, a stored picture whose URL is the same is taken to be unchanged."""
        for path, url in self._pictures.items():
            known = self._stored.get(path)
            if url is None:
                continue
            if not (known and known.url == url and known.sha256 and conditional):
                known = Download(url)
            elif not check_all and path in self._held:
                continue
            self._downloads[path] = self._pool.submit(self._fetch, known)

    def save_urls(self) -> None:
        """Before the scan, since an image's original must be readable as soon as it is stored."""
        new = {
            path: Download(url)
            for path, url in self._pictures.items()
            if url and path not in self._stored
        }
        self._store.feeds.change_pictures(self.record.source.id, new)

    def stop(self) -> None:
        self._fetcher.stop()
        self._pool.shutdown(cancel_futures=True)

    def save_downloads(self, *, is_complete: bool) -> None:
        """After `stop`. A picture that failed loses its ETag, so that every sync asks again."""
        now = {}
        for path, fetching in self._downloads.items():
            if not fetching.cancelled() and not fetching.exception():
                found = fetching.result()
                now[path] = Download(str(self._pictures[path])) if isinstance(found, str) else found
        changed = {path: each for path, each in now.items() if self._stored.get(path) != each}
        gone = [path for path in self._stored if is_complete and not self._pictures.get(path)]
        self._store.feeds.change_pictures(self.record.source.id, changed, gone)

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        # If a picture has left, a new one may be the same at another URL. Its size will tell.
        waits_for_new = self._is_listed or any(path not in self._pictures for path in self._held)
        for done, (path, url) in enumerate(self._pictures.items()):
            if url is None:
                try:
                    yield self._local_entry(path)
                except SourceError as error:
                    on_error(path, str(error))
            elif waits_for_new or path in self._held:
                progress = Progress("downloading", done, len(self._pictures))
                yield self._remote_entry(path, url, partial(self._report, progress))
            else:
                yield Entry(path, 0, 0, partial(self._read, url, ""))
        self._is_listed = True

    def _remote_entry(self, path: bytes, url: str, check: Callable[[], None]) -> Entry:
        fetching = self._downloads.get(path)
        found = wait_for(fetching, check) if fetching else self._stored[path]
        if isinstance(found, str):
            if path in self._held:
                self.unchecked[path] = found
            return Entry(path, *self._held.get(path, _Held(0, 0)), failing(SourceError(found)))
        stamp = int(found.sha256[:15], 16)  # in the place of a time, so it follows the bytes
        return Entry(path, found.size, stamp, partial(self._read, url, found.sha256))

    def _fetch(self, known: Download) -> Download | str:
        """An error that was kept would hold on to the bytes that had come."""
        try:
            download, data, _ = self._fetcher.get(known, PICTURE)
            if data is not None and download.sha256 != known.sha256:
                self._cache.put(download.sha256, data)
        except SourceError as error:
            return str(error)
        return download
