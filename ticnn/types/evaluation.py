"""The result of an evaluation."""

from dataclasses import dataclass, field
from typing import Any

from ticnn.types.description import ModelFacts
from ticnn.types.errors import Problem
from ticnn.types.keyed import Keyed


@dataclass(frozen=True)
class Ranked(Keyed):
    id: int
    name: str
    score: float
    correct: bool
    confidence: float | None = None  # with rerank
    is_copy: bool = False  # whether it is right as a near-copy of the original that was edited


@dataclass(frozen=True)
class QueryResult(Keyed):
    """How one query fared."""

    id: int | None  # None for a photo from outside the collection
    name: str
    group: str
    edit: str | None
    ns_score: int
    ns_score_without_distractors: int
    average_precision: float
    first_correct: int | None  # its rank from 1, the query itself left out
    results: list[Ranked]
    # A JPEG in base64 of what was searched for, unless that is the stored image `id` as it is.
    thumbnail: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class EditScore(Keyed):
    kind: str
    strength: str
    queries: int
    recall_at_1: float


@dataclass(frozen=True)
class Threshold(Keyed):
    """What happens if a query is answered only when a result reaches `value`."""

    measure: str  # "confidence" with rerank, and "score", the cosine, without
    value: float  # to pass as min_confidence or min_score
    answered: float  # the share of the queries whose object is in the collection
    correct: float | None  # the share of those answers that is right; None without any
    absent_answered: float | None  # the share of the absent queries; None without any


@dataclass(frozen=True)
class SetupScore(Keyed):
    """One of the Revisited protocol's three: easy, medium or hard."""

    name: str
    queries: int  # that have a right answer in it
    map: float
    precision_at_1: float
    precision_at_5: float
    precision_at_10: float


@dataclass(frozen=True)
class Evaluation(Keyed):
    """How well a search found the right images."""

    protocol: str
    # The NS-score counts the query itself, so it is None when the queries come from outside.
    ns_score: float | None
    ns_score_without_distractors: float | None
    ns_score_interval: tuple[float, float] | None
    ns_histogram: dict[str, int] | None
    map: float
    map_interval: tuple[float, float]
    recall_at_1: float
    recall_at_5: float
    recall_at_10: float
    queries: int  # those whose object is in the collection, to which the scores above belong
    groups: int
    distractors: int
    worst_queries: list[QueryResult]
    model: ModelFacts
    search: dict[str, Any]
    seconds: float
    set_aside_count: int = 0
    set_aside: list[Problem] = field(default_factory=list)  # the first hundred
    unmatched_rows: list[Problem] = field(default_factory=list)
    edits: list[EditScore] = field(default_factory=list)
    absent_queries: int = 0  # outside photos of something that the collection does not hold
    thresholds: list[Threshold] = field(default_factory=list)  # for outside photos, ascending
    setups: list[SetupScore] = field(default_factory=list)  # for a graded ground truth
    warnings: list[str] = field(default_factory=list)
    suggested_threshold: float | None = None  # of `thresholds`, the one with the fewest mistakes
