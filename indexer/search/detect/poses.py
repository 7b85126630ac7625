"""Fitting a stored picture to one part of a photo, from a rough guess of where it lies."""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from indexer.search.detect.points import Points, Rows
from indexer.search.detect.regions import box_around, grown, silhouette
from indexer.search.verify import outlines
from indexer.search.verify.geometry import (
    FEWEST,
    LEAST_SIMILARITY,
    SURE_SIMILARITY,
    TURN,
    ZOOM,
    Alignment,
    Array,
    jacobian,
    project,
)
from indexer.search.verify.pictures import Described
from model.features.local import LocalFeatures
from model.features.nearest import nearest
from model.features.pyramid import Floats
from model.lazy import lazy

SMALLEST = 20  # pixels of the photo, along a unit's side

# Lengths are in units of the object's size, which is the square root of its area.
MARGIN = 0.05  # around a guess, in which points are matched
FINER = 1.3  # than the picture's finest, that a point of the photo may be
TOLERANCES = (0.12, 0.08, 0.05, 0.04)  # of the rounds of a fit
INLIER = 0.015
PIXEL_ERROR = 1.0  # of the photo, which counts for much in a small unit
POINT_ERROR = 0.03
# How much a unit is expected to be stretched, sheared, and foreshortened along each side. A few
# points in one corner therefore give the picture's own shape, and many give any perspective.
USUAL_DISTORTION = (0.12, 0.05, 0.08, 0.08)
# The outline is the picture's rectangle, only turned and stretched, if that explains this share of
# the inliers. Perspective that the points do not demand would run off at the corners.
PLAIN_OUTLINE = 0.8
MOST_FORESHORTENING = 3.0  # the depth of the far corner over that of the near one

_PRIOR = np.diag([1e-6] * 4 + [(POINT_ERROR / usual) ** 2 for usual in USUAL_DISTORTION])
_RECTANGLE = _PRIOR * [1, 1, 1, 1, 1, 100, 100, 100]


@dataclass(frozen=True)
class Pose:
    """One stored picture at one place of the photo."""

    image_id: int
    alignment: Alignment
    to_photo: Array  # (3, 3): the inverse of its homography, or a plainer transform near that
    frame: Floats  # (4, 2): where that takes the box around the picture's object


@dataclass(frozen=True)
class Matches:
    """Points of the photo, each with its nearest in the picture. Many may share one."""

    ours: Floats  # (N, 4): frames of the photo
    theirs: Floats  # (N, 4)
    weights: Floats  # (N,)
    box: Floats  # (4, 2): around the picture's points, since it may have a wide margin

    @classmethod
    def of(cls, points: Points, rows: Rows, picture: LocalFeatures, least: float) -> Self:
        """Those of the photo's `rows` whose descriptors have a cosine over `least`."""
        partners, cosines = nearest(points.features.quantised[rows], picture.quantised)
        near = np.flatnonzero(cosines > least)
        weights = (cosines[near] - LEAST_SIMILARITY) / (SURE_SIMILARITY - LEAST_SIMILARITY)
        ours = points.features.frames[rows[near]]
        box = box_around(picture.frames[:, :2])
        return cls(ours, picture.frames[partners[near]], np.minimum(weights, 1), box)

    @lazy
    def side(self) -> float:
        return max(math.sqrt(outlines.area(self.box)), 1)


def fitted(points: Points, image_id: int, picture: Described, guess: Array) -> Pose | None:
    """The pose near `guess`, a homography from the picture to the photo."""
    box = box_around(silhouette(picture.bitmap))
    a, b, c, d = jacobian(guess, box)
    zoom = math.sqrt(max(a * d - b * c, 0))
    rows = points.rows_around(project(guess, grown(box, MARGIN)))
    # Points finer than any of the picture's cannot match, so a large unit costs no more.
    finest = zoom * picture.features.frames[:, 2].min(initial=np.inf) / FINER
    rows = rows[points.features.frames[rows, 2] > finest]
    if len(rows) < FEWEST or zoom * math.sqrt(outlines.area(box)) < SMALLEST:
        return None
    matches = Matches.of(points, rows, picture.features, LEAST_SIMILARITY)
    return _refined(replace(matches, box=box), image_id, guess)


