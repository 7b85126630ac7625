"""Convex outlines, as arrays (N, 2) of corners."""

import cv2
import numpy as np

from indexer.search.verify.geometry import Alignment, Array, project
from indexer.search.verify.match import Outline
from model.features.pyramid import Floats

# Perspective is not followed to where it shrinks things this much more than at the matches.
HORIZON = 3.0


def frame(size: tuple[int, int]) -> Floats:
    width, height = size
    return np.array([[0, 0], [width, 0], [width, height], [0, height]], np.float32)


def area(outline: Floats) -> float:
    return float(cv2.contourArea(outline)) if len(outline) >= 3 else 0.0


def intersection(first: Floats, second: Floats) -> Floats:
    if min(len(first), len(second)) < 3:
        return first[:0]
    _, corners = cv2.intersectConvexConvex(first, second)
    return np.asarray([] if corners is None else corners, np.float32).reshape(-1, 2)


def overlap(first: Floats, second: Floats) -> float:
    """The share of the smaller outline that lies in the other."""
    return area(intersection(first, second)) / max(min(area(first), area(second)), 1e-9)


def similarity(first: Floats, second: Floats) -> float:
    """The intersection over the union."""
    common = area(intersection(first, second))
    return common / max(area(first) + area(second) - common, 1e-9)


def distance(outline: Floats, point: tuple[float, float]) -> float:
    """From a point to an outline, or 0 if it lies inside."""
    return max(-cv2.pointPolygonTest(outline, point, measureDist=True), 0)


def seen_through(homography: Array, outline: Floats, points: Floats) -> Floats:
    """Where a homography, found at `points`, takes an outline, as far as perspective allows."""
    depth = homography[2] / (homography[2] @ [*points.mean(axis=0), 1])
    near_side = _cut(outline, depth - [0, 0, 1 / HORIZON])
    return project(homography, near_side) if len(near_side) >= 3 else near_side[:0]


def shared_region(alignment: Alignment, in_query: Floats, in_candidate: Floats) -> Floats:
    """The part of the outline `in_candidate` that the outline `in_query` also shows."""
    moved = seen_through(alignment.homography, in_query, alignment.query_points)
    if len(moved):
        low = in_candidate.min(axis=0)
        high = in_candidate.max(axis=0)
        # A frame that only just crosses an edge keeps its four corners.
        slack = 0.01 * (high - low)
        is_inside = ((moved > low - slack) & (moved < high + slack)).all()
        if is_inside and np.array_equal(in_candidate, frame(high)):
            return np.asarray(moved.clip(low, high))
        region = intersection(moved, in_candidate)
        if area(region) > 0:
            return np.asarray(region.clip(low, high))
    return np.asarray(cv2.convexHull(alignment.points).reshape(-1, 2), np.float32)


def count_within(outline: Floats, points: Floats) -> int:
    """A point in a convex outline lies on the same side of every edge."""
    edges = np.roll(outline, -1, axis=0) - outline
    normals = edges[:, ::-1] * np.array([1, -1], np.float32)
    sides = normals @ points.T - (normals * outline).sum(axis=1, keepdims=True)
    return int(np.count_nonzero((sides >= 0).all(axis=0) | (sides <= 0).all(axis=0)))


def rounded(outline: Array) -> Outline:
    return [(round(x, 1), round(y, 1)) for x, y in outline.tolist()]


def _cut(outline: Floats, line: Array) -> Floats:
    """The part of an outline where a x + b y + c is positive, for `line` = (a, b, c)."""
    heights = outline @ line[:2] + line[2]
    if heights.min() > 0:
        return outline
    corners = []
    for index, corner in enumerate(outline):
        before = heights[index - 1]
        if (before > 0) != (heights[index] > 0):
            share = before / (before - heights[index])
            corners.append(outline[index - 1] + share * (corner - outline[index - 1]))
        if heights[index] > 0:
            corners.append(corner)
    return np.array(corners, np.float32).reshape(-1, 2)
