"""The server's thread that starts jobs as its sources change, and rescans them now and then."""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from indexer.engine import Engine
from indexer.records import Task
from indexer.sources.locations import is_feed, locate
from indexer.tasks.queue import JOB
from ticnn.types.errors import NotFound
from ticnn.types.job_options import JobOptions

log = logging.getLogger(__name__)

SHORTEST_INTERVAL = 300  # seconds between rescans, unless the settings give a number
INTERVAL_OVER_SCAN = 200  # so that the rescans of a large source take half a percent of the time
START_SECONDS = 60  # the longest that a job waits for the watching to begin
CHANGES = ("added", "updated", "removed", "parts", "facts_updated")
CHANGES_OF_ITEMS = ("items_added", "items_updated", "items_removed")

Source = Path | str
Submit = Callable[[Sequence[Source], JobOptions], Task]


@dataclass(frozen=True)
class _Started:
    task_id: int
    sources: set[Source]
    is_rescan: bool


class SourceFollower:
    """It has one job under way at a time."""

    def __init__(
        self,
        collection: Engine,
        sources: Sequence[Source],
        submit: Submit,
        interval: float | None,
    ) -> None:
        self._collection = collection
        self._submit = submit
        self._interval = interval
        local = [source for source in sources if isinstance(locate(source), Path)]
        self._by_real_path = {Path(os.path.realpath(source)): source for source in local}
        self._watcher = collection.watcher(list(self._by_real_path))
        self._due = dict.fromkeys(sources, self._next_rescan(0))
        self._started: _Started | None = None
        self._options = JobOptions()
        self._feed_options = JobOptions()
        self._feeds = {source for source in sources if is_feed(locate(source))}
        self._stopping = threading.Event()
        self._watching = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ticnn-watch")

    def start(self, options: JobOptions) -> None:
        """Its jobs name a source, and prune, as `options` do."""
        self._options = JobOptions(options.source_name, options.prune, wait_for_copies=True)
        self._feed_options = replace(options, local_features=None, light=None, routine=True)
        self._thread.start()

    def wait_until_watching(self) -> None:
        """A scan that began sooner could miss a file that then brings no event."""
        self._watching.wait(START_SECONDS)

    def stop(self) -> None:
        self._stopping.set()
        self._watching.set()
        self._thread.join()

    def _run(self) -> None:
        last_error = None
        for _ in self._watcher.ticks(self._stopping):
            self._watching.set()
            try:
                if self._started is None or self._has_ended(self._started):
                    self._started = None
                    self._start_next()
            except Exception as error:  # this thread must outlive a passing fault
                if str(error) != last_error:
                    log.warning("Could not index the changes in a source: %s", error)
                last_error = str(error)

    def _start_next(self) -> None:
        changes = self._watcher.take_settled()
        for path in changes.whole | (changes.shrunk if self._options.prune else set()):
            self._due[self._by_real_path[path]] = 0
        if changes.paths:
            folders = filter(None, map(self._watcher.source_of, changes.paths))
            sources = {self._by_real_path[folder] for folder in folders}
            try:
                task = self._submit(
                    changes.paths, replace(self._options, source_name=None, prune=False)
                )
            except Exception:
                self._due |= dict.fromkeys(sources, 0.0)
                raise
            self._started = _Started(task.id, sources, is_rescan=False)
            return
        source = min(self._due, key=self._due.__getitem__)
        if self._due[source] <= time.monotonic():
            options = self._feed_options if source in self._feeds else self._options
            task = self._submit([source], options)
            self._started = _Started(task.id, {source}, is_rescan=True)

    def _has_ended(self, started: _Started) -> bool:
        """A job that found nothing is forgotten, so that the list of jobs stays of use."""
        try:
            task = self._collection.tasks.get(JOB, started.task_id)
        except NotFound:
            return True
        if task.finished_at is None:
            return False
        result = task.result or {}
        has_changed = any(map(result.get, CHANGES + CHANGES_OF_ITEMS))
        if started.is_rescan:
            idle_seconds = 0 if has_changed else result.get("seconds", 0)
            self._due |= dict.fromkeys(started.sources, self._next_rescan(idle_seconds))
            if task.status == "done":  # the collection knows a feed now, and has a schedule for it
                self._due |= dict.fromkeys(started.sources & self._feeds, math.inf)
        elif task.status == "failed":  # a file may have gone before its job began
            self._due |= dict.fromkeys(started.sources, 0.0)
        if result and not has_changed and (started.is_rescan or not result["failed"]):
            self._collection.tasks.forget(task.id)
        return True

    def _next_rescan(self, idle_seconds: float) -> float:
        by_size = max(SHORTEST_INTERVAL, INTERVAL_OVER_SCAN * idle_seconds)
        return time.monotonic() + (self._interval or by_size)
