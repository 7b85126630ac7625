"""When each feed is due. The times are in the store, so they hold across restarts and replicas."""

from indexer.store.feeds import FeedRecord
from ticnn.types.environment import FeedSettings

RETRY_SECONDS = 900  # after a sync that failed or was interrupted, unless the interval is shorter


def due_at(feed: FeedRecord, settings: FeedSettings) -> float | None:
    """None if the schedule is off."""
    interval = settings.sync_seconds
    if not interval:
        return None
    if feed.synced_at is None or feed.synced_at < feed.attempted_at:
        return feed.attempted_at + min(interval, RETRY_SECONDS)
    return feed.synced_at + interval
