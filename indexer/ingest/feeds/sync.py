"""One sync of a feed. It reads the feed, updates its items, and gives a scan its pictures."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from indexer.ingest.feeds.document import Document, from_file, from_url
from indexer.ingest.feeds.formats import read_catalogue
from indexer.ingest.feeds.listing import Listing
from indexer.ingest.feeds.records import UNSAVED
from indexer.ingest.feeds.references import References
from indexer.ingest.feeds.shrinking import Shrunk, check_is_whole
from indexer.sources import printable
from indexer.sources.web.cache import DownloadCache
from indexer.store.feeds import Download, FeedRecord, Outcome, cache_folder
from indexer.store.store import Store
from ticnn.types.environment import FeedSettings
from ticnn.types.errors import Conflict, Problem, SourceError, TicnnError
from ticnn.types.job_options import JobOptions
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Progress, Reporter

CHECK_ALL_SECONDS = 24 * 3600  # how often a routine sync asks for every picture
KEPT_PROBLEMS = 100
LOGGED_ROWS = 20


class FeedSync:
    """Making one reads the feed. If that raises `SourceError`, only the error has been stored."""

    def __init__(
        self,
        store: Store,
        feed: FeedRecord,
        options: JobOptions,
        result: JobResult,
        report: Reporter,
    ) -> None:
        self.name = feed.source.name
        self._store = store
        self._options = options
        self._result = result
        self._report = report
        self._settings = FeedSettings.from_environment()
        self._started = time.time()
        self._feed = replace(feed, attempted_at=self._started)
        try:
            self._read()
        except SourceError as error:
            self._note_error(error)
            raise SourceError(
                f"The feed {self.name!r} was not used, and nothing has changed. {error}"
            ) from error

    @contextmanager
    def pictures(self) -> Iterator[Listing]:
        """Store the feed and its items. The block is to scan the pictures."""
        options = self._options
        checked_at = self._feed.outcome.pictures_checked_at
        check_all = not options.routine or self._started - checked_at > CHECK_ALL_SECONDS
        with ExitStack() as stack:
            scratch = None
            if options.dry_run:
                scratch = Path(stack.enter_context(TemporaryDirectory(prefix="ticnn-")))
            else:
                self._register()
            # Items come first: the picture of a draft must never be without its item.
            self._sync_items()
            pictures = self._references.pictures
            listing = Listing(self._store, self._feed, pictures, self._report, scratch)
            stack.enter_context(listing)
            if not options.dry_run:
                listing.save_urls()
            try:
                listing.start(check_all=check_all, conditional=not options.rehash)
                yield listing
            except BaseException:
                listing.stop()
                if not options.dry_run:
                    with suppress(TicnnError):  # the store may be the cause
                        listing.save_downloads(is_complete=False)
                raise
            listing.stop()
            self._report_unchecked(listing)
            if not options.dry_run:
                self._finish(listing, self._started if check_all else checked_at)

    def _read(self) -> None:
        feed = self._feed
        document = self._document = self._fetch()
        data = document.unpacked(self._settings.max_bytes)
        catalogue = read_catalogue(data, feed.options)
        self._references = References(self.name, document.base, feed.options.shop_url)
        self._products = list(map(self._references.resolved, catalogue.products))
        self._row_problems = catalogue.problems
        if not self._references.pictures:
            examples = [f" {each.name}: {each.reason}" for each in self._references.refused[:1]]
            raise SourceError("".join(["It names no picture that may be read.", *examples]))
        self._outcome = Outcome(
            catalogue.format,
            len(self._products),
            len(self._references.pictures),
            size=len(data),
            ends_in_newline=data.removesuffix(b"\0").endswith((b"\n", b"\r")),  # also in UTF-16
            download=list(document.download[1:4]) if document.download else [],
        )
        if not self._options.force:
            check_is_whole(feed.outcome, self._outcome, data)

    def _fetch(self) -> Document:
        feed = self._feed
        check = partial(self._report, Progress("reading the feed", 0))
        check()
        if feed.url is None:
            path = Path(os.fsdecode(feed.source.location))
            return from_file(path, self._settings, trusted=feed.trusted)
        stored = self._store.feeds.find(feed.source.id)
        is_same_url = stored is not None and stored.url == feed.url
        earlier = feed.outcome.download if is_same_url and not self._options.rehash else []
        etag, modified, sha256 = earlier or ["", "", ""]
        known = Download(feed.url, etag, modified, sha256)
        return from_url(known, self._cache(), self._settings, check, trusted=feed.trusted)

    def _cache(self) -> DownloadCache:
        return DownloadCache(cache_folder(self._store.database, self._feed.source.id))

    def _note_error(self, error: SourceError) -> None:
        """The feed keeps its earlier address and options."""
        if self._options.dry_run:
            return
        with self._store.transaction():
            stored = self._store.feeds.find(self._feed.source.id)
            if stored:
                has_shrunk = isinstance(error, Shrunk)
                outcome = replace(stored.outcome, error=str(error), has_shrunk=has_shrunk)
                self._store.feeds.save(replace(stored, attempted_at=self._started, outcome=outcome))

    def _register(self) -> None:
        store = self._store
        source = self._feed.source
        with store.transaction():
            now = next((s for s in store.sources.all().values() if s.name == source.name), None)
            is_as_read = (now.id if now else UNSAVED) == source.id
            if not (is_as_read or (now and now.location == source.location)):
                raise Conflict(f"The source {source.name} was added or removed during the job.")
            self._feed = replace(
                self._feed,
                source=store.sources.save(source.name, source.location, whole=True),
                trusted=self._document.trusted,
                outcome=replace(self._feed.outcome, error=None, has_shrunk=False),
            )
            store.feeds.save(self._feed)

    def _sync_items(self) -> None:
        result = self._result
        self._report(Progress("updating the items", 0))
        source_id = self._feed.source.id
        changes = self._store.item_edits.sync(source_id, self._products, dry_run=result.dry_run)
        result.count_items(changes.added, changes.updated, changes.removed)
        for problem in self._references.refused:
            result.fail(problem.name, problem.reason)
        self._warnings = [
            Problem(f"{self.name}, {each.name}", each.reason)
            for each in [*self._row_problems, *changes.problems]
        ]
        for problem in self._warnings[:LOGGED_ROWS]:
            result.warn(problem.name, problem.reason)
        more = len(self._warnings) - LOGGED_ROWS
        if more > 0:
            result.warn(self.name, f"{more:,} more rows have problems.")

    def _report_unchecked(self, listing: Listing) -> None:
        failed = {problem.name for problem in self._result.failed}
        for path, reason in listing.unchecked.items():
            name = f"{self.name}/{printable(path)}"
            if name not in failed:
                self._result.fail(name, f"{reason} Its earlier version stays.")

    def _finish(self, listing: Listing, pictures_checked_at: float) -> None:
        failed = [each for each in self._result.failed if each.name.startswith(f"{self.name}/")]
        problems = [*failed, *self._warnings]
        outcome = replace(
            self._outcome,
            pictures_checked_at=pictures_checked_at,
            problems=[list(astuple(problem)) for problem in problems[:KEPT_PROBLEMS]],
            problem_count=len(problems),
        )
        with self._store.transaction():
            listing.save_downloads(is_complete=True)
            self._store.feeds.save(replace(self._feed, synced_at=time.time(), outcome=outcome))
        download = self._document.download
        if download and (download.etag or download.modified):
            with suppress(SourceError):  # the next request is then not conditional
                self._cache().put(download.sha256, self._document.data)
