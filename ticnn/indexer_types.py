"""The results whose classes rest on declarations in the indexer."""

from dataclasses import dataclass

from indexer.evaluation.result import Evaluation
from indexer.maintenance import description
from indexer.maintenance.check import CheckResult
from indexer.maintenance.description import ModelState, SourceInfo
from indexer.maintenance.descriptor_files import ImportResult
from indexer.store.lookups import FieldSummary
from ticnn.types.keyed import Keyed
from ticnn.types.serving import TaskState

__all__ = [
    "CheckResult",
    "Description",
    "Evaluation",
    "EvaluationState",
    "FieldSummary",
    "ImportResult",
    "ModelState",
    "SourceInfo",
]


@dataclass(frozen=True, kw_only=True)
class Description(description.Description, Keyed):
    """A collection's facts."""

    rerank_by_default: bool


@dataclass(frozen=True)
class EvaluationState(TaskState):
    """An evaluation on a server."""

    result: Evaluation | None
