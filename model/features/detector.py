"""Keypoints: peaks of the Hessian's determinant over position and scale, and their directions."""

import math

import cv2
import numpy as np

from model.compiled import compiled
from model.features.pyramid import FIRST_SIGMA, LEVELS, Floats, Pyramid, level_sigma

WEAKEST = 1.5  # the response of a blob with about five grey levels of contrast
POINTS_A_CELL = 15  # of the grid over which the points are spread
CROWDING = 1.5  # how steeply a point loses priority to stronger ones in its cell

DIRECTIONS = 36
DIRECTION_SIDE = 11
DIRECTION_STEP = 0.8  # sigmas between samples
SECOND_PEAK = 0.8  # a direction this strong, relative to the best, gives a point of its own

BORDER = 2  # pixels, in which no peak counts

_NORMALISERS = np.array([level_sigma(level) ** 4 for level in range(LEVELS + 2)], np.float32)
_BELL = cv2.getGaussianKernel(DIRECTION_SIDE - 2, 2.2, cv2.CV_32F)
_WINDOW = (_BELL @ _BELL.T).reshape(-1, 1)
_TURNS = np.linspace(0, 2 * np.pi, DIRECTIONS + 1, dtype=np.float32)
_SMOOTHING = np.exp(12 * (np.cos(_TURNS[:, None] - _TURNS[:-1]) - 1))


def detect(pyramid: Pyramid, count: int) -> Floats:
    """Up to `count` frames (N, 4): x, y, sigma and angle, the most useful first."""
    height, width = pyramid.octaves[0][0].shape
    peaks = _peaks(pyramid)
    priorities = _priorities(peaks, (width, height), count)
    chosen = peaks[np.argsort(-priorities)[:count]]
    chosen[:, 3] = 0
    return _with_directions(pyramid, chosen)[:count]


def _peaks(pyramid: Pyramid) -> Floats:
    """(N, 4): x, y and sigma in the picture's pixels, and the response."""
    # There is room for a peak at every pixel. Memory that stays unwritten costs nothing.
    room = np.empty((LEVELS * pyramid.octaves[0][0].size, 10), np.float32)
    found = [room[: _find_peaks(levels, _NORMALISERS, room)].T.copy() for levels in pyramid.octaves]
    size = np.repeat(np.exp2(range(len(found)), dtype="f4"), [part.shape[1] for part in found])
    places, (strength,), before, after = np.split(np.hstack(found), [3, 4, 7])
    x, y, level = places + _vertex(before, strength, after)
    sigma = FIRST_SIGMA * np.exp2(level / LEVELS)
    return np.array([x * size, y * size, sigma * size, strength]).T


@compiled
def _find_peaks(levels: Floats, normalisers: Floats, found: Floats) -> int:
    """Give the count of peaks, and write a row of `found` for each.

    A row has x, y, the level and the response, and then the responses one step before and one
    step after it along those three axes. A response is the size of the scale-normalised
    determinant, so blobs and saddles both count. Only three lines of responses are kept.
    """
    depth, height, width = levels.shape
    responses = np.zeros((3, depth, width), np.float32)
    is_peak = np.zeros(width, np.bool_)
    columns = np.empty(width, np.intp)
    count = 0
    for y in range(1, height - 1):
        for level in range(depth):
            up, line, down = levels[level, y - 1], levels[level, y], levels[level, y + 1]
            out = responses[y % 3, level]
            normaliser = normalisers[level]
            for x in range(width - 2):
                twice = np.float32(2) * line[x + 1]
                xx = line[x] + line[x + 2] - twice
                yy = up[x + 1] + down[x + 1] - twice
                xy = np.float32(0.25) * (up[x] - up[x + 2] - down[x] + down[x + 2])
                out[x + 1] = abs(xx * yy - xy * xy) * normaliser
        if y <= BORDER:
            continue

        for level in range(1, depth - 1):
            up, down = responses[(y - 2) % 3, level], responses[y % 3, level]
            line = responses[(y - 1) % 3, level]
            finer, coarser = responses[(y - 1) % 3, level - 1], responses[(y - 1) % 3, level + 1]
            for x in range(width - 2):
                around = max(up[x], up[x + 1], up[x + 2], down[x], down[x + 1], down[x + 2])
                around = max(around, line[x], line[x + 2], coarser[x + 1], np.float32(WEAKEST))
                is_peak[x + 1] = (line[x + 1] >= around) & (line[x + 1] > finer[x + 1])
            hits = np.uintp(0)
            for x in range(BORDER, width - BORDER):  # without a branch, which would be slow
                columns[hits] = x
                hits += np.uintp(is_peak[x])
            for x in columns[:hits]:
                row = found[count]
                row[0], row[1], row[2], row[3] = x, y - 1, level, line[x]
                row[4], row[5], row[6] = line[x - 1], up[x], finer[x]
                row[7], row[8], row[9] = line[x + 1], down[x], coarser[x]
                count += 1
    return count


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
    if not len(frames):
        return frames
    patches = pyramid.patches(frames, side, DIRECTION_STEP)
    across = (patches[1:-1, 2:] - patches[1:-1, :-2]).reshape(-1, len(frames))
    down = (patches[2:, 1:-1] - patches[:-2, 1:-1]).reshape(-1, len(frames))
    lengths, angles = cv2.cartToPolar(across, down)
    lengths *= _WINDOW

    # The last bin is a full turn, which the smoothing takes for the first.
    bins = (angles / _TURNS[1] + np.float32(0.5)).astype(np.int32)
    bins += len(_TURNS) * np.arange(len(frames), dtype=np.int32)
    counts = np.bincount(bins.ravel(), lengths.ravel(), len(_TURNS) * len(frames))
    histograms = counts.reshape(len(frames), -1).astype(np.float32) @ _SMOOTHING

    before = np.roll(histograms, 1, axis=1)
    after = np.roll(histograms, -1, axis=1)
    is_strong = histograms >= SECOND_PEAK * histograms.max(axis=1, keepdims=True)
    at = np.nonzero(is_strong & (histograms > before) & (histograms >= after))
    turned = frames[at[0]]
    turned[:, 3] = (at[1] + _vertex(before[at], histograms[at], after[at])) * _TURNS[1]
    return turned
