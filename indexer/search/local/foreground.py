"""The part of a picture that is not a plain backdrop, such as a catalogue shot's white."""

import cv2
import numpy as np

from indexer.search.local.pyramid import Floats
from model.imaging import Pixels

SIDE = 128  # of the reduced picture that is looked at
TOLERANCE = 14  # grey levels by which a backdrop may vary
PLAIN_BORDER = 0.6  # the share of the border that has the backdrop's colour, at least


def foreground(pixels: Pixels) -> Floats:
    """A convex outline (N, 2), as shares of the width and the height.

    It is the whole frame for a picture without a plain backdrop.
    """
    step = max(1, min(pixels.shape[:2]) // SIDE)
    small = np.ascontiguousarray(pixels[::step, ::step])
    border = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    backdrop = np.median(border, axis=0)
    if (np.abs(border - backdrop).max(axis=1) <= TOLERANCE).mean() >= PLAIN_BORDER:
        is_backdrop = cv2.inRange(small, backdrop - TOLERANCE, backdrop + TOLERANCE)
        points = cv2.findNonZero(cv2.dilate(~is_backdrop, np.ones((3, 3), np.uint8)))
        if points is not None:
            hull = cv2.approxPolyDP(cv2.convexHull(points), 0.7, closed=True).reshape(-1, 2)
            if len(hull) >= 3:
                return np.asarray((hull + 0.5) / small.shape[1::-1], np.float32)
    return np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)
