"""Histograms of gradients around keypoints, as in SIFT: the input of the learned projection."""

import numpy as np

from model.compiled import compiled
from model.features.pyramid import Floats, Pyramid

SIDE = 18  # samples; the outermost ones only serve the differences
STEP = 0.8  # sigmas between samples
CELLS = 5  # a side
DIRECTIONS = 8
SIZE = DIRECTIONS * CELLS * CELLS
WIDTH = 0.64  # a gradient counts for the directions within 50 degrees, whose cosine this is
FAINTEST_SHARE = 1e-4  # of a sample in a cell. Leaving out less halves the work

# A mirror image has its rows of cells reversed, and its directions turn the other way.
MIRRORED = np.arange(SIZE).reshape(DIRECTIONS, CELLS, CELLS)[-np.arange(DIRECTIONS), ::-1].ravel()


def _shares() -> Floats:
    """(SIDE - 2, CELLS): along one side, each inner sample's share in each cell."""
    samples = np.linspace(-1, 1, SIDE)[1:-1, None]
    centres = np.linspace(-0.72, 0.72, CELLS)
    shares = np.exp(-0.5 * ((samples - centres) / 0.17) ** 2 - 0.5 * (samples / 0.9) ** 2)
    return np.where(shares < FAINTEST_SHARE, 0, shares).astype(np.float32)


_SHARES = _shares()
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_UNITS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)


def histograms(pyramid: Pyramid, frames: Floats) -> Floats:
    """(N, SIZE), as the square roots of shares, so of unit length."""
    pooled = np.zeros((DIRECTIONS, CELLS, CELLS, len(frames)), np.float32)
    _pool(pyramid.patches(frames, SIDE, STEP), _UNITS, _SHARES, pooled)
    sums = pooled.reshape(SIZE, len(frames))
    sums /= sums.sum(axis=0) + 1e-6
    return np.sqrt(sums, out=sums).T


@compiled
def _pool(patches: Floats, units: Floats, shares: Floats, pooled: Floats) -> None:
    """Add the gradients to `pooled`. Inner loops run over the points, many in one instruction."""
    count = patches.shape[2]
    across = np.empty((SIDE - 2, count), np.float32)
    down = np.empty((SIDE - 2, count), np.float32)
    floor = np.empty((SIDE - 2, count), np.float32)
    strengths = np.empty((SIDE - 2, count), np.float32)
    strip = np.empty(count, np.float32)  # one row's sum, for one direction and column of cells
    for y in range(SIDE - 2):
        for x in range(SIDE - 2):
            for n in range(count):
                across[x, n] = patches[y + 1, x + 2, n] - patches[y + 1, x, n]
                down[x, n] = patches[y + 2, x + 1, n] - patches[y, x + 1, n]
            for n in range(count):
                floor[x, n] = np.float32(WIDTH) * np.sqrt(across[x, n] ** 2 + down[x, n] ** 2)
        for direction in range(DIRECTIONS):
            cos, sin = units[direction, 0], units[direction, 1]
            for x in range(SIDE - 2):
                for n in range(count):
                    strength = cos * across[x, n] + sin * down[x, n] - floor[x, n]
                    strengths[x, n] = max(strength, np.float32(0))
            for column in range(CELLS):
                strip[:] = 0
                for x in range(SIDE - 2):
                    share = shares[x, column]
                    if share > 0:
                        for n in range(count):
                            strip[n] += share * strengths[x, n]
                for row in range(CELLS):
                    share = shares[y, row]
                    if share > 0:
                        for n in range(count):
                            pooled[direction, row, column, n] += share * strip[n]
