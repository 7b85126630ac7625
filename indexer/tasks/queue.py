"""Running jobs and evaluations one after another, with their state in the store."""

import json
import logging
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import asdict, replace
from typing import TYPE_CHECKING, Any

from indexer.execution.threads import give_way
from indexer.records import Task
from indexer.store.tasks import TaskTable
from indexer.tasks.plans import INTERRUPTED as INTERRUPTED
from indexer.tasks.plans import Plans
from indexer.tasks.plans import TaskArguments as TaskArguments
from ticnn.types.errors import Busy, Cancelled, TicnnError
from ticnn.types.progress import Progress, Reporter

if TYPE_CHECKING:
    from indexer.store.store import Store

log = logging.getLogger(__name__)

JOB = "job"
EVALUATION = "evaluation"
REPORT_SECONDS = 0.4
# A long partial result is written less often, so that it costs at most this.
PARTIAL_BYTES_A_SECOND = 200_000

TaskFunction = Callable[[Reporter], Any]  # does the task, and returns a dataclass
TaskFactory = Callable[[str, TaskArguments], TaskFunction]  # from a task's kind and arguments


class Interrupted(Cancelled):
    """The process is stopping."""


def refuse_past(limit: float, waiting: int) -> None:
    if waiting >= limit:
        raise Busy(f"{waiting} jobs and evaluations are waiting. Try again later.")


def revived(revive: TaskFactory, kind: str, plan: TaskArguments) -> TaskFunction:
    """It is put together when it runs, so that a fault in that fails the task."""
    return lambda report: revive(kind, plan)(report)


class Tasks:
    """One process's queue.

    The process holds a lock while it has tasks. The lock is freed however the process ends, and
    other processes then mark those tasks as failed.
    """

    def __init__(self, store: "Store") -> None:
        self._database = store.database
        self._table = store.tasks
        self._plans = Plans(store.database)
        self._revive: TaskFactory | None = None
        self._owner = uuid.uuid4().hex
        self._presence = store.database.presence(self._owner)
        self._pool = ThreadPoolExecutor(1, "ticnn-task", initializer=give_way)
        self._closing = threading.Event()
        self._submitting = threading.Lock()
        self._waiting: set[int] = set()
        self._last: Future[None] | None = None
        # By id, the status, result and error of tasks whose end is not yet in the store.
        self._unrecorded: dict[int, tuple[str, dict[str, Any] | None, str | None]] = {}

    def take_over(self, revive: TaskFactory) -> None:
        """From now on, finish the tasks of replicas that are gone. SQLite has no replicas."""

    def attend(self, revive: TaskFactory) -> None:
        """For a named collection: keep its tasks' arguments, so that `resume` can finish them.

        Unlike `take_over`, this holds no thread and no connection while there is no task.
        """
        self._revive = revive

    def resume(self) -> None:
        """After `attend`: start the tasks again that were interrupted."""
        revive = self._revive
        if revive is None or self._database.is_read_only or not self._plans:
            return
        self._record_ended()
        with self._submitting:
            self._presence.hold()
            for kind, task_id, plan in self._plans.reopen(self._owner):
                log.info("Resuming the %s %d of %s", kind, task_id, self._database.name)
                self._enqueue(self._table.get(kind, task_id), revived(revive, kind, plan))

    @property
    def is_busy(self) -> bool:
        """Whether closing the queue would interrupt a task."""
        return self._last is not None and not self._last.done()

    def submit(
        self,
        kind: str,
        request: dict[str, Any],
        work: TaskFunction,
        limit: float = float("inf"),
        plan: TaskArguments | None = None,
    ) -> Task:
        """Queue work, unless `limit` tasks are waiting already. `plan` is for `take_over`."""
        with self._submitting:
            refuse_past(limit, len(self._waiting))
            self._presence.hold()
            with self._database.write():
                task = self._table.add(kind, request, self._owner)
                if self._revive and plan is not None:
                    self._plans.keep(task.id, plan)
            self._enqueue(task, work)
        return task

    def record(self, kind: str, request: dict[str, Any], result: Any) -> None:
        """Keep the result of work that ran outside the queue."""
        self._table.add_finished(kind, request, asdict(result))

    def get(self, kind: str, task_id: int) -> Task:
        self._record_ended()
        return self._table.get(kind, task_id)

    def latest(
        self, kind: str, limit: int = 50, offset: int = 0, *, is_open: bool | None = None
    ) -> list[Task]:
        """`is_open` keeps only the unfinished tasks, or only the others."""
        self._record_ended()
        return self._table.latest(kind, limit, offset, is_open=is_open)

    def count(self, kind: str, *, is_open: bool | None = None) -> int:
        return self._table.count(kind, is_open=is_open)

    def cancel(self, kind: str, task_id: int) -> Task:
        self._table.cancel(self.get(kind, task_id).id)
        self._waiting.discard(task_id)
        return self.get(kind, task_id)

    def forget(self, task_id: int) -> None:
        """Erase the record of one that has ended."""
        self._table.forget(task_id)

    def close(self) -> None:
        self._closing.set()
        self._pool.shutdown()
        self._presence.release()

    def _enqueue(self, task: Task, work: TaskFunction) -> None:
        self._waiting.add(task.id)
        self._last = self._pool.submit(self._run, task, work)

    def _run(self, task: Task, work: TaskFunction) -> None:
        self._waiting.discard(task.id)
        try:
            result = self._perform(task, work)
        except Exception as reason:
            self._fail(task, reason)
        else:
            self._end(task, "done", result, None)

    def _perform(self, task: Task, work: TaskFunction) -> dict[str, Any]:
        report = _ProgressWriter(self._table, task, self._owner, self._closing)
        report(Progress("starting", 0))
        try:
            result = asdict(work(report))
        except Exception:
            with suppress(TicnnError):  # the store may be the cause
                report.write_partial_result()
            raise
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
        self._record_ended()

    def _record_ended(self) -> None:
        """Record which tasks have ended or lost their process. A failed write is tried later."""
        with suppress(TicnnError):
            for task_id, ending in list(self._unrecorded.items()):
                self._table.finish(task_id, *ending, self._owner)
                self._unrecorded.pop(task_id, None)
            for owner in filter(self._presence.is_gone, self._table.owners() - {self._owner}):
                self._table.fail_all(owner, INTERRUPTED)


