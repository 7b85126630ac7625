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

from indexer.errors import Busy, Cancelled
from indexer.execution.progress import Progress, Reporter
from indexer.execution.threads import give_way
from indexer.records import Task
from indexer.store.store import Store
from indexer.store.tasks import TaskTable
from model.errors import TicnnError

log = logging.getLogger(__name__)

JOB, EVALUATION = "job", "evaluation"
REPORT_SECONDS = 0.4
INTERRUPTED = "The process that ran this stopped. Start it again; a job keeps its finished work."

Work = Callable[[Reporter], Any]  # gives a dataclass
Revive = Callable[[str, dict[str, Any]], Work]  # from a task's kind and plan


class Interrupted(Cancelled):
    """The process is stopping."""


def refuse_past(limit: float, waiting: int) -> None:
    if waiting >= limit:
        raise Busy(f"{waiting} jobs and evaluations are waiting. Try again later.")


class Tasks:
    """A process holds a lock while it has tasks. The lock is freed however the process ends,
    which is how others know that its tasks are dead."""

    def __init__(self, store: Store) -> None:
        self._table, self._owner = store.tasks, uuid.uuid4().hex
        self._presence = store.database.presence(self._owner)
        self._pool = ThreadPoolExecutor(1, "ticnn-task", initializer=give_way)
        self._closing, self._counting = threading.Event(), threading.Lock()
        self._waiting: set[int] = set()
        self._unrecorded: dict[int, tuple[str, dict[str, Any] | None, str | None]] = {}

    def take_over(self, revive: Revive) -> None:
        """From now on, finish the tasks of replicas that are gone. SQLite has no replicas."""

    def submit(
        self,
        kind: str,
        request: dict[str, Any],
        work: Work,
        limit: float = float("inf"),
        plan: dict[str, Any] | None = None,
    ) -> Task:
        """Queue work, unless `limit` tasks are waiting already. `plan` is for `take_over`."""
        with self._counting:
            refuse_past(limit, len(self._waiting))
            self._presence.hold()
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
        self._presence.release()

    def _run(self, task: Task, work: Work) -> None:
        self._waiting.discard(task.id)
        try:
            result = self._perform(task, work)
        except Exception as reason:
            self._fail(task, reason)
        else:
            self._end(task, "done", result, None)

    def _perform(self, task: Task, work: Work) -> dict[str, Any]:
        report = _Report(self._table, task, self._owner, self._closing)
        report(Progress("starting", 0))
        result = asdict(work(report))
        report.flush()
        return result

    def _fail(self, task: Task, reason: Exception) -> None:
        if isinstance(reason, Cancelled):
            self._end(task, "cancelled", None, str(reason))
        elif isinstance(reason, TicnnError):
            log.error("The %s %d failed: %s", task.kind, task.id, reason)
            self._end(task, "failed", None, str(reason))
        else:
            log.error("The %s %d failed", task.kind, task.id, exc_info=reason)
            error = f"Unexpected {type(reason).__name__}; see the server's log."
            self._end(task, "failed", None, error)

    def _end(
        self, task: Task, status: str, result: dict[str, Any] | None, error: str | None
    ) -> None:
        self._unrecorded[task.id] = status, result, error
        self._settle()

    def _settle(self) -> None:
        """Record what has ended. On a full disk that has to wait for a later call."""
        with suppress(TicnnError):
            for task_id, outcome in list(self._unrecorded.items()):
                self._table.finish(task_id, *outcome, self._owner)
                self._unrecorded.pop(task_id, None)
            for owner in filter(self._presence.is_gone, self._table.owners() - {self._owner}):
                self._table.fail_all(owner, INTERRUPTED)


class _Report:
    """Writes a task's progress now and then, and raises when it should stop."""

    def __init__(self, table: TaskTable, task: Task, owner: str, closing: threading.Event) -> None:
        self._table, self._task, self._owner, self._closing = table, task, owner, closing
        self._first = 0
        self._latest: dict[str, Any] = {}
        self._written = self._stage_started = 0.0

    def __call__(self, progress: Progress) -> None:
        if self._closing.is_set():
            raise Interrupted(INTERRUPTED)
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
        return self._table.report(self._task.id, self._latest, self._owner)
