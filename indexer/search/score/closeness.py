"""What a model's plain descriptors say of a candidate. It suits any model."""

import numpy as np
from numpy.typing import NDArray

from model.descriptor import Descriptors

Values = NDArray[np.float64]

POOL = 40  # the nearest images that a candidate's closeness is measured against

# Cosines bunch differently in each model, so distances count in units of the pool's spread.
LEAST_SPREAD = 0.05
NEAREST = 0.03  # closer than this share of the spread is no further evidence
NEIGHBOUR_SOFTNESS = 0.045
NEIGHBOUR_WEIGHT = 0.8  # at 1, any two that are each other's nearest would become equal
COPY = 0.9995  # the cosine from which two descriptors count as one


def closeness(
    query: Descriptors, central: Descriptors | None, pool: Descriptors, candidates: Descriptors
) -> Values:
    """(N, 3): the log of how much nearer each candidate is than most of the query's nearest.

    The first column is for the descriptors as they are, the second for each averaged with its
    neighbours, and the third for the nearest of the query's `central` crops. A candidate's row
    does not depend on the other candidates.
    """
    in_pool = slice(1, 1 + len(pool))
    vectors = np.vstack([query, pool, candidates]).astype(np.float64)
    cosines = vectors @ vectors[0]
    blended = _with_neighbours(vectors, 1 + len(pool), _spread(cosines[in_pool]))
    cropped = cosines if central is None else np.maximum((vectors @ central.T).max(axis=1), cosines)
    columns = [
        _log_ratio(column[1 + len(pool) :], _spread(column[in_pool]))
        for column in (cosines, blended @ blended[0], cropped)
    ]
    # The spread of a few images says little, so a small collection gives weaker evidence.
    return np.asarray(np.column_stack(columns) * min(len(pool) / POOL, 1) ** 0.5)


def _spread(cosines: Values) -> float:
    return max(1 - float(np.median(cosines)), LEAST_SPREAD) if len(cosines) else LEAST_SPREAD


def _log_ratio(cosines: Values, spread: float) -> Values:
    distances = np.maximum(1 - cosines, 0) / spread
    return np.asarray(-np.log((distances + NEAREST) / (1 + NEAREST)).clip(max=1))


def _with_neighbours(vectors: Values, pool: int, spread: float) -> Values:
    """Add to each vector its nearest of the first `pool`, and others that are about as near.

    How many join follows from the distances, not from a size of group. Copies count as one.
    A neighbour that is no nearer than most candidates counts for nothing.
    """
    similarity = vectors @ vectors[:pool].T
    same = similarity > COPY
    nearest = np.where(same, -1, similarity).max(axis=1, keepdims=True)
    weights = np.exp(np.minimum(similarity - nearest, 0) / (NEIGHBOUR_SOFTNESS * spread))
    weights *= NEIGHBOUR_WEIGHT * np.maximum(1 - (1 - nearest) / spread, 0)
    sums = np.where(same, 0, weights) / same[:pool].sum(axis=1).clip(1) @ vectors[:pool] + vectors
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))
