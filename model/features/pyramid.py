"""A Gaussian scale space, and patches sampled from it."""

from functools import cache
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

LEVELS = 3  # in each octave
FIRST_SIGMA = 1.2  # the blur of an octave's first level, in its pixels
CAMERA_SIGMA = 0.5  # the blur that a sharp picture already has
SMALLEST_SIDE = 16


class Pyramid:
    """`octaves[o][l]` is the picture at 1 / 2^o of its size, blurred to `level_sigma(l)`."""

    def __init__(self, grey: NDArray[np.uint8]) -> None:
        self.octaves: list[list[Floats]] = []
        base = _blur(grey.astype(np.float32), CAMERA_SIGMA, FIRST_SIGMA)
        while not self.octaves or min(base.shape) >= SMALLEST_SIDE:
            levels = [base]
            for level in range(LEVELS + 1):
                levels.append(_blur(levels[-1], level_sigma(level), level_sigma(level + 1)))
            self.octaves.append(levels)
            base = np.ascontiguousarray(levels[LEVELS][::2, ::2])

    def patches(self, frames: Floats, side: int, step: float) -> Floats:
        """A turned square of samples around each frame, as (N, side * side).

        `frames` is (N, 4): x, y, sigma and angle. Samples lie `step` sigmas apart.
        """
        # Two levels below a point's own scale, the blur just suits the distance between samples.
        x, y, sigma, angle = frames.T
        sources = np.rint(LEVELS * np.log2(sigma / FIRST_SIGMA)).astype(int) - 2
        sources = sources.clip(0, LEVELS * len(self.octaves) - 1)
        shrink = (0.5 ** (sources // LEVELS)).astype(np.float32)[:, None]
        cos = sigma * np.cos(angle)
        sin = sigma * np.sin(angle)
        to_x = np.stack([cos, -sin, x], axis=1) * shrink
        to_y = np.stack([sin, cos, y], axis=1) * shrink

        order = np.argsort(sources, kind="stable")
        grid = _grid(side, step)
        across = to_x[order] @ grid
        down = to_y[order] @ grid
        ends = np.cumsum(np.bincount(sources)).tolist()
        samples = np.empty((len(frames), side * side), np.float32)
        for source, (start, end) in enumerate(pairwise([0, *ends])):
            if start < end:
                samples[order[start:end]] = cv2.remap(
                    self.octaves[source // LEVELS][source % LEVELS],
                    across[start:end],
                    down[start:end],
                    cv2.INTER_LINEAR,
                    borderMode=cv2.BORDER_REPLICATE,
                )
        return samples


def grey_of(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def level_sigma(level: float) -> float:
    return float(FIRST_SIGMA * 2 ** (level / LEVELS))


@cache
def _grid(side: int, step: float) -> Floats:
    """(3, side * side): the places of a square of samples, as x, y and 1."""
    offsets = (np.arange(side, dtype=np.float32) - (side - 1) / 2) * step
    across, down = np.meshgrid(offsets, offsets)
    return np.stack([across.ravel(), down.ravel(), np.ones(side * side, np.float32)])


def _blur(image: Floats, present: float, wanted: float) -> Floats:
    sigma = (wanted**2 - present**2) ** 0.5
    side = 2 * round(2.7 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(image, (side, side), sigma), np.float32)
