"""Several candidates and the query laid over one another, to see where the candidates differ."""

import cv2
import numpy as np

from indexer.search.verify.geometry import Array
from indexer.search.verify.pictures import Bitmap
from model.features.pyramid import Floats

SPOT = (7, 7)  # pixels of the canvas: about one letter of small print
SURROUNDINGS = (31, 31)  # over which contrast is evened out
EDGE = 13  # near a picture's edge, its detail depends on what lies beyond
FAINT = 5.0  # grey levels of contrast that count as noise
MARKED = 0.15  # the mean square of `detail` from which a spot has marks

# Of the bending.
SAMPLES = 4000  # pixels
BLURS = (2.0, 0.6)
STEPS = 4  # at each of those
STIFFNESS = 0.1


def layer(bitmap: Bitmap, to_canvas: Array, canvas: tuple[int, int]) -> tuple[Floats, Floats]:
    """A picture's detail on the canvas, and a mask of where it reaches."""
    middle = np.linalg.solve(to_canvas, [canvas[0] / 2, canvas[1] / 2, 1])
    scale = float(np.sqrt(abs(np.linalg.det(to_canvas) * middle[2] ** 3)))
    grey = cv2.cvtColor(bitmap.warped(to_canvas, canvas, scale), cv2.COLOR_RGB2GRAY)
    to_frame = np.diag([bitmap.size[0] / 64, bitmap.size[1] / 64, 1])
    reached = cv2.warpPerspective(np.ones((64, 64), np.float32), to_canvas @ to_frame, canvas)
    inner = cv2.erode(
        (reached > 0.5).astype(np.uint8), np.ones((EDGE, EDGE), np.uint8), borderValue=0
    )
    return detail(grey.astype(np.float32)), np.asarray(inner, np.float32)


def detail(grey: Floats) -> Floats:
    """The marks of a picture without its light: about 1 where it has a pattern, else 0."""
    marks = cv2.GaussianBlur(grey, (0, 0), 0.6) - cv2.GaussianBlur(grey, (0, 0), 3)
    contrast = np.sqrt(np.abs(cv2.blur(marks * marks, SURROUNDINGS)) + FAINT**2)
    return np.asarray(marks / contrast, np.float32)


def energy(values: Floats) -> Floats:
    """The mean square around each pixel."""
    return np.asarray(np.abs(cv2.blur(values * values, SPOT)), np.float32)


def correlation(first: Floats, second: Floats) -> Floats:
    """Around each pixel. It is near 0 where either has no marks."""
    product = cv2.blur(first * second, SPOT)
    return np.asarray(product / np.sqrt((energy(first) + 0.02) * (energy(second) + 0.02)))


class Target:
    """A layer that others are bent onto, to take out what a homography left.

    The bending is a cubic, which follows a bottle's curve but cannot change a letter's shape.
    """

    def __init__(self, marks: Floats, reached: Floats) -> None:
        self._places = np.indices(marks.shape, np.float32)[::-1]  # (2, H, W): x and y
        x, y = 2 * self._places / np.reshape(marks.shape[::-1], (2, 1, 1)).astype(np.float32) - 1
        self._terms = np.array([x**0, x, y, x * x, x * y, y * y, x**3, y**3])
        marked = np.flatnonzero(energy(marks) * reached > MARKED)
        self._samples = marked[:: len(marked) // SAMPLES + 1]
        self._marks = marks

    def bend(self, moving: Floats) -> Floats:
        """By Lucas and Kanade's method, first on blurred layers, and heeding outliers little."""
        if not len(self._samples):
            return moving
        terms = self._terms.reshape(len(self._terms), -1)[:, self._samples]
        places = self._places.reshape(2, -1)[:, self._samples]
        weights = np.zeros((2, len(terms)), np.float32)
        for sigma in BLURS:
            target, source = (cv2.GaussianBlur(m, (0, 0), sigma) for m in (self._marks, moving))
            down, across = (each.ravel()[self._samples] for each in np.gradient(target))
            slopes = np.vstack([across * terms, down * terms])
            wanted = target.ravel()[self._samples]
            for _ in range(STEPS):
                x, y = (places + weights @ terms)[:, None]
                errors = wanted - cv2.remap(source, x, y, cv2.INTER_LINEAR)[0]
                trusted = slopes / (1 + errors**2 / (np.median(errors**2) * 4 + 1e-4))
                curvature = trusted @ slopes.T + STIFFNESS * np.eye(len(slopes), dtype=np.float32)
                weights += np.linalg.solve(curvature, trusted @ errors).reshape(2, -1)
        x, y = self._places + np.tensordot(weights, self._terms, 1)
        return np.asarray(cv2.remap(moving, x, y, cv2.INTER_CUBIC), np.float32)
