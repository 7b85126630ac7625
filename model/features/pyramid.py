"""A Gaussian scale space, and patches sampled from it."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from model.compiled import compiled

Floats = NDArray[np.float32]

LEVELS = 3  # in each octave
FIRST_SIGMA = 1.2  # the blur of an octave's first level, in its pixels
CAMERA_SIGMA = 0.5  # the blur that a sharp picture already has
SMALLEST_SIDE = 16


class Pyramid:
    """`octaves[o][l]` is the picture at 1 / 2^o of its size, blurred to `level_sigma(l)`."""

    def __init__(self, grey: NDArray[np.uint8]) -> None:
        self.octaves = [_octave(_blur(grey.astype(np.float32), CAMERA_SIGMA, FIRST_SIGMA))]
        while min((base := self.octaves[-1][LEVELS, ::2, ::2]).shape) >= SMALLEST_SIDE:
            self.octaves.append(_octave(base))

    def patches(self, frames: Floats, side: int, step: float) -> Floats:
        """A turned square of samples around each frame, as (side, side, N).

        `frames` is (N, 4): x, y, sigma and angle. Samples lie `step` sigmas apart.
        """
        # Two levels below a point's own scale, the blur just suits the distance between samples.
        x, y, sigma, angle = frames.T
        sources = np.rint(LEVELS * np.log2(sigma / FIRST_SIGMA)).astype(int) - 2
        octaves, levels = np.divmod(sources.clip(0, LEVELS * len(self.octaves) - 1), LEVELS)
        poses = np.stack([x, y, sigma * np.cos(angle), sigma * np.sin(angle)], axis=1)
        poses *= 0.5 ** octaves[:, None]
        samples = np.empty((side * side, len(frames)), np.float32)
        for number, octave in enumerate(self.octaves):
            points = np.flatnonzero(octaves == number)
            _sample(octave, points, levels, poses, _grid(side, step), samples)
        return samples.reshape(side, side, len(frames))


def grey_of(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def level_sigma(level: float) -> float:
    return float(FIRST_SIGMA * 2 ** (level / LEVELS))


@cache
def _grid(side: int, step: float) -> Floats:
    """(2, side * side): the places of a square of samples, as x and y."""
    offsets = (np.arange(side, dtype=np.float32) - (side - 1) / 2) * step
    return np.stack(np.meshgrid(offsets, offsets)).reshape(2, -1)


def _octave(base: Floats) -> Floats:
    """(LEVELS + 2, H, W): one level more at each end than a peak can lie on."""
    levels = np.empty((LEVELS + 2, *base.shape), np.float32)
    levels[0] = base
    for level in range(LEVELS + 1):
        _blur(levels[level], level_sigma(level), level_sigma(level + 1), levels[level + 1])
    return levels


def _blur(image: Floats, present: float, wanted: float, out: Floats | None = None) -> Floats:
    sigma = (wanted**2 - present**2) ** 0.5
    side = 2 * round(2.7 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(image, (side, side), sigma, dst=out), np.float32)


@compiled
def _sample(
    octave: Floats,
    points: NDArray[np.intp],
    levels: NDArray[np.intp],
    poses: Floats,
    grid: Floats,
    samples: Floats,
) -> None:
    """Fill the columns `points` of `samples` bilinearly. Beyond an edge, its pixels repeat."""
    _, height, width = octave.shape
    count = grid.shape[1]
    # Unsigned indices spare numba's test for negative ones.
    corners = np.empty(count, np.uint32)
    right, below = np.uint32(1), np.uint32(width)
    to_right = np.empty(count, np.float32)
    to_below = np.empty(count, np.float32)
    for point in points:
        centre_x, centre_y = poses[point, 0], poses[point, 1]
        cos, sin = poses[point, 2], poses[point, 3]
        for at in range(count):
            x = centre_x + cos * grid[0, at] - sin * grid[1, at]
            y = centre_y + sin * grid[0, at] + cos * grid[1, at]
            x = min(max(x, np.float32(0)), np.float32(width - 1))
            y = min(max(y, np.float32(0)), np.float32(height - 1))
            left = min(np.floor(x), np.float32(width - 2))
            top = min(np.floor(y), np.float32(height - 2))
            corners[at] = np.int32(top) * np.int32(width) + np.int32(left)
            to_right[at] = x - left
            to_below[at] = y - top

        image = octave[levels[point]].ravel()
        for at in range(count):
            corner = corners[at]
            upper = image[corner]
            lower = image[corner + below]
            upper += to_right[at] * (image[corner + right] - upper)
            lower += to_right[at] * (image[corner + below + right] - lower)
            samples[at, np.uintp(point)] = upper + to_below[at] * (lower - upper)
