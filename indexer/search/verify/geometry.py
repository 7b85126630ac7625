"""Matching two pictures' local features, and the homography that explains the most matches."""

import math
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from model.compiled import compiled
from model.features.local import LocalFeatures
from model.features.nearest import nearest
from model.features.pyramid import Floats

Array = NDArray[Any]

LEAST_SIMILARITY = 0.5  # the cosine of two descriptors that may match
SURE_SIMILARITY = 0.75  # from here on, a match has its full weight
TENTATIVE = 180  # matches among which a consistent set is sought
SEEDS = 48  # the best of those, each of which proposes a transform

# How far a match may depart from the rotation and scale of another, as under a slanted view.
SLANT = 0.4
TURN = math.radians(35)
ZOOM = 1.7

TOLERANCE = 0.012  # of the square root of the candidate's area
EXACT = 0.003  # the same, for a copy
LEAST_SUPPORT = 3.0  # the weight of a consistent set that is more than chance
FEWEST = 5  # matches that give a transform
FOR_PERSPECTIVE = 14  # with fewer, an affine transform is the safer guess


@dataclass(frozen=True)
class Alignment:
    homography: Array  # (3, 3), from the query's pixels to the candidate's
    query_points: Floats  # (N, 2), the inliers
    points: Floats  # (N, 2), the same in the candidate
    support: float  # the weight of the matches that agree roughly, as in a scene with depth

    @property
    def inliers(self) -> int:
        return len(self.points)


@dataclass(frozen=True)
class _Matches:
    """Best first."""

    ours: Floats  # (N, 4), frames of the query
    theirs: Floats  # (N, 4)
    weights: Floats  # (N,)


def align(query: LocalFeatures, candidate: LocalFeatures) -> Alignment | None:
    if min(len(query), len(candidate)) < FEWEST:
        return None
    matches = _matches(query, candidate)
    if len(matches.weights) < FEWEST:
        return None
    consistent = _consistent(matches)
    support = float(matches.weights[consistent].sum())
    if support < LEAST_SUPPORT:
        return None
    tolerance = TOLERANCE * math.sqrt(math.prod(candidate.size))
    homography = _fit(matches, consistent, 2 * tolerance)
    if homography is None:
        return None
    # The first estimate finds matches that were too faint or too far from the seed.
    homography = _fit(matches, _inliers(matches, homography, 3 * tolerance), tolerance)
    if homography is None:
        return None
    inliers = _inliers(matches, homography, tolerance)
    inliers = inliers[_distinct(matches.theirs[inliers], tolerance / 2)]
    ours = matches.ours[inliers, :2]
    if len(inliers) < FEWEST or not _is_plausible(homography, ours):
        return None
    return Alignment(homography, ours, matches.theirs[inliers, :2], support)


def exact_matches(alignment: Alignment, size: tuple[int, int]) -> int:
    """The inliers that turning, scaling and shifting explain. A moved camera also adds slant."""
    _, kept = cv2.estimateAffinePartial2D(
        alignment.query_points,
        alignment.points,
        ransacReprojThreshold=EXACT * math.sqrt(math.prod(size)),
        maxIters=30,
        refineIters=0,
    )
    return int(kept.sum())


def project(homography: Array, points: Array) -> Floats:
    moved = cv2.perspectiveTransform(points.astype(np.float32).reshape(1, -1, 2), homography)
    return np.asarray(moved[0], np.float32)


def jacobian(homography: Array, points: Array) -> tuple[float, float, float, float]:
    """The 2 x 2 matrix, row by row, that a homography comes to in the middle of `points`."""
    x, y = (points.sum(axis=0) / len(points)).tolist()
    (a, b, c), (d, e, f), (g, h, i) = homography.tolist()
    depth = g * x + h * y + i or 1e-12
    u = (a * x + b * y + c) / depth
    v = (d * x + e * y + f) / depth
    return (a - u * g) / depth, (b - u * h) / depth, (d - v * g) / depth, (e - v * h) / depth


def _matches(query: LocalFeatures, candidate: LocalFeatures) -> _Matches:
    """Each query point's nearest. Several may share one, since an object can appear twice."""
    partners, best = nearest(query.quantised, candidate.quantised)
    rows = np.flatnonzero(best > LEAST_SIMILARITY)
    partners = partners[rows]
    weights = (best[rows] - LEAST_SIMILARITY) / (SURE_SIMILARITY - LEAST_SIMILARITY)
    weights = np.minimum(weights, 1)
    # A point that many match, such as a corner or a letter, says little about any of them.
    weights /= np.sqrt(np.maximum(np.bincount(partners, weights), 1)[partners])
    order = np.argsort(-weights * best[rows])
    return _Matches(query.frames[rows[order]], candidate.frames[partners[order]], weights[order])


