"""What a minimum confidence or score does to the answers for photos from outside."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from indexer.search.types import Hit
from ticnn.types.evaluation import Threshold

CONFIDENCES = (0.0, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.99)
# What a cosine means differs from model to model, so its rows are these quantiles of the
# queries' best scores.
SCORE_QUANTILES = np.arange(10) / 10


@dataclass(frozen=True)
class Answers:
    """One query's results, best first."""

    values: list[float]  # each result's confidence, or without rerank its cosine
    correct: list[bool]
    absent: bool  # the query's object is not in the collection

    @classmethod
    def of(cls, hits: Sequence[Hit], positives: frozenset[int], *, rerank: bool) -> "Answers":
        values = [(hit.confidence or 0.0) if rerank else hit.score for hit in hits]
        return cls(values, [hit.image.id in positives for hit in hits], absent=not positives)

    def first_correct_at(self, threshold: float) -> bool | None:
        """Whether the first result that reaches the threshold is right. None if none does."""
        pairs = zip(self.values, self.correct, strict=True)
        return next((correct for value, correct in pairs if value >= threshold), None)


def threshold_fields(queries: Sequence[Answers], *, rerank: bool) -> dict[str, Any]:
    """The fields of `Evaluation` that follow from the answers to photos from outside."""
    table = threshold_table(queries, rerank=rerank) if queries else []
    return {
        "absent_queries": sum(query.absent for query in queries),
        "thresholds": table,
        "suggested_threshold": suggested_threshold(queries, [row.value for row in table]),
    }


def suggested_threshold(queries: Sequence[Answers], values: Sequence[float]) -> float | None:
    """The one with the fewest mistakes: wrong first results that pass, and right ones that do not.

    Among equals it is the nearest to a half, which is where a confidence has even odds.
    """
    firsts = [(query.values[0], query.correct[0]) for query in queries if query.values]

    def cost(threshold: float) -> tuple[int, float]:
        mistakes = sum((value >= threshold) != correct for value, correct in firsts)
        return mistakes, abs(threshold - 0.5)

    return min(values, key=cost, default=None)


def threshold_table(queries: Sequence[Answers], *, rerank: bool) -> list[Threshold]:
    if rerank:
        return [_row(queries, "confidence", value) for value in CONFIDENCES]
    return [_row(queries, "score", value) for value in _score_thresholds(queries)]


def _score_thresholds(queries: Sequence[Answers]) -> list[float]:
    best = [query.values[0] for query in queries if query.values]
    if not best:
        return []
    quantiles = np.quantile(best, SCORE_QUANTILES, method="nearest")
    # Rounded down, so that the query whose score it is still passes.
    return sorted(set((np.floor(quantiles * 1000) / 1000).tolist()))


def _row(queries: Sequence[Answers], measure: str, value: float) -> Threshold:
    present = [query.first_correct_at(value) for query in queries if not query.absent]
    absent = [query.first_correct_at(value) for query in queries if query.absent]
    return Threshold(
        measure,
        value,
        answered=_share([answer is not None for answer in present]) or 0.0,
        correct=_share([answer for answer in present if answer is not None]),
        absent_answered=_share([answer is not None for answer in absent]),
    )


def _share(flags: Sequence[bool]) -> float | None:
    return round(fmean(flags), 4) if flags else None
