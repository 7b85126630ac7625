"""How far the worst region of two overlaid pictures differs, beyond what compression explains.

Compression and resampling leave errors all over a picture, larger where it has more contrast. A
changed word or a moved subject leaves one in a single place. So each region's error is set
against what is typical of this pair at that contrast.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from indexer.duplicates.pixels.margins import Mask
from indexer.duplicates.pixels.overlay import Overlay, Placement, drawn_on, eroded, snapped
from indexer.duplicates.pixels.tones import equalised, is_grey
from model.features.pyramid import Floats
from model.imaging import Pixels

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
EQUAL_SHARE = 0.9  # of the pixels at edges. If so many are equal, nothing has compressed them
EDITED = 6  # levels by which another pixel must then differ


def differs_in_exact_pixels(first: Pixels, second: Pixels, placement: Placement) -> bool:
    """Whether two pictures are equal pixel for pixel but for a few, as two sprites may be."""
    if sorted(first.shape) != sorted(second.shape):
        first = _without_repeats(first)
        second = _without_repeats(second)
    whole = snapped(first, second, placement)
    if whole is None or sorted(first.shape) != sorted(second.shape):
        return False
    if _fits_a_palette(first) != _fits_a_palette(second) or is_grey(first) != is_grey(second):
        return False  # one has lost its rare colours, or all
    gaps = cv2.absdiff(first, drawn_on(first, second, whole)[0]).max(axis=2)
    at_edges = cv2.morphologyEx(first, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).any(axis=2)
    equal = (gaps[at_edges] == 0).sum()
    return bool(gaps.max() > EDITED and equal >= EQUAL_SHARE * max(1, at_edges.sum()))


def _without_repeats(pixels: Pixels) -> Pixels:
    """Undoes an enlargement that repeats each pixel a whole number of times."""
    rows = np.flatnonzero((pixels[1:] != pixels[:-1]).any(axis=(1, 2))) + 1
    columns = np.flatnonzero((pixels[:, 1:] != pixels[:, :-1]).any(axis=(0, 2))) + 1
    factor = np.gcd.reduce([*rows, *columns, *pixels.shape[:2]])
    return np.ascontiguousarray(pixels[::factor, ::factor])


def _fits_a_palette(pixels: Pixels) -> bool:
    return Image.fromarray(pixels).getcolors(256) is not None


def worst_difference(pair: Overlay) -> float:
    """The largest of the differences in fine detail, in broad areas and in colour.

    It is at most 1 between copies.
    """
    pair = equalised(pair)
    first = _luma_and_chroma(pair.first)
    second = _luma_and_chroma(pair.second)
    fine = _worst(first[..., :1], second[..., :1], pair.shared, FINE)

    first = _reduced(first)
    second = _reduced(second)
    shared = _reduced(pair.shared.astype(np.float32)) > 0.99
    if not shared.any():
        return fine
    coarse = _worst(first[..., :1], second[..., :1], shared, COARSE)
    saturation = (_power(second[shared, 1:]) + 1) / (_power(first[shared, 1:]) + 1)
    chroma = first[..., 1:] * np.float32(np.clip(saturation, *SATURATION_RANGE))
    return max(fine, coarse, _worst(chroma, second[..., 1:], shared, COLOUR))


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
