"""Keypoints: peaks of the Hessian's determinant over position and scale, and their directions."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from model.features.pyramid import FIRST_SIGMA, LEVELS, Floats, Pyramid, level_sigma

WEAKEST = 1.5  # the response of a blob with about five grey levels of contrast
POINTS_A_CELL = 15  # of the grid over which the points are spread
CROWDING = 1.5  # how steeply a point loses priority to stronger ones in its cell

DIRECTIONS = 36
DIRECTION_SIDE = 11
DIRECTION_STEP = 0.8  # sigmas between samples
SECOND_PEAK = 0.8  # a direction this strong, relative to the best, gives a point of its own

_ACROSS = np.array([[1, -2, 1]], np.float32)  # the second derivative along x
_DIAGONAL = np.array([[1, 0, -1], [0, 0, 0], [-1, 0, 1]], np.float32) / 4  # along x and y
_AROUND = np.ones((3, 3), np.uint8)
BORDER = 2  # pixels, in which no peak counts


def detect(pyramid: Pyramid, count: int) -> Floats:
    """Up to `count` frames (N, 4): x, y, sigma and angle, the most useful first."""
    height, width = pyramid.octaves[0][0].shape
    peaks = np.concatenate([_peaks(pyramid, octave) for octave in range(len(pyramid.octaves))])
    priorities = _priorities(peaks, (width, height), count)
    chosen = peaks[np.argsort(-priorities)[:count]]
    chosen[:, 3] = 0
    return _with_directions(pyramid, chosen)[:count]


def _peaks(pyramid: Pyramid, octave: int) -> Floats:
    """(N, 4): x, y and sigma in the picture's pixels, and the response."""
    levels = pyramid.octaves[octave]
    height, width = levels[0].shape
    responses = np.empty((LEVELS + 2, height, width), np.float32)
    is_peak = np.empty((LEVELS, height, width), bool)
    scratch = responses[0]
    for level in range(1, LEVELS + 1):
        response = responses[level]
        _respond(levels[level], level_sigma(level), response, scratch)
        cv2.dilate(response, _AROUND, dst=scratch)
        np.maximum(scratch, WEAKEST, out=scratch)
        np.greater_equal(response, scratch, out=is_peak[level - 1])
    is_peak[:, :BORDER] = is_peak[:, -BORDER:] = False
    is_peak[:, :, :BORDER] = is_peak[:, :, -BORDER:] = False

    flat = responses.ravel()
    area = height * width
    at = np.flatnonzero(is_peak) + area
    # The outermost levels are needed only beside the peaks of the next ones.
    lowest, _, highest = np.split(at, at.searchsorted([2 * area, LEVELS * area]))
    flat[lowest - area] = _responses_at(levels[0], level_sigma(0), lowest % area)
    flat[highest + area] = _responses_at(levels[-1], level_sigma(LEVELS + 1), highest % area)
    strength = flat[at]
    at = at[(strength > flat[at - area]) & (strength >= flat[at + area])]

    strides = np.array([[1], [width], [area]])
    strength = flat[at]
    offsets = _vertex(flat[at - strides], strength, flat[at + strides])
    x, y, level = offsets + np.unravel_index(at, responses.shape)[::-1]
    sigma = FIRST_SIGMA * np.exp2(level / LEVELS)
    size = 2**octave
    return np.array([x * size, y * size, sigma * size, strength], np.float32).T


def _respond(image: Floats, sigma: float, out: Floats, scratch: Floats) -> None:
    """The size of the scale-normalised determinant: blobs and saddles both count."""
    cv2.filter2D(image, -1, _ACROSS * sigma**2, dst=out)
    out *= cv2.filter2D(image, -1, _ACROSS.T * sigma**2, dst=scratch)
    cv2.filter2D(image, -1, _DIAGONAL * sigma**2, dst=scratch)
    scratch *= scratch
    cv2.absdiff(out, scratch, dst=out)


def _responses_at(image: Floats, sigma: float, places: NDArray[np.intp]) -> Floats:
    """The same at some places in the flattened image."""
    steps = np.arange(-1, 2)
    around = image.take((steps[:, None] * image.shape[1] + steps).reshape(9, 1) + places)
    xx = _ACROSS[0] @ around[3:6]
    yy = _ACROSS[0] @ around[1::3]
    xy = _DIAGONAL.ravel() @ around
    return np.asarray(np.abs(xx * yy - xy * xy) * sigma**4)


def _vertex(before: Floats, peak: Floats, after: Floats) -> Floats:
    """Where the parabola through three samples peaks, from -0.5 to 0.5."""
    return np.asarray((after - before) / np.maximum(2 * (2 * peak - before - after), 1e-9))


def _priorities(peaks: Floats, size: tuple[int, int], count: int) -> Floats:
    """Strong points go first, but no region or scale takes them all, as a page's text would."""
    x, y, sigma, response = peaks.T
    octave = np.log2(sigma / FIRST_SIGMA).astype(int)
    grid = max(1, math.isqrt(count // POINTS_A_CELL))
    cells = (octave * grid + (y * grid / size[1]).astype(int)) * grid
    cells += (x * grid / size[0]).astype(int)
    # A positive float's bits sort as it does, so one key orders by cell and then by strength.
    order = np.argsort((cells << 32) - np.ascontiguousarray(response).view(np.int32))
    ranks = np.empty(len(peaks), np.float32)
    ranks[order] = np.arange(len(peaks)) - np.searchsorted(cells[order], cells[order])
    return np.asarray(np.log(response) - CROWDING * np.log(ranks + 2))


def _with_directions(pyramid: Pyramid, frames: Floats) -> Floats:
    """Turn each frame to its strongest gradients. One with two such directions is repeated."""
    side = DIRECTION_SIDE
    patches = pyramid.patches(frames, side, DIRECTION_STEP).reshape(-1, side, side)
    if not len(patches):
        return frames
    across = (patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]).reshape(len(frames), -1)
    down = (patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]).reshape(len(frames), -1)
    lengths, angles = cv2.cartToPolar(across, down)
    window = cv2.getGaussianKernel(side - 2, 2.2, cv2.CV_32F)
    lengths *= (window @ window.T).ravel()

    bins = (angles * (DIRECTIONS / (2 * np.pi)) + 0.5).astype(np.intp) % DIRECTIONS
    bins += DIRECTIONS * np.arange(len(frames))[:, None]
    counts = np.bincount(bins.ravel(), lengths.ravel(), DIRECTIONS * len(frames))
    turns = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    smoothing = np.exp(12 * (np.cos(turns[:, None] - turns) - 1))
    histograms = (counts.reshape(-1, DIRECTIONS) @ smoothing).astype(np.float32)

    before = np.roll(histograms, 1, axis=1)
    after = np.roll(histograms, -1, axis=1)
    is_strong = histograms >= SECOND_PEAK * histograms.max(axis=1, keepdims=True)
    at = np.nonzero(is_strong & (histograms > before) & (histograms >= after))
    turned = frames[at[0]]
    turned[:, 3] = (at[1] + _vertex(before[at], histograms[at], after[at])) * turns[1]
    return turned