def _refined(matches: Matches, image_id: int, guess: Array) -> Pose | None:
    frame = matches.box
    side = matches.side
    a, b, c, d = jacobian(guess, frame)
    zoom = math.sqrt(a * d - b * c)
    fits = np.cos(matches.ours[:, 3] - matches.theirs[:, 3] - math.atan2(c - b, a + d))
    zooms = matches.ours[:, 2] / matches.theirs[:, 2] / zoom
    rows = np.flatnonzero((fits > math.cos(TURN)) & (zooms > 1 / ZOOM) & (zooms < ZOOM))
    if len(rows) < FEWEST:
        return None
    ours = matches.ours[rows]
    theirs = matches.theirs[rows]
    weights = matches.weights[rows]

    # Both sets of points are taken to the picture's frame, with its middle at 0 and a size of 1.
    x, y = frame.mean(axis=0)
    to_unit = np.array([[1, 0, -x], [0, 1, -y], [0, 0, side]]) / side
    sources = project(to_unit, theirs[:, :2])
    targets = project(to_unit @ np.linalg.inv(guess), ours[:, :2])
    fit = _Fit(sources, targets)
    correction, errors = fit.solved(weights, np.hypot(*(targets - sources).T), _PRIOR, TOLERANCES)

    tolerance = max(INLIER, PIXEL_ERROR / (zoom * side)) + theirs[:, 2] / (3 * side)
    close = np.flatnonzero(errors < tolerance)
    inliers = close[distinct(theirs[close], side)]
    from_unit = guess @ np.linalg.inv(to_unit)
    to_photo = from_unit @ correction @ to_unit
    if len(inliers) < FEWEST or not _is_plausible(to_photo, frame):
        return None
    rough = np.flatnonzero(errors < TOLERANCES[1])
    support = float(weights[rough[distinct(theirs[rough], side)]].sum())
    alignment = Alignment(np.linalg.inv(to_photo), ours[inliers, :2], theirs[inliers, :2], support)

    plain, errors = fit.solved(weights, errors, _RECTANGLE, TOLERANCES[-1:])
    if np.count_nonzero(errors < tolerance) >= PLAIN_OUTLINE * len(close):
        to_photo = from_unit @ plain @ to_unit
    return Pose(image_id, alignment, to_photo, project(to_photo, frame))


class _Fit:
    """The homography near the identity that takes most sources (N, 2) to their targets."""

    def __init__(self, sources: Floats, targets: Floats) -> None:
        x, y = sources.T
        u, v = targets.T
        one = np.ones_like(x)
        across = [one, 0 * one, x, -y, x, y, -x * u, -y * u]
        down = [0 * one, one, y, x, -y, x, -x * v, -y * v]
        self._terms = np.hstack([across, down], dtype=np.float64)
        self._shifts = np.concatenate([u - x, v - y])

    def solved(
        self, weights: Floats, errors: Floats, prior: Array, tolerances: tuple[float, ...]
    ) -> tuple[Array, Floats]:
        """It and its errors, by least squares with a penalty on distortion.

        Each round leaves out the points whose last `errors` were beyond its tolerance.
        """
        for tolerance in tolerances:
            trust = weights * np.maximum(1 - (errors / tolerance) ** 2, 0) ** 2
            trusted = self._terms * np.concatenate([trust, trust])
            values = np.linalg.solve(trusted @ self._terms.T + prior, trusted @ self._shifts)
            errors = np.hypot(*(values @ self._terms - self._shifts).reshape(2, -1))
        right, lower, zoom, turn, stretch, shear, *depth = values.tolist()
        across = [1 + zoom + stretch, shear - turn, right]
        down = [shear + turn, 1 + zoom - stretch, lower]
        return np.array([across, down, [*depth, 1]]), errors


def distinct(frames: Floats, side: float) -> Rows:
    """One row for each spot: a spot can carry several features, but is one piece of evidence."""
    spots = (frames[:, :2] / (INLIER / 2 * side)).astype(int)
    return np.unique(spots @ [1 << 24, 1], return_index=True)[1]


def _is_plausible(to_photo: Array, frame: Floats) -> bool:
    """A camera neither folds a surface over nor squashes it to a line."""
    depths = (frame @ to_photo[2, :2] + to_photo[2, 2]) / to_photo[2, 2]
    a, b, c, d = jacobian(to_photo, frame)
    is_flat = a * a + b * b + c * c + d * d >= 4.5 * (a * d - b * c)
    return bool(depths.max() < MOST_FORESHORTENING * depths.min()) and not is_flat
