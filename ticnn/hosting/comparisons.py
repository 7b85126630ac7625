"""Grouping and matching in a server's background."""

from collections.abc import Callable

from pydantic import TypeAdapter

from indexer.records import Task
from ticnn.collection import Collection
from ticnn.hosting.history import History
from ticnn.types.groups import Examined
from ticnn.types.progress import Reporter
from ticnn.types.serving import TaskState

GROUPING = "grouping"
MATCHING = "matching"

_STATE = TypeAdapter(TaskState)


class ComparisonJobs(History[TaskState]):
    """Those of one kind. `subject` tells matchings apart, and gives no collection's name away."""

    def __init__(self, collection: Collection, kind: str) -> None:
        super().__init__(collection._engine.tasks, kind, _state)

    def start(self, work: Callable[[Reporter], int], limit: int, subject: str = "") -> TaskState:
        """If such a job is open already, that one is given."""
        job = self.open(subject)
        if job is not None:
            return self.get(job)
        request = {"subject": subject}
        task = self._tasks.submit(self._kind, request, lambda report: Examined(work(report)), limit)
        return _state(task)

    def open(self, subject: str = "") -> int | None:
        """The id of the job that is queued or running."""
        tasks = self._tasks.latest(self._kind, is_open=True)
        return next((task.id for task in tasks if task.request["subject"] == subject), None)


def _state(task: Task, brief: bool = False) -> TaskState:
    return _STATE.validate_python(vars(task))
