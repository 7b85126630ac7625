"""Whether two pictures show the same surface: matched features that one homography explains."""

import math
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from indexer.legacy.sift_features import COLOUR_SIDE, Features
from indexer.search.types import Match, Outline

RATIO = 0.85  # Lowe's test: the nearest feature must be this much nearer than the second
TOLERANCE = 0.012  # of the square root of the picture's area
EXACT = 0.002  # the same, for a copy: under one of the detector's pixels
TURN_TOLERANCE = math.radians(35)
MIN_INLIERS = 12
# Log ratios of colour that the light can explain: all over, and in one spot.
WHITE_BALANCE = 0.15
SHADOW = 0.35
NO_MATCH = Match(verified=False, inliers=0)

Array = NDArray[Any]


def verify(query: Features, candidate: Features) -> Match:
    ours, theirs = _pairs(query, candidate)
    if len(ours) < 6:
        return NO_MATCH
    source, target = query.points[ours], candidate.points[theirs]
    side = math.sqrt(math.prod(candidate.size))
    homography, mask = cv2.findHomography(
        source, target, cv2.USAC_MAGSAC, TOLERANCE * side, maxIters=500, confidence=0.995
    )
    if homography is None:
        return NO_MATCH
    source, target = source[mask.ravel() > 0], target[mask.ravel() > 0]
    # One spot can carry several features; it is one piece of evidence.
    inliers = min(len(np.unique(points.view(np.int64))) for points in (source, target))
    if inliers < 6 or not _is_plausible(homography, source):
        return NO_MATCH
    if inliers < MIN_INLIERS:
        return Match(verified=False, inliers=inliers)
    region = _shared_region(homography, query, candidate, target)
    in_query = _project(np.linalg.inv(homography), region)
    # The picture that the shared region fills more shows it in finer detail, by this much in area.
    finer = _fill(in_query, query) / _fill(region, candidate)
    expected = max(
        len(source),
        _count_within(in_query, query.points) / max(1, finer),
        _count_within(region, candidate.points) * min(1, finer),
    )
    exact = _count_exact(source, target, EXACT * side) / expected
    if query.is_mirrored:
        in_query[:, 0] = query.size[0] - in_query[:, 0]
    gaps = _colour_gaps(homography, _coarser(query, finer), _coarser(candidate, 1 / finer), source)
    return Match(True, inliers, _outline(region), _outline(in_query), *gaps, exact)


def _pairs(query: Features, candidate: Features) -> tuple[Array, Array]:
    """Distinctive one-to-one matches that agree on how far the picture is turned."""
    if min(len(query.points), len(candidate.points)) < 2:
        return np.empty(0, int), np.empty(0, int)
    similarity = query.root_sift @ candidate.root_sift.T
    rows, nearest = np.arange(len(similarity)), similarity.argmax(axis=1)
    best = similarity[rows, nearest]
    mutual = best >= similarity.max(axis=0)[nearest]
    similarity[rows, nearest] = -1
    distinct = 1 - best < RATIO**2 * (1 - similarity.max(axis=1))
    ours = rows[mutual & distinct]
    if len(ours) == 0:
        return ours, ours
    turns = candidate.angles[nearest[ours]] - query.angles[ours]
    agree = np.cos(turns[:, None] - turns) > math.cos(TURN_TOLERANCE)
    ours = ours[agree[agree.sum(axis=1).argmax()]]
    return ours, nearest[ours]


def _is_plausible(homography: Array, points: Array) -> bool:
    """A camera neither folds a surface over nor squashes it to a line."""
    depth = points @ homography[2, :2] + homography[2, 2]
    if depth.min() * depth.max() <= 0:
        return False
    centre = points.mean(axis=0)
    moved = _project(homography, centre + np.array([[0, 0], [1, 0], [0, 1]]))
    local = moved[1:] - moved[0]
    longest, shortest = np.linalg.svd(local, compute_uv=False)
    return bool(np.linalg.det(local) > 0 and longest < 4 * shortest)


