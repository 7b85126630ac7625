"""An evaluation's result, summed up from its queries' rankings."""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from statistics import fmean
from typing import Any

from indexer.evaluation import metrics
from indexer.search.types import Hit
from ticnn.types.evaluation import EditScore, QueryResult, Ranked

WORST = 20  # queries that a result shows
LISTED = 100  # images that it names as set aside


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
