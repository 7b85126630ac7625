"""An evaluation's result, summed up from its queries' rankings."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from indexer.evaluation import metrics
from indexer.records import ModelInfo
from indexer.search.types import Hit
from ticnn.types.errors import Problem

WORST = 20  # queries that a result shows
LISTED = 100  # images that it names as set aside


@dataclass(frozen=True)
class Ranked:
    id: int
    name: str
    score: float
    correct: bool
    confidence: float | None = None  # with rerank
    is_copy: bool = False  # whether it is right as a near-copy of the original that was edited


@dataclass(frozen=True)
class QueryResult:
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
class EditScore:
    kind: str
    strength: str
    queries: int
    recall_at_1: float


@dataclass(frozen=True)
class Threshold:
    """What happens if a query is answered only when a result reaches `value`."""

    measure: str  # "confidence" with rerank, and "score", the cosine, without
    value: float  # to pass as min_confidence or min_score
    answered: float  # the share of the queries whose object is in the collection
    correct: float | None  # the share of those answers that is right; None without any
    absent_answered: float | None  # the share of the absent queries; None without any


@dataclass(frozen=True)
class SetupScore:
    """One of the Revisited protocol's three: easy, medium or hard."""

    name: str
    queries: int  # that have a right answer in it
    map: float
    precision_at_1: float
    precision_at_5: float
    precision_at_10: float


@dataclass(frozen=True)
class Evaluation:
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
    model: ModelInfo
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


def ranked(
    hits: Sequence[Hit], relevant: Sequence[bool], copies: Container[int] = ()
) -> list[Ranked]:
    return [
        Ranked(
            id=hit.image.id,
            name=hit.image.name,
            score=round(hit.score, 4),
            correct=correct,
            confidence=None if hit.confidence is None else round(hit.confidence, 4),
            is_copy=hit.image.id in copies,
        )
        for hit, correct in zip(hits[:6], relevant, strict=False)
    ]


def scores(outcomes: Sequence[QueryResult], *, with_ns: bool) -> dict[str, Any]:
    """The fields of `Evaluation` that follow from the outcomes."""
    groups = [outcome.group for outcome in outcomes]
    ns = [outcome.ns_score for outcome in outcomes]
    precisions = [outcome.average_precision for outcome in outcomes]
    counts = Counter(ns)
    ns_fields = {
        "ns_score": _mean(ns),
        "ns_score_without_distractors": _mean([o.ns_score_without_distractors for o in outcomes]),
        "ns_score_interval": metrics.interval(ns, groups),
        "ns_histogram": {str(score): counts[score] for score in range(5)},
    }
    flawed = [outcome for outcome in outcomes if outcome.average_precision < 1]
    flawed.sort(key=lambda outcome: (outcome.ns_score * with_ns, outcome.average_precision))
    return {
        **(ns_fields if with_ns else dict.fromkeys(ns_fields)),
        **{f"recall_at_{depth}": _recall(outcomes, depth) for depth in (1, 5, 10)},
        "map": _mean(precisions),
        "map_interval": metrics.interval(precisions, groups),
        "queries": len(outcomes),
        "groups": len(set(groups)),
        "worst_queries": flawed[:WORST],
        "edits": _by_edit(outcomes),
    }


def _by_edit(outcomes: Sequence[QueryResult]) -> list[EditScore]:
    by_edit = defaultdict(list)
    for outcome in outcomes:
        if outcome.edit:
            kind, _, strength = outcome.edit.partition(", ")
            by_edit[kind, strength].append(outcome)
    return [EditScore(*edit, len(own), _recall(own, 1)) for edit, own in by_edit.items()]


def _recall(outcomes: Sequence[QueryResult], depth: int) -> float:
    return _mean([0 < (outcome.first_correct or 0) <= depth for outcome in outcomes])


def _mean(values: Sequence[float]) -> float:
    return round(fmean(values), 4)
