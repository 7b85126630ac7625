"""The arguments of a directory's unfinished tasks, by which a later server starts them again."""

from typing import Any

from indexer.store.backend import Backend
from indexer.store.preferences import Preferences
from indexer.store.tasks import OPEN

RESTARTS = 3  # after a crash, since the task may be its cause
INTERRUPTED = "The process that ran this stopped. Start it again; a job keeps its finished work."
_PREFERENCE = "task_plans"  # by each task's id, its arguments and its count of restarts

TaskArguments = dict[str, Any]  # as JSON, all that another process needs to run the task


class Plans:
    def __init__(self, database: Backend) -> None:
        self._database = database
        self._preferences = Preferences(database)

    def __bool__(self) -> bool:
        return bool(self._stored())

    def keep(self, task_id: int, plan: TaskArguments) -> None:
        with self._database.write():
            self._preferences.set(_PREFERENCE, self._stored() | {str(task_id): [plan, 0]})

    def reopen(self, owner: str) -> list[tuple[str, int, TaskArguments]]:
        """Queue the interrupted tasks again, and give each one's kind, id and arguments."""
        reopened = []
        kept = {}
        with self._database.write() as db:
            for task_id, (plan, restarts) in self._stored().items():
                query = (
                    f"SELECT kind, status, error FROM tasks WHERE id = ? AND ({OPEN} OR error = ?)"
                )
                row = db.execute(query, [int(task_id), INTERRUPTED]).fetchone()
                if row is None:
                    continue
                kind, status, error = row
                crashes = restarts + (status == "failed")
                if crashes > RESTARTS:
                    continue
                kept[task_id] = [plan, crashes]
                if error:
                    db.execute(
                        "UPDATE tasks SET status = 'queued', owner = ?, error = NULL, "
                        "finished_at = NULL WHERE id = ?",
                        [owner, int(task_id)],
                    )
                    reopened.append((kind, int(task_id), plan))
            self._preferences.set(_PREFERENCE, kept)
        return reopened

    def _stored(self) -> dict[str, list[Any]]:
        return dict(self._preferences.get(_PREFERENCE, {}))
