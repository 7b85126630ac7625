"""Reading and cancelling a collection's jobs and evaluations."""

from collections.abc import Callable
from dataclasses import fields
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from indexer.records import Task
from indexer.tasks.queue import Tasks
from ticnn.types.serving import EvaluationState, JobState, ProblemCounts, TaskState

State = TypeVar("State", bound=TaskState)

_JOB = TypeAdapter(JobState)
_EVALUATION = TypeAdapter(EvaluationState)


class History(Generic[State]):
    """The tasks of one kind. `brief` empties the long lists in a result."""

    def __init__(self, tasks: Tasks, kind: str, state_of: Callable[[Task, bool], State]) -> None:
        self._tasks = tasks
        self._kind = kind
        self._state_of = state_of

    def get(self, task_id: int, *, brief: bool = False) -> State:
        return self._state_of(self._tasks.get(self._kind, task_id), brief)

    def latest(
        self, limit: int, offset: int, is_open: bool | None, brief: bool
    ) -> tuple[list[State], int]:
        """One page, newest first, and the number on all pages."""
        tasks = self._tasks.latest(self._kind, limit, offset, is_open=is_open)
        total = self._tasks.count(self._kind, is_open=is_open)
        return [self._state_of(task, brief) for task in tasks], total

    def cancel(self, task_id: int) -> State:
        return self._state_of(self._tasks.cancel(self._kind, task_id), False)


def job_state(task: Task, brief: bool = False) -> JobState:
    result: dict[str, Any] = task.result or task.partial_result or {}
    counts = {each.name: len(result.get(each.name, ())) for each in fields(ProblemCounts)}
    if task.status != "done" and task.progress:  # which may be ahead of the partial result
        reported = task.progress.get("failed_count", len(task.progress["failed"]))
        counts["failed"] = max(counts["failed"], reported)
    if brief:
        result = {name: [] if isinstance(value, list) else value for name, value in result.items()}
    field = "result" if task.status == "done" else "partial_result"
    return _JOB.validate_python(vars(task) | {field: result or None, "problem_counts": counts})


def evaluation_state(task: Task, brief: bool = False) -> EvaluationState:
    result = task.result | {"worst_queries": []} if brief and task.result else task.result
    return _EVALUATION.validate_python(vars(task) | {"result": result})
