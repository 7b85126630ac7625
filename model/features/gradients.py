"""Histograms of gradients around keypoints, as in SIFT: the input of the learned projection."""

import numpy as np

from model.features.pyramid import Floats, Pyramid

SIDE = 18  # samples; the outermost ones only serve the differences
STEP = 0.8  # sigmas between samples
CELLS = 5  # a side
DIRECTIONS = 8
SIZE = DIRECTIONS * CELLS * CELLS
CHUNK = 64  # points at a time, so that the work stays in the processor's cache

# A mirror image has its rows of cells reversed, and its directions turn the other way.
MIRRORED = np.arange(SIZE).reshape(DIRECTIONS, CELLS, CELLS)[-np.arange(DIRECTIONS), ::-1].ravel()


def _pooling() -> Floats:
    """(SIDE * SIDE, CELLS * CELLS): each sample's share in each cell."""
    samples = np.linspace(-1, 1, SIDE)
    centres = np.linspace(-0.72, 0.72, CELLS)
    shares = np.exp(-0.5 * ((samples[:, None] - centres) / 0.17) ** 2)
    shares *= np.exp(-0.5 * (samples[:, None] / 0.9) ** 2)
    shares[[0, -1]] = 0
    return np.kron(shares, shares).astype(np.float32)


def _channels() -> Floats:
    """(DIRECTIONS, 3): a gradient (x, y, length) counts within 50 degrees of a direction."""
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    return np.stack([np.cos(angles), np.sin(angles), np.full(DIRECTIONS, -0.64)], 1, dtype="f4")


_POOLING = _pooling()
_CHANNELS = _channels()


def histograms(pyramid: Pyramid, frames: Floats) -> Floats:
    """(N, SIZE), as the square roots of shares, so of unit length."""
    patches = pyramid.patches(frames, SIDE, STEP)
    pooled = np.empty((len(frames), DIRECTIONS, CELLS * CELLS), np.float32)
    for start in range(0, len(frames), CHUNK):
        pooled[start : start + CHUNK] = _pool(patches[start : start + CHUNK])
    sums = pooled.reshape(len(frames), SIZE)
    sums /= sums.sum(axis=1, keepdims=True) + 1e-6
    return np.sqrt(sums, out=sums)


def _pool(patches: Floats) -> Floats:
    # Differences are taken along the flat array. Those that cross an edge have no weight.
    flat = patches.ravel()
    gradients = np.zeros((3, len(flat)), np.float32)
    np.subtract(flat[2:], flat[:-2], out=gradients[0, 1:-1])
    np.subtract(flat[2 * SIDE :], flat[: -2 * SIDE], out=gradients[1, SIDE:-SIDE])
    np.sqrt(gradients[0] ** 2 + gradients[1] ** 2, out=gradients[2])
    channels = _CHANNELS @ gradients
    np.maximum(channels, 0, out=channels)
    pooled = channels.reshape(-1, SIDE * SIDE) @ _POOLING
    return pooled.reshape(DIRECTIONS, len(patches), -1).transpose(1, 0, 2)
