"""Joining what each model of a collection says of a rerank's candidates."""

from collections.abc import Sequence

import numpy as np

from indexer.search.score.evidence import Values, descriptor_evidence
from indexer.search.types import Ranking

# The search's own model counts twice: the score was fitted to it, and only it sees central crops.
LEADING_WEIGHT = 2.0


def averaged(leading: Values, rankings: Sequence[Ranking], ids: list[int]) -> Values:
    """The mean of the models' `descriptor_evidence` for `ids`, of which `leading` is the first.

    It is in units of each model's own spread, so it can be averaged. One that lacks an
    image says nothing of it.
    """
    total = LEADING_WEIGHT * leading
    weights = np.full(len(ids), LEADING_WEIGHT)
    for ranking in rankings:
        descriptors = ranking.descriptors([*ranking.nearest, *ids])
        pool = [image_id for image_id in ranking.nearest if image_id in descriptors]
        if len(pool) < 2:  # which give no spread
            continue
        order = list(dict.fromkeys([*pool, *descriptors]))
        candidates = np.stack([descriptors[image_id] for image_id in order])
        evidence = descriptor_evidence(ranking.query, None, candidates, len(pool))
        by_id = dict(zip(order, evidence, strict=True))
        for row, image_id in enumerate(ids):
            if image_id in by_id:
                total[row] += by_id[image_id]
                weights[row] += 1
    mean: Values = total / weights[:, None]
    return mean
