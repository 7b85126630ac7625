"""Feeds of products as sources. `index` adds one."""

from urllib.parse import quote

from ticnn.client.tasks import Reporter, Tasks
from ticnn.connection import parsed
from ticnn.types.feeds import FeedInfo
from ticnn.types.job_result import JobResult


class Feeds(Tasks):
    def feeds(self) -> list[FeedInfo]:
        """The sources that are feeds, and how the last sync of each went."""
        return [parsed(FeedInfo, feed) for feed in self._ask("GET", "/v1/feeds")["feeds"]]

    def sync_feed(
        self, name: str, *, force: bool = False, progress: Reporter | None = None
    ) -> JobResult:
        """Read a known feed again. `force` takes one that has lost most of its products."""
        route = f"/v1/feeds/{quote(str(name), safe='')}/sync"
        job = self._job(self._ask("POST", route, params={"force": bool(force)}))
        result: JobResult = job.wait(progress=progress)
        return result
