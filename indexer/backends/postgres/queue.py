"""One queue for all the replicas of a collection in PostgreSQL."""

import logging
import threading
import uuid
from contextlib import suppress
from typing import Any

from indexer.backends.postgres.tasks import SharedTaskTable
from indexer.records import Task
from indexer.store.store import Store
from indexer.tasks.queue import (
    Interrupted,
    TaskArguments,
    TaskFactory,
    TaskFunction,
    Tasks,
    refuse_past,
    revived,
)
from ticnn.types.errors import Outage, TicnnError

log = logging.getLogger(__name__)

POLL_SECONDS = 0.5


class SharedTasks(Tasks):
    """A task runs on the replica that accepted it, when all earlier ones have ended.

    If that replica is gone, another starts the task again from its stored arguments, `plan`, and
    the first can no longer report or finish it. A task without them ends with its process.
    """

    def __init__(self, store: Store) -> None:
        super().__init__(store)
        self._queue = SharedTaskTable(store.database)
        self._table = self._queue
        self._accepted: dict[int, TaskFunction] = {}
        self._wake = threading.Event()
        self._poller: threading.Thread | None = None
        self._always_polls = False

    def take_over(self, revive: TaskFactory) -> None:
        self._always_polls = True
        self.attend(revive)
        self._start_polling(revive)

    def resume(self) -> None:
        with self._submitting:
            if self._revive and self._queue.any_open():
                self._start_polling(self._revive)

    @property
    def is_busy(self) -> bool:
        return self._poller is not None or super().is_busy

    def submit(
        self,
        kind: str,
        request: dict[str, Any],
        work: TaskFunction,
        limit: float = float("inf"),
        plan: TaskArguments | None = None,
    ) -> Task:
        if plan is None or self._revive is None:
            return super().submit(kind, request, work, limit)
        with self._submitting:
            self._presence.hold()
            with self._database.write():
                refuse_past(limit, self._queue.waiting())
                task = self._queue.add(kind, request, self._owner)
                self._queue.share(task.id, plan)
                self._accepted[task.id] = work
            self._start_polling(self._revive)
        self._wake.set()
        return task

    def close(self) -> None:
        self._closing.set()
        self._wake.set()
        poller = self._poller
        if poller is not None:
            poller.join()
        super().close()

    def _start_polling(self, revive: TaskFactory) -> None:
        if self._poller is None:
            self._poller = threading.Thread(target=self._poll, args=[revive], name="ticnn-queue")
            self._poller.start()

    def _stop_polling(self) -> bool:
        """Give up the thread and the presence's connection, unless there is a task."""
        with self._submitting, suppress(TicnnError):
            if not (self._unrecorded or super().is_busy or self._queue.any_open()):
                self._presence.release()
                self._owner = uuid.uuid4().hex
                self._presence = self._database.presence(self._owner)
                self._poller = None
                return True
        return False

    def _poll(self, revive: TaskFactory) -> None:
        while not self._closing.is_set():
            self._wake.clear()
            claimed = self._claim()
            if claimed:
                self._pool.submit(self._run_shared, *claimed, revive).result()
            elif self._always_polls or not self._stop_polling():
                self._wake.wait(POLL_SECONDS)
            else:
                return

    def _claim(self) -> tuple[Task, TaskArguments] | None:
        try:
            self._presence.hold()
            self._record_ended()
            if not self._unrecorded:  # else a task that has ended would run again
                return self._queue.claim(self._owner, self._presence.is_gone)
        except TicnnError:
            pass  # requests and the background maintenance already report an outage
        except Exception:  # this thread must outlive a passing fault
            log.exception("Looking for a task failed")
        return None

    def _run_shared(self, task: Task, plan: TaskArguments, revive: TaskFactory) -> None:
        work = self._accepted.pop(task.id, None)
        if work is None:
            log.info("Taking over the %s %d", task.kind, task.id)
        try:
            result = self._perform(task, work or revived(revive, task.kind, plan))
        except Outage as reason:
            log.warning("The %s %d waits for the database: %s", task.kind, task.id, reason)
        except Interrupted:
            with suppress(TicnnError):
                self._queue.hand_back(task.id, self._owner)
        except Exception as reason:
            self._fail(task, reason)
        else:
            self._end(task, "done", result, None)
