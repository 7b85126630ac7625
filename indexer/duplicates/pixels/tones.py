"""Undoing what a copy may have been through: grey, other brightness, and lost sharpness."""

import math

import cv2
import numpy as np
from PIL import Image

from indexer.duplicates.pixels.overlay import Overlay, grey
from model.imaging import Pixels

SAMPLES = 40_000
GREY_CHROMA = 4  # levels between a pixel's channels
# The usual ways to make grey: Rec. 601, Rec. 709, and the mean.
GREY_MIXES = np.array([[0.299, 0.587, 0.114], [0.2126, 0.7152, 0.0722], [1 / 3, 1 / 3, 1 / 3]])
FULL_PALETTE = range(200, 257)  # a picture with so many colours has probably lost others
PALETTE_SLACK = 2
MOST_PALETTE_ERROR = 70  # levels
MOST_TONE_CHANGE = 60  # grey levels
LEAST_CONTRAST = 6  # below it, pictures differ only in tone, so tones are not matched
BLURS = (0.5, 0.7, 1.0, 1.4, 2.0, 2.8)  # standard deviations, in pixels
WORTHWHILE = 0.85  # a correction must leave at most this share of the error


def is_grey(pixels: Pixels) -> bool:
    """Of pixels (..., 3)."""
    return bool(np.quantile(np.ptp(pixels, axis=-1), 0.9995) <= GREY_CHROMA)


def sampled(pair: Overlay) -> tuple[Pixels, Pixels]:
    """Some of the shared pixels (N, 3) of each."""
    step = math.ceil(math.sqrt(pair.shared.size / SAMPLES))
    chosen = pair.shared[::step, ::step]
    return pair.first[::step, ::step][chosen], pair.second[::step, ::step][chosen]


def equalised(pair: Overlay) -> Overlay:
    """The same pair, with the same colours, tones and sharpness as far as one change does that."""
    return _same_sharpness(_same_tones(_same_colours(_same_palette(pair))))


def _swapped(pair: Overlay) -> Overlay:
    return Overlay(pair.second, pair.first, pair.shared)


def _same_palette(pair: Overlay) -> Overlay:
    """A GIF has lost the rare colours, so the other picture may differ where it has those."""
    first = Image.fromarray(pair.first)
    second = Image.fromarray(pair.second)
    ours = first.getcolors(256) or []
    theirs = second.getcolors(256) or []
    if theirs and not ours:
        return _swapped(_same_palette(_swapped(pair)))
    if theirs or len(ours) not in FULL_PALETTE or is_grey(pair.first):
        return pair
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.array([colour for _, colour in ours], np.uint8).tobytes())
    reduced = np.asarray(second.quantize(palette=palette, dither=Image.Dither.NONE).convert("RGB"))
    # An encoder does not always choose the nearest colour, so it is allowed a multiple of that gap.
    gaps = cv2.absdiff(reduced, pair.second).max(axis=2, keepdims=True).astype(np.int16)
    allowed = np.minimum(PALETTE_SLACK * gaps, MOST_PALETTE_ERROR)
    nearer = pair.second + (pair.first.astype(np.int16) - pair.second).clip(-allowed, allowed)
    return Overlay(pair.first, nearer.astype(np.uint8), pair.shared)


def _same_colours(pair: Overlay) -> Overlay:
    first, second = sampled(pair)
    if is_grey(first) == is_grey(second):
        return pair
    if is_grey(first):
        return _swapped(_same_colours(_swapped(pair)))
    errors = (first @ GREY_MIXES.T - second[:, 1:2]).std(axis=0)
    mixed = cv2.transform(pair.first, np.tile(GREY_MIXES[errors.argmin()], (3, 1)))
    return Overlay(np.asarray(mixed, np.uint8), pair.second, pair.shared)


def _same_tones(pair: Overlay) -> Overlay:
    """Histogram matching with one curve for all channels, so that other hues stay visible."""
    first, second = sampled(pair)
    if min(first.std(axis=0).max(), second.std(axis=0).max()) < LEAST_CONTRAST:
        return pair
    # Brightening clips highlights, which only the curve from the darker picture can repeat.
    forwards = _tone_curve(first, second)
    backwards = _tone_curve(second, first)
    errors = [
        WORTHWHILE * _error(first, second),
        _error(forwards[first], second),
        _error(first, backwards[second]),
    ]
    best = int(np.argmin(errors))
    if best == 1:
        return Overlay(forwards[pair.first], pair.second, pair.shared)
    if best == 2:
        return Overlay(pair.first, backwards[pair.second], pair.shared)
    return pair


def _tone_curve(source: Pixels, target: Pixels) -> Pixels:
    """A table (256,) that gives `source` the histogram of `target`."""
    counts = np.bincount(source.ravel(), minlength=256)
    middles = np.cumsum(counts) - counts / 2
    levels = np.arange(256)
    target_counts = np.bincount(target.ravel(), minlength=256)
    matched = np.searchsorted(np.cumsum(target_counts), middles).clip(0, 255)
    change = np.interp(levels, levels[counts > 0], (matched - levels)[counts > 0])
    change = change.clip(-MOST_TONE_CHANGE, MOST_TONE_CHANGE)
    return np.asarray((levels + change).round().clip(0, 255), np.uint8)


def _same_sharpness(pair: Overlay) -> Overlay:
    first = grey(pair.first)
    second = grey(pair.second)
    mask = pair.shared.view(np.uint8)
    for sharper, softer, is_first in (first, second, True), (second, first, False):
        least = WORTHWHILE * cv2.norm(sharper, softer, cv2.NORM_L2, mask)
        previous = math.inf
        chosen = None
        for sigma in BLURS:
            error = cv2.norm(_blurred(sharper, sigma), softer, cv2.NORM_L2, mask)
            if error >= previous:
                break
            previous = error
            chosen = sigma if error < least else None
        if chosen and is_first:
            return Overlay(_blurred(pair.first, chosen), pair.second, pair.shared)
        if chosen:
            return Overlay(pair.first, _blurred(pair.second, chosen), pair.shared)
    return pair


def _blurred(pixels: Pixels, sigma: float) -> Pixels:
    return np.asarray(cv2.GaussianBlur(pixels, (0, 0), sigma), np.uint8)


def _error(first: Pixels, second: Pixels) -> float:
    return float(cv2.norm(first, second, cv2.NORM_L2))
