"""Two pictures laid over each other, pixel on pixel.

A placement is a 3 x 3 affine matrix from the first picture to the second. Both count from 0 to 1
across and down, so one placement holds for thumbnails and originals alike.
"""

import math
from contextlib import suppress
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from indexer.duplicates.pixels.margins import Mask, margin_mask
from model.imaging import Pixels

Placement = NDArray[np.float64]

REFINING_PIXELS = 200_000
REFINING_STEPS = 12
MOST_SHEAR = 0.012
MOST_STRETCH = 0.025  # of one side against the other, unless the whole picture was squeezed
RIM = 3  # pixels along the edge of the shared area, where resampling mixes in what lies outside
OTHER_COLOUR = 12  # grey levels
FRAME_SHARE = 0.6


@dataclass(frozen=True)
class Overlay:
    """Both pictures (H, W, 3) on the pixels of the coarser one."""

    first: Pixels
    second: Pixels
    shared: Mask  # (H, W): where both show the picture


def overlay(first: Pixels, second: Pixels, placement: Placement) -> Overlay:
    if magnification(first, second, placement) < 1:
        swapped = _on_first(second, first, inverse(placement))
        return Overlay(swapped.second, swapped.first, swapped.shared)
    return _on_first(first, second, placement)


def magnification(first: Pixels, second: Pixels, placement: Placement) -> float:
    """How many pixels of the second lie along one of the first."""
    return math.sqrt(abs(np.linalg.det(placement)) * _area(second) / _area(first))


def region(left: float, top: float, width: float, height: float) -> Placement:
    """From a region to the picture that it is part of."""
    return np.array([[width, 0, left], [0, height, top], [0, 0, 1]], np.float64)


def inverse(placement: Placement) -> Placement:
    return np.asarray(np.linalg.inv(placement), np.float64)


def refined(first: Pixels, second: Pixels, placement: Placement, pixels: int) -> Placement:
    """Corrected to a fraction of a pixel by ECC (Evangelidis and Psarakis, 2008).

    The work is done at about so many `pixels`. If it does not converge, nothing changes.
    """
    ratio = magnification(first, second, placement)
    if ratio < 1:
        return inverse(refined(second, first, inverse(placement), pixels))
    scale = min(1, math.sqrt(pixels / _area(first)))
    template = grey(scaled(first, scale))
    moving = grey(scaled(second, scale / ratio))
    # If only one picture has a frame, ECC would align the other's edge with it. So it is masked.
    inside = eroded(~margin_mask(moving), RIM) if _has_hard_margin(moving) else None
    start = in_pixels(placement, template, moving)[:2].astype(np.float32)
    criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, REFINING_STEPS, 2e-5)
    mask = np.ones_like(moving) if inside is None else inside.astype(np.uint8)
    _clear_rim(mask)
    with suppress(cv2.error):
        _, found = cv2.findTransformECC(
            template, moving, start, cv2.MOTION_AFFINE, criteria, mask, 3
        )
        matrix = np.vstack([found, [0, 0, 1]])
        placement = inverse(_to_pixels(moving)) @ matrix @ _to_pixels(template)
    return placement


def snapped(first: Pixels, second: Pixels, placement: Placement) -> Placement | None:
    """The whole of one picture on the whole of the other, if the placement is close to that."""
    rounding = 1.5 / min(*first.shape[:2], *second.shape[:2])
    whole = placement.round()
    is_close = np.abs(placement - whole).max() < MOST_SHEAR + rounding
    return whole if is_close and abs(round(np.linalg.det(whole))) == 1 else None


def keeps_shape(first: Pixels, second: Pixels, placement: Placement) -> bool:
    """Whether an edit could give this placement. A skew means that the camera has moved."""
    across, down = in_pixels(placement, first, second)[:2, :2].T
    lengths = np.linalg.norm([across, down], axis=1)
    rounding = 1.5 / min(*first.shape[:2], *second.shape[:2])
    if not lengths.min() > 0 or abs(across @ down) / lengths.prod() > MOST_SHEAR + rounding:
        return False
    is_whole = snapped(first, second, placement) is not None
    return bool(is_whole or lengths.max() / lengths.min() < 1 + MOST_STRETCH + rounding)


