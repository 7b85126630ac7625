"""Local features of a photo that can be looked up by where they lie."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from indexer.search.detect.regions import UNIT_SQUARE, grown, shape_of, upright
from indexer.search.verify import outlines
from indexer.search.verify.geometry import project
from indexer.search.verify.pictures import Bitmap
from model.features.local import LocalFeatures, View, extract
from model.features.pyramid import Floats

Rows = NDArray[np.intp]

CLOSE_UP = View(area=300 * 300, points=700)
CLOSE_UP_MARGIN = 0.1


class Positions:
    """Points (N, 2), ordered so that a look-up costs little in a large photo."""

    def __init__(self, points: Floats) -> None:
        self._points = points
        self._by_x = np.argsort(points[:, 0])
        self._x, self._y = points[self._by_x].T.copy()

    def rows_around(self, outline: Floats) -> Rows:
        """The points in the box around an outline."""
        (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
        column = slice(*self._x.searchsorted([left, right]))
        y = self._y[column]
        return np.asarray(self._by_x[column][(y >= top) & (y <= bottom)])

    def rows_within(self, frame: Floats) -> Rows:
        """The points between four corners."""
        rows = self.rows_around(frame)
        if not len(rows):
            return rows
        shares = project(cv2.getPerspectiveTransform(frame, UNIT_SQUARE), self._points[rows])
        return np.asarray(rows[((shares >= 0) & (shares <= 1)).all(axis=1)])


class Points(Positions):
    def __init__(self, features: LocalFeatures) -> None:
        super().__init__(features.frames[:, :2])
        self.features = features

    def chosen(self, rows: Rows) -> LocalFeatures:
        features = self.features
        return LocalFeatures(features.size, features.frames[rows], features.descriptors[rows])


def close_up(photo: Bitmap, frame: Floats) -> Points:
    """The points of one place, seen from the front and with no neighbour to take its share."""
    frame = grown(frame, CLOSE_UP_MARGIN)
    size = shape_of(frame, CLOSE_UP.area)
    found = extract(upright(photo, frame, size), size, CLOSE_UP)
    if not len(found):
        return Points(found)
    to_photo = cv2.getPerspectiveTransform(outlines.frame(size), frame)
    places = found.frames[:, :2]
    _, _, sigmas, angles = found.frames.T
    moved = project(to_photo, places)
    x, y = (project(to_photo, places + np.transpose([np.cos(angles), np.sin(angles)])) - moved).T
    zoom = math.sqrt(outlines.area(frame) / math.prod(size))
    frames = np.column_stack([moved, sigmas * zoom, np.arctan2(y, x)])
    return Points(LocalFeatures(photo.size, frames, found.descriptors))
