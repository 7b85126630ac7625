"""Feeds of products as sources. `index` adds one."""

from datetime import UTC, datetime

from indexer.ingest.feeds.timetable import due_at
from indexer.sources import printable
from ticnn.collection.changing import Changing
from ticnn.types.environment import FeedSettings
from ticnn.types.errors import Problem
from ticnn.types.feeds import FeedInfo
from ticnn.types.job_options import JobOptions
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter, silent


class Feeds(Changing):
    def feeds(self) -> list[FeedInfo]:
        """The sources that are feeds, and how the last sync of each went."""
        settings = FeedSettings.from_environment()
        return [
            FeedInfo(
                name=feed.source.name,
                location=printable(feed.source.location),
                format=feed.outcome.format,
                products=feed.outcome.products,
                pictures=feed.outcome.pictures,
                synced_at=_moment(feed.synced_at),
                next_sync_at=_moment(due_at(feed, settings)),
                error=feed.outcome.error,
                looks_cut_off=feed.outcome.has_shrunk,
                problems=[Problem(*pair) for pair in feed.outcome.problems],
                problem_count=feed.outcome.problem_count,
            )
            for feed in self._engine.store.feeds.all().values()
        ]

    def sync_feed(
        self, name: str, *, force: bool = False, progress: Reporter | None = None
    ) -> JobResult:
        """Read a known feed again. `force` takes one that has lost most of its products."""
        return self._run_job([], JobOptions(feed=str(name), force=bool(force)), progress or silent)


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
