"""What a server says of its work in the background, and of a key."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from ticnn.types.evaluation import Evaluation
from ticnn.types.images import IF_GIVEN
from ticnn.types.job_result import JobResult
from ticnn.types.keyed import Keyed
from ticnn.types.progress import Progress

KeyKind = Literal["none", "search", "read", "write"]


@dataclass(frozen=True, kw_only=True)
class TaskProgress(Progress, Keyed):
    """The progress of a job or an evaluation on a server."""

    per_second: float
    seconds_left: float | None
    partial_result: Any = field(default=None, repr=False, metadata={"exclude": True})


@dataclass(frozen=True)
class TaskState(Keyed):
    """A job or an evaluation on a server."""

    id: int
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    request: dict[str, Any]
    progress: TaskProgress | None
    error: str | None
    created_at: datetime
    finished_at: datetime | None
    result: Any


@dataclass(frozen=True)
class ProblemCounts(Keyed):
    """The whole lengths of the lists of these names in a job's result."""

    failed: int = 0
    warnings: int = 0
    unmatched_rows: int = 0


@dataclass(frozen=True)
class JobState(TaskState):
    """A job on a server."""

    result: JobResult | None
    partial_result: JobResult | None = None
    """What a job that is running, cancelled or failed has done."""
    problem_counts: ProblemCounts = ProblemCounts()


@dataclass(frozen=True)
class EvaluationState(TaskState):
    """An evaluation on a server."""

    result: Evaluation | None


@dataclass(frozen=True)
class Permissions(Keyed):
    """What a key may do on a server."""

    key: KeyKind
    """Its kind, or `none` if the server has no keys."""
    can_write: bool
    roots: list[str]
    """What jobs may read. Empty for a read-only key."""
    collections: list[str] | None = field(default=None, metadata=IF_GIVEN)
    """Those that the key covers, unless it covers all."""
