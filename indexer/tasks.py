"""Running jobs and evaluations one after another, with their state in the store."""

import logging
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from filelock import FileLock, Timeout

from indexer.errors import Busy, Cancelled
from indexer.progress import Progress, Reporter
from indexer.records import Task
from indexer.store.sqlite import Store
from indexer.store.tasks import TaskTable
from indexer.workers import give_way
from model.errors import TicnnError

log = logging.getLogger(__name__)

JOB, EVALUATION = "job", "evaluation"
REPORT_SECONDS = 0.4
INTERRUPTED = "The process that ran this stopped. Start it again; a job keeps its finished work."

Work = Callable[[Reporter], Any]  # gives a dataclass


class Tasks:
    """A process holds a file lock while it has tasks. The system frees the lock however the
    process ends, which is how others know that its tasks are dead."""

    def __init__(self, store: Store) -> None:
        self._table, self._locks = store.tasks, store.directory / "locks"
        self._owner = uuid.uuid4().hex
        self._alive = self._lock_of(self._owner)
        self._pool = ThreadPoolExecutor(1, "ticnn-task", initializer=give_way)
        self._closing, self._counting = threading.Event(), threading.Lock()
        self._waiting: set[int] = set()
        self._unrecorded: dict[int, tuple[str, dict[str, Any] | None, str | None]] = {}

    def submit(
        self, kind: str, request: dict[str, Any], work: Work, limit: float = float("inf")
    ) -> Task:
        """Queue work, unless `limit` tasks are waiting already."""
        with self._counting:
            if len(self._waiting) >= limit:
                raise Busy(
                    f"{len(self._waiting)} jobs and evaluations are waiting. Try again later."
                )
            self._alive.acquire()
            task = self._table.add(kind, request, self._owner)
            self._waiting.add(task.id)
        self._pool.submit(self._run, task, work)
        return task

    def record(self, kind: str, request: dict[str, Any], result: Any) -> None:
        """Keep the result of work that ran outside the queue."""
        self._table.add_finished(kind, request, asdict(result))

    def get(self, kind: str, task_id: int) -> Task:
        self._settle()
        return self._table.get(kind, task_id)

    def latest(self, kind: str, limit: int = 50) -> list[Task]:
        self._settle()
        return self._table.latest(kind, limit)

    def cancel(self, kind: str, task_id: int) -> Task:
        self._table.cancel(self.get(kind, task_id).id)
        self._waiting.discard(task_id)
        return self.get(kind, task_id)

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown()
        if self._alive.is_locked:
            self._alive.release(force=True)
            self._remove_lock(self._owner)

    def _run(self, task: Task, work: Work) -> None:
        self._waiting.discard(task.id)
        report, result, error = _Report(self._table, task, self._closing), None, None
        try:
            report(Progress("starting", 0))
            result, status = asdict(work(report)), "done"
            report.flush()
        except Cancelled as reason:
            status, error = "cancelled", str(reason)
        except TicnnError as reason:
            log.error("The %s %d failed: %s", task.kind, task.id, reason)
            status, error = "failed", str(reason)
        except Exception as reason:
            log.exception("The %s %d failed", task.kind, task.id)
            status, error = "failed", f"Unexpected {type(reason).__name__}; see the server's log."
        self._unrecorded[task.id] = status, result, error
        self._settle()

    def _settle(self) -> None:
        """Record what has ended. On a full disk that has to wait for a later call."""
        with suppress(TicnnError):
            for task_id, outcome in list(self._unrecorded.items()):
                self._table.finish(task_id, *outcome)
                self._unrecorded.pop(task_id, None)
            for owner in self._table.owners() - {self._owner}:
                with suppress(Timeout):
                    with self._lock_of(owner):
                        self._table.fail_all(owner, INTERRUPTED)
                    self._remove_lock(owner)

    def _lock_of(self, owner: str) -> FileLock:
        return FileLock(self._locks / f"{owner}.lock", timeout=0, thread_local=False)

    def _remove_lock(self, owner: str) -> None:
        with suppress(OSError):
            (self._locks / f"{owner}.lock").unlink()


class _Report:
    """Writes a task's progress now and then, and raises when it should stop."""

    def __init__(self, table: TaskTable, task: Task, closing: threading.Event) -> None:
        self._table, self._task, self._closing = table, task, closing
        self._first = 0
        self._latest: dict[str, Any] = {}
        self._written = self._stage_started = 0.0

    def __call__(self, progress: Progress) -> None:
        if self._closing.is_set():
            raise Cancelled(INTERRUPTED)
        now = time.monotonic()
        if progress.stage != self._latest.get("stage"):
            self._stage_started, self._written, self._first = now, 0.0, progress.done
        rate = (progress.done - self._first) / max(now - self._stage_started, 1e-9)
        left = (progress.total - progress.done) / rate if progress.total and rate else None
        self._latest = {**asdict(progress), "per_second": round(rate, 1), "seconds_left": left}
        if now - self._written >= REPORT_SECONDS:
            self._written = now
            if not self.flush():
                raise Cancelled("It was cancelled on request.")

    def flush(self) -> bool:
        return self._table.report(self._task.id, self._latest)
