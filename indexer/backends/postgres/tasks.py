"""The queue of tasks that any replica can finish, because their arguments are stored."""

import json
from collections.abc import Callable

from indexer.records import Task
from indexer.store.tasks import OPEN, TaskTable
from indexer.tasks.plans import RESTARTS, TaskArguments

GIVEN_UP = (
    f"It was interrupted {RESTARTS + 1} times, and may itself be the cause. "
    "See the servers' logs, then start it again; a job keeps its finished work."
)
# The column `plan` holds a task's arguments.
_SHARED = f"{OPEN} AND plan IS NOT NULL"


class SharedTaskTable(TaskTable):
    _ENDS_WITH_OWNER = f"{OPEN} AND plan IS NULL"

    def share(self, task_id: int, plan: TaskArguments) -> None:
        with self._database.write() as db:
            db.execute("UPDATE tasks SET plan = ? WHERE id = ?", [json.dumps(plan), task_id])

    def waiting(self) -> int:
        with self._database.read() as db:
            query = "SELECT count(*) FROM tasks WHERE status = 'queued'"
            return int(db.execute(query).fetchone()[0])

    def any_open(self) -> bool:
        with self._database.read() as db:
            return db.execute(f"SELECT 1 FROM tasks WHERE {_SHARED} LIMIT 1").fetchone() is not None

    def claim(
        self, owner: str, is_gone: Callable[[str], bool]
    ) -> tuple[Task, TaskArguments] | None:
        """The oldest unfinished task, if it is this owner's or its own owner is gone."""
        if self._first(owner, is_gone) is None:  # the usual case, which need not wait for writers
            return None
        with self._database.write() as db:
            first = self._first(owner, is_gone)
            if first is None:
                return None
            task_id, kind, plan = first
            (restarts,) = db.execute(
                "UPDATE tasks SET owner = ?, restarts = restarts + (status = 'running')::int, "
                "status = 'running' WHERE id = ? RETURNING restarts",
                [owner, task_id],
            ).fetchone()
            if restarts > RESTARTS:
                self.finish(task_id, "failed", None, GIVEN_UP)
                return None
            return self.get(kind, task_id), json.loads(plan)

    def hand_back(self, task_id: int, owner: str) -> None:
        """For a replica that stops in good order, which does not count against the task."""
        with self._database.write() as db:
            query = f"UPDATE tasks SET status = 'queued' WHERE id = ? AND owner = ? AND {OPEN}"
            db.execute(query, [task_id, owner])

    def _first(self, owner: str, is_gone: Callable[[str], bool]) -> tuple[int, str, str] | None:
        with self._database.read() as db:
            query = f"SELECT owner, id, kind, plan FROM tasks WHERE {_SHARED} ORDER BY id LIMIT 1"
            row = db.execute(query).fetchone()
            return row[1:] if row and (row[0] == owner or is_gone(row[0])) else None
