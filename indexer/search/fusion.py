"""One score from three kinds of evidence: the cosine, the neighbours and the geometry."""

import numpy as np
from numpy.typing import NDArray

from indexer.search.types import Hit, Match
from model.descriptor import Descriptors

# Cosines bunch differently in each model, so these two are in units of the candidates' spread.
GEOMETRY_WEIGHT = 0.2
NEIGHBOUR_SOFTNESS = 0.045
LEAST_SPREAD = 0.05

CHANCE_INLIERS = 7
SAME_COLOUR, OTHER_COLOUR = 0.1, 0.25  # gaps at which a match counts fully, and not at all
COPY = 0.9995


def fuse(query: Descriptors, hits: list[Hit]) -> NDArray[np.float64]:
    cosines = np.array([hit.score for hit in hits])
    spread = max(1 - float(np.median(cosines)), LEAST_SPREAD)
    blended = _with_neighbours(np.stack([query, *(hit.descriptor for hit in hits)]), spread)
    geometry = np.array([_evidence(hit.match) if hit.match else 0.0 for hit in hits])
    fused: NDArray[np.float64] = (cosines + blended[1:] @ blended[0]) / 2
    fused += GEOMETRY_WEIGHT * spread * geometry
    return fused


def _with_neighbours(descriptors: Descriptors, spread: float) -> NDArray[np.float64]:
    """Add to each descriptor its nearest neighbour, and others as far as they are as near.

    How many join follows from the distances, not from a size of group. Copies count as one.
    """
    vectors = descriptors.astype(np.float64)
    similarity = vectors @ vectors.T
    same = similarity > COPY
    nearest = np.where(same, -1, similarity).max(axis=1, keepdims=True)
    weights = np.exp(np.minimum(similarity - nearest, 0) / (NEIGHBOUR_SOFTNESS * spread))
    sums = weights / same.sum(axis=1) @ vectors
    blended: NDArray[np.float64] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
    return blended


def _evidence(match: Match) -> float:
    """More points count for ever less. The same print in other colours counts against."""
    colour = np.clip((OTHER_COLOUR - match.colour_gap) / (OTHER_COLOUR - SAME_COLOUR), -0.25, 1)
    return float(np.log1p(max(match.inliers - CHANCE_INLIERS, 0) / 4) * colour)
