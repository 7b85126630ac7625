"""One queue for all the replicas of a collection in PostgreSQL."""

import logging
import threading
from contextlib import suppress
from typing import Any

from indexer.backends.postgres.tasks import Plan, SharedTaskTable
from indexer.errors import Outage
from indexer.records import Task
from indexer.store.store import Store
from indexer.tasks.queue import Interrupted, Revive, Tasks, Work, refuse_past
from model.errors import TicnnError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5


class SharedTasks(Tasks):
    """A task with a plan runs on the replica that accepted it, when all earlier ones have ended.

    If that replica is gone, another starts the task again, and the first can no longer report
    or finish it. A task without a plan ends with its process, as it does on SQLite.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._table = self._queue = SharedTaskTable(store.database)
        self._transaction = store.transaction
        self._accepted: dict[int, Work] = {}
        self._wake = threading.Event()
        self._taker: threading.Thread | None = None

    def take_over(self, revive: Revive) -> None:
        self._taker = threading.Thread(target=self._take, args=[revive], name="ticnn-queue")
        self._taker.start()

    def submit(
        self,
        kind: str,
        request: dict[str, Any],
        work: Work,
        limit: float = float("inf"),
        plan: Plan | None = None,
    ) -> Task:
        if plan is None or self._taker is None:
            return super().submit(kind, request, work, limit)
        self._presence.hold()
        with self._transaction():
            refuse_past(limit, self._queue.waiting())
            task = self._queue.add(kind, request, self._owner)
            self._queue.share(task.id, plan)
            self._accepted[task.id] = work
        self._wake.set()
        return task

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        if self._taker is not None:
            self._taker.join()
        super().close()

    def _take(self, revive: Revive) -> None:
        while not self._closing.is_set():
            self._wake.clear()
            if claimed := self._claim():
                self._pool.submit(self._run_shared, *claimed, revive).result()
            else:
                self._wake.wait(POLL_SECONDS)

    def _claim(self) -> tuple[Task, Plan] | None:
        try:
            self._presence.hold()
            self._settle()
            if not self._unrecorded:  # else a task that has ended would run again
                return self._queue.claim(self._owner, self._presence.is_gone)
        except TicnnError:
            pass  # requests and the upkeep report an outage
        except Exception:  # this thread must outlive a passing fault
            log.exception("Looking for a task failed")
        return None

    def _run_shared(self, task: Task, plan: Plan, revive: Revive) -> None:
        work = self._accepted.pop(task.id, None)
        if work is None:
            log.info("Taking over the %s %d", task.kind, task.id)
        try:
            result = self._perform(task, work or (lambda report: revive(task.kind, plan)(report)))
        except Outage as reason:
            log.warning("The %s %d waits for the database: %s", task.kind, task.id, reason)
        except Interrupted:
            with suppress(TicnnError):
                self._queue.hand_back(task.id, self._owner)
        except Exception as reason:
            self._fail(task, reason)
        else:
            self._end(task, "done", result, None)
