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
OTHER_PHOTO, SAME_PHOTO = 0.3, 0.6  # exact shares: a shared watermark's, and a copy's
SAME_COLOUR, OTHER_COLOUR = 0.1, 0.25  # gaps at which a match counts fully, and not at all
NOTICEABLE = 0.05  # a difference between two gaps
COPY = 0.9995


def fuse(query: Descriptors, hits: list[Hit]) -> NDArray[np.float64]:
    cosines = np.array([hit.score for hit in hits])
    spread = max(1 - float(np.median(cosines)), LEAST_SPREAD)
    blended = _with_neighbours(np.stack([query, *(hit.descriptor for hit in hits)]), spread)
    matches = [hit.match or Match(verified=False, inliers=0) for hit in hits]
    return _with_geometry((cosines + blended[1:] @ blended[0]) / 2, matches, spread)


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


def _with_geometry(
    scores: NDArray[np.float64], matches: list[Match], spread: float
) -> NDArray[np.float64]:
    """More points count for ever less, and a print in other colours counts against.

    Other colours *around* the print may be another product's, or only another background. So
    such a match gives up no more than it takes to stay behind those that are truer in colour.
    """
    inliers, around, on = np.array([(m.inliers, m.colour_gap, m.print_gap) for m in matches]).T
    gains = GEOMETRY_WEIGHT * spread * np.log1p(np.maximum(inliers - CHANCE_INLIERS, 0) / 4)
    # A crop can look more like another photo of its object than like the one it was cut from.
    # So a copy makes up what it lacks of the best score possible, but for enough to break ties.
    copied = np.interp([m.exact_share for m in matches], [OTHER_PHOTO, SAME_PHOTO], [0, 0.95])
    lacking = copied * (1 + gains.max() - scores - gains)
    trust = _trust(np.stack([around, np.minimum(on, around)]))
    fused, most = scores + gains * trust + lacking * trust.clip(0)
    same_print = np.array([match.verified for match in matches]) & (on < OTHER_COLOUR)
    for i in np.argsort(around):
        truer = same_print & (around < around[i] - NOTICEABLE)
        fused[i] = np.clip(fused[truer].min(initial=np.inf) - 1e-4, fused[i], most[i])
    return np.asarray(fused)


def _trust(gaps: NDArray[np.float64]) -> NDArray[np.float64]:
    return ((OTHER_COLOUR - gaps) / (OTHER_COLOUR - SAME_COLOUR)).clip(-0.25, 1)