def drawn_on(canvas: Pixels, picture: Pixels, placement: Placement) -> tuple[Pixels, Mask]:
    """`picture` on the pixels of `canvas`, and which of those it covers."""
    height, width = canvas.shape[:2]
    steps = np.linalg.norm(in_pixels(inverse(placement), picture, canvas)[:2, :2], axis=0)
    size = (np.where(steps < 0.98, steps, 1) * picture.shape[1::-1]).round().clip(1).astype(int)
    source = np.asarray(Image.fromarray(picture).resize(size.tolist(), Image.Resampling.LANCZOS))
    matrix = in_pixels(placement, canvas, source)[:2]
    backwards = cv2.WARP_INVERSE_MAP
    drawn = cv2.warpAffine(
        source, matrix, (width, height), None, backwards | cv2.INTER_CUBIC, cv2.BORDER_REPLICATE
    )
    ones = np.ones(source.shape[:2], np.uint8)
    covered = cv2.warpAffine(ones, matrix, (width, height), None, backwards | cv2.INTER_NEAREST)
    return np.asarray(drawn, np.uint8), covered > 0


def without_frames(first: Pixels, second: Pixels, covered: Mask) -> Mask:
    """The `covered` pixels, less any bars or frame that only one of the pictures has.

    A margin that both have stays in, so that a word added to it is seen.
    """
    greys = grey(first), grey(second)
    differs = cv2.absdiff(first, second).max(axis=2) > OTHER_COLOUR
    shared = covered.copy()
    for each in greys:
        margin = margin_mask(each) & covered
        if margin.any() and differs[margin].mean() > FRAME_SHARE:
            shared &= ~margin
    return shared


def grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def scaled(pixels: Pixels, across: float, down: float | None = None) -> Pixels:
    """Reduced by averaging areas."""
    height, width = pixels.shape[:2]
    size = max(1, round(width * across)), max(1, round(height * (down or across)))
    if size == (width, height):
        return pixels
    return np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)


def eroded(mask: Mask, pixels: int) -> Mask:
    """Shrink a mask by so many pixels, except where it touches the picture's border."""
    return cv2.erode(mask.view(np.uint8), np.ones((2 * pixels + 1,) * 2, np.uint8)) > 0


def _on_first(first: Pixels, second: Pixels, placement: Placement) -> Overlay:
    drawn, covered = drawn_on(first, second, placement)
    shared = eroded(without_frames(first, drawn, covered), RIM)
    if snapped(first, second, placement) is None:  # the second's frame may lie just outside
        _clear_rim(shared)
    return Overlay(first, drawn, shared)


def _clear_rim(mask: np.ndarray) -> None:
    mask[:RIM] = mask[-RIM:] = mask[:, :RIM] = mask[:, -RIM:] = 0


def _has_hard_margin(picture: Pixels) -> bool:
    """Whether its margin is a frame around a full picture, and not the paper around a text."""
    margin = margin_mask(picture)
    rim = ~margin & ~eroded(~margin, RIM)
    if not rim.any():
        return False
    differs = np.abs(picture[rim] - np.median(picture[margin])) > OTHER_COLOUR
    return bool(differs.mean() > FRAME_SHARE and (~margin).mean() > 0.3)


def _area(pixels: Pixels) -> int:
    return int(pixels.shape[0] * pixels.shape[1])


def _to_pixels(pixels: Pixels) -> Placement:
    """OpenCV counts from the middle of the first pixel."""
    height, width = pixels.shape[:2]
    return np.array([[width, 0, -0.5], [0, height, -0.5], [0, 0, 1]], np.float64)


def in_pixels(placement: Placement, first: Pixels, second: Pixels) -> Placement:
    return _to_pixels(second) @ placement @ inverse(_to_pixels(first))
