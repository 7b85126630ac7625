"""The records of batch jobs and evaluations."""

import json
import time
from dataclasses import replace
from typing import Any

from indexer.records import Task
from indexer.store.backend import Backend
from indexer.store.images import LAST_ID
from ticnn.types.errors import NotFound

_SELECT = """SELECT id, kind, status, request, progress, result, error, created_at, finished_at
    FROM tasks"""
OPEN = "status IN ('queued', 'running')"
_BY_OPENNESS = {None: "TRUE", True: OPEN, False: f"NOT {OPEN}"}
# Matches nothing once another replica has taken the task over.
_OWN = f"id = ? AND {OPEN} AND owner = coalesce(?, owner)"


class TaskTable:
    _ENDS_WITH_OWNER = OPEN  # the tasks that fail when their process is gone

    def __init__(self, database: Backend) -> None:
        self._database = database

    def add(self, kind: str, request: dict[str, Any], owner: str) -> Task:
        with self._database.write() as db:
            db.execute(
                "INSERT INTO tasks (kind, status, request, created_at, owner) "
                "VALUES (?, 'queued', ?, ?, ?)",
                [kind, json.dumps(request), time.time(), owner],
            )
            # Ids only grow, and writers take turns.
            (task_id,) = db.execute("SELECT max(id) FROM tasks").fetchone()
            return self.get(kind, task_id)

    def add_finished(self, kind: str, request: dict[str, Any], result: dict[str, Any]) -> None:
        with self._database.write():
            self.finish(self.add(kind, request, "").id, "done", result, None)

    def get(self, kind: str, task_id: int) -> Task:
        found = self._select("kind = ? AND id = ?", kind, task_id) if 0 < task_id <= LAST_ID else []
        if found:
            return found[0]
        raise NotFound(f"There is no {kind} {task_id}. List the {kind}s to see those there are.")

    def latest(
        self, kind: str, limit: int, offset: int = 0, *, is_open: bool | None = None
    ) -> list[Task]:
        """`is_open` keeps only the unfinished tasks, or only the others."""
        clause = f"kind = ? AND {_BY_OPENNESS[is_open]} ORDER BY id DESC LIMIT ? OFFSET ?"
        return self._select(clause, kind, limit, offset)

    def count(self, kind: str, *, is_open: bool | None = None) -> int:
        with self._database.read() as db:
            query = f"SELECT count(*) FROM tasks WHERE kind = ? AND {_BY_OPENNESS[is_open]}"
            return int(db.execute(query, [kind]).fetchone()[0])

    def owners(self) -> set[str]:
        """The processes that have unfinished tasks."""
        with self._database.read() as db:
            return {
                row[0]
                for row in db.execute(f"SELECT owner FROM tasks WHERE {self._ENDS_WITH_OWNER}")
            }

    def report(
        self, task_id: int, progress: dict[str, Any] | None, owner: str | None = None
    ) -> bool:
        """Mark a task as running. False if it should stop instead."""
        with self._database.write() as db:
            query = f"UPDATE tasks SET status = 'running', progress = ? WHERE {_OWN} AND cancel = 0"
            return bool(db.execute(query, [_json(progress), task_id, owner]).rowcount)

    def keep_partial_result(self, task_id: int, result: dict[str, Any], owner: str) -> None:
        """What a running task has done so far. It stays unless the task ends with another."""
        with self._database.write() as db:
            db.execute(f"UPDATE tasks SET result = ? WHERE {_OWN}", [_json(result), task_id, owner])

    def finish(
        self,
        task_id: int,
        status: str,
        result: dict[str, Any] | None,
        error: str | None,
        owner: str | None = None,
    ) -> None:
        error = error and error.encode(errors="backslashreplace").decode()  # it may quote a path
        with self._database.write() as db:
            db.execute(
                "UPDATE tasks SET status = ?, result = coalesce(?, result), error = ?, "
                f"finished_at = ? WHERE {_OWN}",
                [status, _json(result), error, time.time(), task_id, owner],
            )

    def cancel(self, task_id: int) -> None:
        with self._database.write() as db:
            db.execute("UPDATE tasks SET cancel = 1 WHERE id = ?", [task_id])
            db.execute(
                "UPDATE tasks SET status = 'cancelled', finished_at = ? "
                "WHERE id = ? AND status = 'queued'",
                [time.time(), task_id],
            )

    def forget(self, task_id: int) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM tasks WHERE id = ?", [task_id])

    def fail_all(self, owner: str, error: str) -> None:
        with self._database.write() as db:
            db.execute(
                "UPDATE tasks SET status = 'failed', error = ?, finished_at = ? "
                f"WHERE owner = ? AND {self._ENDS_WITH_OWNER}",
                [error, time.time(), owner],
            )

    def _select(self, clause: str, *values: Any) -> list[Task]:
        with self._database.read() as db:
            rows = [list(row) for row in db.execute(f"{_SELECT} WHERE {clause}", values)]
        for row in rows:
            # The request, the progress and the result.
            row[3:6] = [text and json.loads(text) for text in row[3:6]]
        return [_with_partial_result(Task(*row)) for row in rows]


def _with_partial_result(task: Task) -> Task:
    """Until a task is done, the column of its result holds the partial one."""
    if task.status == "done":
        return task
    return replace(task, result=None, partial_result=task.result)


def _json(value: dict[str, Any] | None) -> str | None:
    return None if value is None else json.dumps(value)