def _consistent(matches: _Matches) -> NDArray[np.intp]:
    """The heaviest set that roughly follows one match's rotation, scale and shift."""
    ours = matches.ours[:TENTATIVE]
    theirs = matches.theirs[:TENTATIVE]
    turns = theirs[:, 3] - ours[:, 3]
    changes = np.array([np.cos(turns), np.sin(turns), theirs[:, 2] / ours[:, 2]])
    agree = np.empty((min(SEEDS, len(ours)), len(ours)), bool)
    _compare_with_seeds(ours.T.copy(), theirs.T.copy(), changes, agree)
    members = np.flatnonzero(agree[(agree @ matches.weights[:TENTATIVE]).argmax()])
    return np.asarray(members[_distinct(theirs[members], 1)])


@compiled
def _compare_with_seeds(
    ours: Floats, theirs: Floats, changes: Floats, agree: NDArray[np.bool_]
) -> None:
    """Fill `agree` (seeds, N). The frames are (4, N), and the first matches are the seeds.

    `changes` (3, N) has the cosine and the sine of each match's turn, and its zoom.
    """
    cos, sin, zoom = changes[0], changes[1], changes[2]
    for seed in range(agree.shape[0]):
        for at in range(agree.shape[1]):
            turns_alike = cos[seed] * cos[at] + sin[seed] * sin[at] > math.cos(TURN)
            zooms_alike = max(zoom[seed], zoom[at]) < ZOOM * min(zoom[seed], zoom[at])
            # The mean of the two matches' rotations and scalings must take one step to the other.
            a = (zoom[seed] * cos[seed] + zoom[at] * cos[at]) / 2
            b = (zoom[seed] * sin[seed] + zoom[at] * sin[at]) / 2
            our_x, our_y = ours[0, at] - ours[0, seed], ours[1, at] - ours[1, seed]
            x, y = theirs[0, at] - theirs[0, seed], theirs[1, at] - theirs[1, seed]
            error = (a * our_x - b * our_y - x) ** 2 + (b * our_x + a * our_y - y) ** 2
            allowed = SLANT * math.sqrt(x * x + y * y) + theirs[2, at]
            agree[seed, at] = turns_alike & zooms_alike & (error <= allowed * allowed)


def _fit(matches: _Matches, rows: NDArray[np.intp], tolerance: float) -> Array | None:
    if len(rows) < FEWEST:
        return None
    source = matches.ours[rows, :2]
    target = matches.theirs[rows, :2]
    if len(rows) >= FOR_PERSPECTIVE:
        homography, kept = cv2.findHomography(
            source, target, cv2.USAC_FAST, tolerance, maxIters=100, confidence=0.98
        )
        if homography is not None and _is_plausible(homography, source[kept.ravel() > 0]):
            return np.asarray(homography)
    affine, _ = cv2.estimateAffine2D(
        source, target, ransacReprojThreshold=tolerance, maxIters=60, refineIters=3
    )
    return None if affine is None else np.vstack([affine, [0, 0, 1]])


def _inliers(matches: _Matches, homography: Array, tolerance: float) -> NDArray[np.intp]:
    """Matches in the right place, whose own direction and size also fit the transform."""
    errors = project(homography, matches.ours[:, :2]) - matches.theirs[:, :2]
    rows = np.flatnonzero(
        np.hypot(errors[:, 0], errors[:, 1]) < tolerance + matches.theirs[:, 2] / 3
    )
    if not len(rows):
        return rows
    ours = matches.ours[rows]
    theirs = matches.theirs[rows]
    a, b, c, d = jacobian(homography, ours[:, :2])
    fits = np.cos(theirs[:, 3] - ours[:, 3] - math.atan2(c - b, a + d)) > math.cos(TURN)
    areas = (ours[:, 2] / theirs[:, 2]) ** 2 * abs(a * d - b * c)
    return np.asarray(rows[fits & (areas > ZOOM**-2) & (areas < ZOOM**2)])


def _distinct(frames: Floats, spacing: float) -> NDArray[np.intp]:
    """One row for each spot: a spot can carry several features, but is one piece of evidence."""
    spots = (frames[:, :2] / spacing).astype(np.int32, order="C").view(np.int64)
    return np.unique(spots, return_index=True)[1]


def _is_plausible(homography: Array, points: Array) -> bool:
    """A camera neither folds a surface over nor squashes it to a line."""
    depth = points @ homography[2, :2] + homography[2, 2]
    if not len(depth) or not depth.min() * depth.max() > 0:
        return False
    a, b, c, d = jacobian(homography, points)
    # The right side is exceeded when one direction is stretched 4.3 times as much as the other.
    return bool(a * a + b * b + c * c + d * d < 4.5 * (a * d - b * c))
