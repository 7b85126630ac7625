"""Retrieval metrics. `relevant` says, best first, which results show the query's object."""

from collections.abc import Sequence

import numpy as np

MAP_DEPTH = 100


def ns_score(relevant: Sequence[bool]) -> int:
    """Right results among the top four, the query itself included."""
    return sum(relevant[:4])


def average_precision(
    relevant: Sequence[bool], positives: int, *, trapezoid: bool = False
) -> float:
    """Over the top 100, for a ranking that leaves the query out.

    The Holidays protocol takes the area under the precision-recall curve by trapezoids,
    which averages the precision just before and at each right result.
    """
    ranks = np.flatnonzero(relevant[:MAP_DEPTH]).tolist()
    return precision_area(ranks, trapezoid=trapezoid) / min(positives, MAP_DEPTH)


def precision_area(ranks: Sequence[int], *, trapezoid: bool) -> float:
    """The sum of the precisions at the right results, whose ranks ascend from 0."""
    area = 0.0
    for found, rank in enumerate(ranks):
        precision = (found + 1) / (rank + 1)
        before = found / rank if rank else 1.0
        area += (before + precision) / 2 if trapezoid else precision
    return area


def precision_at(ranks: Sequence[int], depth: int) -> float:
    """As in the Revisited protocol, where the depth ends early at the last right result."""
    depth = min(depth, max(ranks) + 1)
    return sum(rank < depth for rank in ranks) / depth


def interval(values: Sequence[float], groups: Sequence[str]) -> tuple[float, float]:
    """A 95% bootstrap interval of the mean. Whole groups are drawn: their queries fail together."""
    numbers = np.unique(groups, return_inverse=True)[1]
    sums = np.bincount(numbers, weights=values)
    sizes = np.bincount(numbers)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sums), size=len(sums)) for _ in range(2000))
    low, high = np.quantile(
        [sums[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975]
    )
    return round(float(low), 4), round(float(high), 4)
