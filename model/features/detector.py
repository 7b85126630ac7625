"""Keypoints: peaks of the Hessian's determinant over position and scale, and their directions."""

import math

import cv2
import numpy as np

from model.features.pyramid import FIRST_SIGMA, LEVELS, Floats, Pyramid, level_sigma

WEAKEST = 1.5  # the response of a blob with about five grey levels of contrast
POINTS_A_CELL = 15  # of the grid over which the points are spread
CROWDING = 1.5  # how steeply a point loses priority to stronger ones in its cell

DIRECTIONS = 36
DIRECTION_SIDE = 11
DIRECTION_STEP = 0.8  # sigmas between samples
SECOND_PEAK = 0.8  # a direction this strong, relative to the best, gives a point of its own


def detect(pyramid: Pyramid, count: int) -> Floats:
    """Up to `count` frames (N, 4): x, y, sigma and angle, the most useful first."""
    height, width = pyramid.octaves[0][0].shape
    peaks = np.concatenate([_peaks(pyramid, octave) for octave in range(len(pyramid.octaves))])
    chosen = peaks[np.argsort(-_priorities(peaks, (width, height), count))[:count]]
    chosen[:, 3] = 0
    return _with_directions(pyramid, chosen)[:count]


def _peaks(pyramid: Pyramid, octave: int) -> Floats:
    """(N, 4): x, y and sigma in the picture's pixels, and the response."""
    levels = pyramid.octaves[octave]
    height, width = levels[0].shape
    responses = np.empty((len(levels), height, width), np.float32)
    for level, image in enumerate(levels):
        _respond(image, level_sigma(level), responses[level])

    is_peak = np.zeros(responses.shape, bool)
    for level in range(1, LEVELS + 1):
        around = cv2.dilate(responses[level], np.ones((3, 3), np.uint8))
        np.greater_equal(responses[level], np.maximum(around, WEAKEST), out=is_peak[level])
    is_peak[:, :2] = is_peak[:, -2:] = is_peak[:, :, :2] = is_peak[:, :, -2:] = False

    flat = responses.ravel()
    at = np.flatnonzero(is_peak)
    at = at[(flat[at] > flat[at - height * width]) & (flat[at] >= flat[at + height * width])]
    level, y, x = np.unravel_index(at, responses.shape)

    def refined(position: np.ndarray, stride: int) -> np.ndarray:
        return np.asarray(position + _vertex(flat[at - stride], flat[at], flat[at + stride]))

    sigma = FIRST_SIGMA * 2 ** (refined(level, height * width) / LEVELS)
    place = np.stack([refined(x, 1), refined(y, width), sigma], axis=1) * 2**octave
    return np.column_stack([place, flat[at]]).astype(np.float32)


def _respond(image: Floats, sigma: float, out: Floats) -> None:
    """The size of the scale-normalised determinant: blobs and saddles both count."""
    xx = cv2.Sobel(image, -1, 2, 0, ksize=1, scale=sigma**2)
    yy = cv2.Sobel(image, -1, 0, 2, ksize=1, scale=sigma**2)
    xy = cv2.Sobel(image, -1, 1, 1, ksize=3, scale=sigma**2 / 4)
    np.multiply(xx, yy, out=xx)
    np.multiply(xy, xy, out=xy)
    cv2.absdiff(xx, xy, dst=out)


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
    order = np.lexsort((-response, cells))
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
