"""Feeds. A job adds one, and removing its source removes it."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Query, Response

from service.api.context import Hosting, Opened
from service.api.ignored import WarningRoute
from service.disclosure import shows_locations
from ticnn import JobState
from ticnn.types.feeds import FeedInfo

router = APIRouter(prefix="/v1", tags=["Feeds"], route_class=WarningRoute)

Force = Annotated[bool, Query(description="Take a feed that has lost most of its products")]


@dataclass(frozen=True)
class FeedList:
    """The feeds. For a read-only key, each `location` and list of `problems` is empty."""

    feeds: list[FeedInfo]


@router.get("/feeds")
def list_feeds(collection: Opened) -> FeedList:
    """The feeds of products, and how the last sync of each went. `POST /v1/jobs` adds one."""
    feeds = collection.feeds()
    if not shows_locations.get():  # the problems name paths and URLs
        feeds = [replace(feed, problems=[]) for feed in feeds]
    return FeedList(feeds)


@router.post("/feeds/{name}/sync", status_code=202)
def sync_feed(host: Hosting, response: Response, name: str, force: Force = False) -> JobState:
    """Read a feed again now, in a job."""
    job = host.queue.start_sync(name, force=force)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job