def _shared_region(
    homography: Array, query: Features, candidate: Features, inliers: Array
) -> Array:
    """The query's frame as far as it lies in the candidate, or the inliers' hull if it cannot."""
    frame, bounds = _corners(query), _corners(candidate)
    depth = frame @ homography[2, :2] + homography[2, 2]
    if depth.min() * depth.max() > 0:
        projected = _project(homography, frame).astype(np.float32)
        if ((projected > -0.01 * bounds[2]) & (projected < 1.01 * bounds[2])).all():
            return np.asarray(projected.clip(0, bounds[2]))
        area, overlap = cv2.intersectConvexConvex(projected, bounds)
        if area > 0:
            return np.asarray(overlap.reshape(-1, 2).clip(0, bounds[2]))
    return cv2.convexHull(inliers).reshape(-1, 2)


def _fill(region: Array, features: Features) -> float:
    return max(1, cv2.contourArea(region.astype(np.float32))) / math.prod(features.size)


def _count_within(region: Array, points: Array) -> int:
    """`region` is convex, so a point in it lies on the same side of every edge."""
    edges, offsets = np.roll(region, -1, axis=0) - region, points[:, None] - region
    sides = edges[:, 0] * offsets[..., 1] - edges[:, 1] * offsets[..., 0]
    return int(((sides >= 0).all(axis=1) | (sides <= 0).all(axis=1)).sum())


def _count_exact(source: Array, target: Array, tolerance: float) -> int:
    """The pairs that turning, scaling and shifting explain. A moved camera also adds slant."""
    _, kept = cv2.estimateAffinePartial2D(
        source, target, ransacReprojThreshold=tolerance, maxIters=30, refineIters=0
    )
    return int(kept.sum())


def _colour_gaps(
    homography: Array, query: Features, candidate: Features, inliers: Array
) -> tuple[float, float]:
    """How far the colours differ, the light aside: around the matched points, and on them."""
    # The matched points are the same surface, so they show how the light differs.
    matched = _log_colours(query, inliers) - _log_colours(candidate, _project(homography, inliers))
    light = np.median(matched, axis=0)
    light = light.mean() + (light - light.mean()).clip(-WHITE_BALANCE, WHITE_BALANCE)
    low, high = inliers.min(axis=0), inliers.max(axis=0)
    steps = np.linspace(-0.25, 1.25, 20)
    source = low + np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) * (high - low)
    target = _project(homography, source)
    inside = (source >= 0) & (source < query.size) & (target >= 0) & (target < candidate.size)
    seen = inside.all(axis=1)
    around = _log_colours(query, source[seen]) - _log_colours(candidate, target[seen])
    return (
        float(_gaps(around - light).mean()) if seen.any() else 0.0,
        float(np.median(_gaps(matched - light))),
    )


def _coarser(features: Features, finer: float) -> Features:
    """Colours can only be compared in cells of one size."""
    side = max(1, round(COLOUR_SIDE / math.sqrt(max(1, finer))))
    colours = cv2.resize(features.colours, (side, side), interpolation=cv2.INTER_AREA)
    return replace(features, colours=np.asarray(colours, np.uint8))


def _gaps(ratios: Array) -> Array:
    shade = ratios.mean(axis=1)
    hue = np.linalg.norm(ratios - shade[:, None], axis=1)
    return np.asarray(hue + np.maximum(np.abs(shade) - SHADOW, 0))


def _log_colours(features: Features, points: Array) -> Array:
    side = len(features.colours)
    x, y = (points / features.size * side).astype(int).clip(0, side - 1).T
    logs: Array = np.log(features.colours[y, x] + 20.0)  # the offset calms noise in dark areas
    return logs


def _corners(features: Features) -> Array:
    width, height = features.size
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)


def _project(homography: Array, points: Array) -> Array:
    return np.asarray(cv2.perspectiveTransform(points.astype(np.float64)[None], homography)[0])


def _outline(points: Array) -> Outline:
    return [(round(x, 1), round(y, 1)) for x, y in points.tolist()]