class _ProgressWriter:
    """Writes a task's progress now and then, and raises when it should stop."""

    def __init__(self, table: TaskTable, task: Task, owner: str, closing: threading.Event) -> None:
        self._table = table
        self._task = task
        self._owner = owner
        self._closing = closing
        self._done_at_stage_start = 0
        self._latest: dict[str, Any] = {}
        self._written = 0.0
        self._stage_started = 0.0
        self._partial_result: Any = None
        self._partial_result_due = 0.0

    def __call__(self, progress: Progress) -> None:
        self._partial_result = progress.partial_result or self._partial_result
        if self._closing.is_set():
            raise Interrupted(INTERRUPTED)
        now = time.monotonic()
        if progress.stage != self._latest.get("stage"):
            self._stage_started = now
            self._done_at_stage_start = progress.done
            self._written = 0.0  # a new stage is written at once
        rate = (progress.done - self._done_at_stage_start) / max(now - self._stage_started, 1e-9)
        left = (progress.total - progress.done) / rate if progress.total and rate else None
        figures = asdict(replace(progress, partial_result=None))
        del figures["partial_result"]
        self._latest = {**figures, "per_second": round(rate, 1), "seconds_left": left}
        if now - self._written >= REPORT_SECONDS:
            self._written = now
            if now >= self._partial_result_due:
                self.write_partial_result()
            if not self.flush():
                raise Cancelled("It was cancelled on request.")

    def write_partial_result(self) -> None:
        if self._partial_result is None:
            return
        result = asdict(self._partial_result)
        self._table.keep_partial_result(self._task.id, result, self._owner)
        pause = len(json.dumps(result)) / PARTIAL_BYTES_A_SECOND
        self._partial_result_due = time.monotonic() + pause

    def flush(self) -> bool:
        return self._table.report(self._task.id, self._latest, self._owner)
