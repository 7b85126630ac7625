"""The part of a picture that is not a plain backdrop, such as a catalogue shot's white."""

import cv2
import numpy as np

from model.features.pyramid import Floats
from model.imaging import Pixels

SIDE = 128  # of the reduced picture that is looked at
TOLERANCE = 14  # grey levels by which a backdrop may vary
PLAIN_BORDER = 0.6  # the share of the border that has the backdrop's colour, at least

_WHOLE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]], np.float32)


def foreground(pixels: Pixels) -> Floats:
    """A convex outline (N, 2), as shares of the width and the height.

    It is the whole frame for a picture without a plain backdrop.
    """
    step = max(1, min(pixels.shape[:2]) // SIDE)
    sampled = pixels[::step, ::step]
    border = np.concatenate([sampled[0], sampled[-1], sampled[:, 0], sampled[:, -1]])[None]
    backdrop = np.sort(border[0], axis=0)[border.shape[1] // 2].astype(np.float64)
    bounds = (backdrop - TOLERANCE, backdrop + TOLERANCE)
    if cv2.countNonZero(cv2.inRange(border, *bounds)) < PLAIN_BORDER * border.shape[1]:
        return _WHOLE
    is_backdrop = cv2.inRange(pixels, *bounds)[::step, ::step]
    is_thing = cv2.dilate(cv2.bitwise_not(is_backdrop), np.ones((3, 3), np.uint8))
    contours, _ = cv2.findContours(is_thing, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return _WHOLE
    hull = cv2.approxPolyDP(cv2.convexHull(np.concatenate(contours)), 0.7, closed=True)[:, 0]
    return np.asarray((hull + 0.5) / sampled.shape[1::-1], np.float32) if len(hull) > 2 else _WHOLE
