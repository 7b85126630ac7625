"""How far the worst region of two overlaid pictures differs, beyond what compression explains.

Compression and resampling leave errors all over a picture, larger where it has more contrast. A
changed word or a moved subject leaves one in a single place. So each region's error is set
against what is typical of this pair at that contrast.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from indexer.duplicates.pixels.margins import Mask
from indexer.duplicates.pixels.overlay import Overlay, eroded
from indexer.duplicates.pixels.tones import equalised
from model.features.pyramid import Floats

WINDOW = 5  # pixels a side of a region
EDGE_CONTRAST = 4.0  # grey levels, from which a region tells how errors grow with contrast
SPREAD = 9  # pixels over which JPEG spreads the error of an edge
SATURATION_RANGE = (0.75, 1.35)


@dataclass(frozen=True)
class Tolerance:
    """A region's error may be `floor`, plus `factor` times the typical one."""

    floor: float  # grey levels
    factor: float
    most_noise: float  # what counts as typical in a smooth region, at most
    most_share: float  # the same as a share of the contrast


FINE = Tolerance(floor=5.0, factor=2.5, most_noise=3.0, most_share=0.25)
COARSE = Tolerance(floor=4.0, factor=2.5, most_noise=1.5, most_share=0.08)
COLOUR = Tolerance(floor=8.0, factor=2.5, most_noise=3.0, most_share=0.4)
COARSE_REDUCTION = 4


def worst_difference(pair: Overlay) -> float:
    """1 is the most that a copy shows."""
    return max(differences(pair))


def differences(pair: Overlay) -> tuple[float, float, float]:
    """In fine detail, in broad areas, and in colour."""
    pair = equalised(pair)
    first = _luma_and_chroma(pair.first)
    second = _luma_and_chroma(pair.second)
    fine = _worst(first[..., :1], second[..., :1], pair.shared, FINE)

    first = _reduced(first)
    second = _reduced(second)
    shared = _reduced(pair.shared.astype(np.float32)) > 0.99
    if not shared.any():
        return fine, 0, 0
    coarse = _worst(first[..., :1], second[..., :1], shared, COARSE)
    saturation = (_power(second[shared, 1:]) + 1) / (_power(first[shared, 1:]) + 1)
    chroma = first[..., 1:] * np.float32(np.clip(saturation, *SATURATION_RANGE))
    return fine, coarse, _worst(chroma, second[..., 1:], shared, COLOUR)


def _worst(first: Floats, second: Floats, shared: Mask, tolerance: Tolerance) -> float:
    """Of two arrays (H, W, C)."""
    inside = shared[..., None].astype(np.float32)
    error = _local_size(_blurred((first - second) * inside, 0.8))
    mean = (first + second) / 2
    contrast = _local_size(_blurred(mean, 0.8) - _blurred(mean, 2.5))
    contrast = np.asarray(cv2.dilate(contrast, np.ones((SPREAD, SPREAD), np.uint8)))

    counted = eroded(shared, 1)[::2, ::2]
    errors = error[::2, ::2][counted]
    contrasts = contrast[::2, ::2][counted]
    noise = min(_median(errors), tolerance.most_noise)
    at_edges = contrasts > EDGE_CONTRAST
    share = min(_median(errors[at_edges] / contrasts[at_edges]), tolerance.most_share)
    typical = np.maximum(noise, share * contrast)
    return float((error / (tolerance.floor + tolerance.factor * typical)).max())


def _luma_and_chroma(pixels: np.ndarray) -> Floats:
    converted = cv2.cvtColor(pixels, cv2.COLOR_RGB2YCrCb)
    return np.asarray(converted - np.array([0, 128, 128], np.float32))


def _reduced(values: Floats) -> Floats:
    height, width = values.shape[:2]
    size = max(1, width // COARSE_REDUCTION), max(1, height // COARSE_REDUCTION)
    return np.asarray(cv2.resize(values, size, interpolation=cv2.INTER_AREA), np.float32)


def _blurred(values: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), sigma), np.float32).reshape(values.shape)


def _local_size(values: Floats) -> Floats:
    """The root mean square (H, W) of values (H, W, C) around each pixel."""
    squares = cv2.blur(np.einsum("ijk,ijk->ij", values, values), (WINDOW, WINDOW))
    return np.asarray(np.sqrt(np.maximum(squares, 0)), np.float32)


def _median(values: Floats) -> float:
    return float(np.median(values)) if len(values) else 0.0


def _power(values: Floats) -> float:
    return float(np.sqrt(np.square(values).mean()))
