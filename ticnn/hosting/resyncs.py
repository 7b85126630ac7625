"""A server's schedule for reading its feeds again."""

import time
from dataclasses import replace

from indexer.ingest.feeds.timetable import due_at
from indexer.store.feeds import FeedRecord
from indexer.tasks.queue import JOB
from ticnn.collection import Collection
from ticnn.hosting.queue import TaskQueue
from ticnn.types.environment import FeedSettings
from ticnn.types.job_options import JobOptions


def submit_due_resyncs(collection: Collection, queue: TaskQueue) -> None:
    """Called about once a minute for each collection of a server. It mostly costs one query."""
    store = collection._engine.store
    tasks = collection._engine.tasks
    if store.database.is_read_only or not _due(collection):
        return
    if tasks.latest(JOB, 1, is_open=True):  # it may be a sync that outlasts the interval
        return
    with store.transaction():  # of several replicas, only the first finds them still due
        feeds = _due(collection)
        for feed in feeds:
            store.feeds.save(replace(feed, attempted_at=time.time()))
    names = [feed.source.name for feed in feeds]
    for task in tasks.latest(JOB, 100, is_open=False):  # so that the list of jobs stays of use
        if task.request.get("routine") and task.request.get("feed") in names:
            tasks.forget(task.id)
    for name in names:
        queue.submit_job([], JobOptions(feed=name, routine=True))


def _due(collection: Collection) -> list[FeedRecord]:
    settings = FeedSettings.from_environment()
    feeds = collection._engine.store.feeds.all().values()
    return [feed for feed in feeds if (at := due_at(feed, settings)) and at <= time.time()]
