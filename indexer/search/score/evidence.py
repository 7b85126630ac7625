"""What is known about each candidate of a rerank, as numbers for the fitted score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from indexer.search.verify import outlines
from indexer.search.verify.verification import RIGID, Verification
from model.descriptor import Descriptors

Values = NDArray[np.float64]

# Cosines bunch differently in each model, so distances count in units of the candidates' spread.
LEAST_SPREAD = 0.05
NEAREST = 0.03  # closer than this share of the spread is no further evidence
NEIGHBOUR_SOFTNESS = 0.045
NEIGHBOUR_WEIGHT = 0.8  # at 1, any two that are each other's nearest would become equal
COPY = 0.9995  # the cosine from which two descriptors count as one

SAME_PLACE = 0.5  # the overlap in the query from which two matches compete
OTHER_COLOURWAY = 0.12  # the gap in colour from which the same design is no copy


@dataclass(frozen=True)
class Evidence:
    """Those in `AGAINST` speak against a match, and all others for it."""

    # From the descriptors: the log of how much nearer it is than most candidates.
    closeness: float = 0.0
    shared_neighbours: float = 0.0  # the same, each descriptor averaged with its nearest
    central_closeness: float = 0.0  # the same, for the middle of the query

    # From the local features.
    inliers: float = 0.0  # as a logarithm
    support: float = 0.0  # as a logarithm: matches that agree roughly
    matched_share: float = 0.0
    coverage: float = 0.0

    # From the aligned pixels.
    agreement: float = 0.0
    worst_agreement: float = 0.0
    agreeing_area: float = 0.0  # as a logarithm
    colour_gap: float = 0.0
    print_gap: float = 0.0
    colour_lost: float = 0.0
    altered: float = 0.0  # it lies as a copy does, yet a part differs, as on a filled-in form

    # From other verified matches: of the same part of the query, or of a larger one.
    rival_agreement: float = 0.0  # how much better the best of them agrees
    rival_inliers: float = 0.0
    rival_colour: float = 0.0
    rival_copy: float = 0.0  # how much more like a copy the best of them is
    in_background: float = 0.0  # the log of how much larger the largest of them is


AGAINST = frozenset(
    {
        "colour_gap",
        "print_gap",
        "colour_lost",
        "altered",
        "rival_copy",
        "rival_agreement",
        "rival_inliers",
        "rival_colour",
        "in_background",
    }
)


def descriptor_evidence(
    query: Descriptors, central: Descriptors | None, candidates: Descriptors, pool: int
) -> Values:
    """(N, 3): the first fields of `Evidence`. The first `pool` candidates are the nearest."""
    cosines = (candidates @ query).astype(np.float64)
    spread = _spread(cosines[:pool])
    blended = _with_neighbours(np.vstack([query, candidates]), pool + 1, spread)
    closeness = _closeness(cosines, spread)
    blended_cosines = blended[1:] @ blended[0]
    shared = _closeness(blended_cosines, _spread(blended_cosines[:pool]))
    if central is None:
        return np.column_stack([closeness, shared, closeness])
    best = np.maximum((candidates @ central.T).max(axis=1), cosines)
    return np.column_stack([closeness, shared, _closeness(best, _spread(np.sort(best)[-pool:]))])


def gather(from_descriptors: Values, verifications: Sequence[Verification]) -> list[Evidence]:
    rivals = [other for other in verifications if other.match.verified]
    return [
        replace(Evidence(*values), **_own(verification), **_against(verification, rivals))
        for values, verification in zip(from_descriptors.tolist(), verifications, strict=True)
    ]


def _own(verification: Verification) -> dict[str, float]:
    appearance = verification.appearance
    return {
        "inliers": math.log1p(verification.match.inliers),
        "support": math.log1p(verification.support),
        "matched_share": math.sqrt(verification.matched_share),
        "coverage": verification.coverage,
        "agreement": max(appearance.agreement, 0),
        "worst_agreement": max(appearance.worst_agreement, 0),
        "agreeing_area": math.log1p(appearance.agreeing_area / 50),
        "colour_gap": math.sqrt(appearance.colour_gap),
        "print_gap": math.sqrt(appearance.print_gap),
        "colour_lost": appearance.colour_lost,
        "altered": verification.rigidity * verification.alteration,
    }


def _against(own: Verification, verified: Sequence[Verification]) -> dict[str, float]:
    if own.place is None:
        return {}
    largest = area = outlines.area(own.place) + 1
    agreement = own.appearance.agreement
    inliers = own.match.inliers
    copy = _likeness_to_a_copy(own)
    colour_gap = own.appearance.colour_gap
    for other in verified:
        if other is own or other.place is None:
            continue
        if outlines.overlap(own.place, other.place) < SAME_PLACE:
            largest = max(largest, outlines.area(other.place))
            continue
        if own.rigidity >= RIGID and other.rigidity < RIGID / 2:
            continue  # another view is no rival to a copy, though it may miss the copy's caption
        agreement = max(agreement, other.appearance.agreement)
        copy = max(copy, _likeness_to_a_copy(other))
        inliers = max(inliers, other.match.inliers)
        if other.appearance.colour_lost < 0.5:
            colour_gap = min(colour_gap, other.appearance.colour_gap)
    return {
        "rival_agreement": agreement - own.appearance.agreement,
        "rival_inliers": math.log(inliers / own.match.inliers),
        "rival_colour": math.sqrt(own.appearance.colour_gap) - math.sqrt(colour_gap),
        "rival_copy": copy - _likeness_to_a_copy(own),
        "in_background": min(math.log(largest / area), 3),
    }


def _likeness_to_a_copy(verification: Verification) -> float:
    if verification.appearance.colour_gap > OTHER_COLOURWAY:
        return 0.0
    return verification.rigidity * max(verification.appearance.agreement, 0) ** 2


def _spread(cosines: Values) -> float:
    return max(1 - float(np.median(cosines)), LEAST_SPREAD)


def _closeness(cosines: Values, spread: float) -> Values:
    distances = np.maximum(1 - cosines, 0) / spread
    return np.asarray(-np.log((distances + NEAREST) / (1 + NEAREST)).clip(max=1))


def _with_neighbours(descriptors: Descriptors, pool: int, spread: float) -> Values:
    """Add to each descriptor its nearest of the first `pool`, and others that are about as near.

    How many join follows from the distances, not from a size of group. Copies count as one.
    A neighbour that is no nearer than most candidates counts for nothing.
    """
    vectors = descriptors.astype(np.float64)
    similarity = vectors @ vectors[:pool].T
    same = similarity > COPY
    nearest = np.where(same, -1, similarity).max(axis=1, keepdims=True)
    weights = np.exp(np.minimum(similarity - nearest, 0) / (NEIGHBOUR_SOFTNESS * spread))
    weights *= NEIGHBOUR_WEIGHT * np.maximum(1 - (1 - nearest) / spread, 0)
    sums = np.where(same, 0, weights) / same[:pool].sum(axis=1).clip(1) @ vectors[:pool] + vectors
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))
