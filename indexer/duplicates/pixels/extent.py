"""What a picture shows beyond another that lies on it: more of the scene, or only a margin."""

import math
from dataclasses import dataclass

import numpy as np

from indexer.duplicates.pixels.margins import Mask, margin_mask
from indexer.duplicates.pixels.overlay import (
    OTHER_COLOUR,
    RIM,
    Placement,
    drawn_on,
    eroded,
    grey,
    scaled,
    without_frames,
)
from model.imaging import Pixels

PIXELS = 120_000
NEGLIGIBLE = 0.01  # of the shared area
FILL_TOLERANCE = 6  # grey levels
FILL_SHARE = 0.95
FRAME_EDGE = 0.4  # the share of its inner edge along which a frame stands out


@dataclass(frozen=True)
class Surplus:
    """Each as a share of the area that both pictures show."""

    scene: float
    margin: float


def surplus(picture: Pixels, other: Pixels, placement: Placement) -> Surplus:
    picture = scaled(picture, min(1, math.sqrt(3 * PIXELS / picture.size)))
    drawn, covered = drawn_on(picture, other, placement)
    shared = without_frames(picture, drawn, covered)
    outside = eroded(~shared, 1)
    scene = outside & ~margin_mask(grey(picture))
    if scene.any() and _is_one_colour(picture[scene]):  # the corners of a picture set at an angle
        scene[:] = False
    margin = outside & ~scene
    if not _is_frame(picture, margin, shared):
        margin[:] = False
    shares = np.array([scene.sum(), margin.sum()]) / max(1, shared.sum())
    return Surplus(*np.where(shares > NEGLIGIBLE, shares, 0).tolist())


def _is_one_colour(pixels: Pixels) -> bool:
    gaps = np.abs(pixels - np.median(pixels, axis=0)).max(axis=1)
    return bool((gaps <= FILL_TOLERANCE).mean() >= FILL_SHARE)


def _is_frame(picture: Pixels, margin: Mask, shared: Mask) -> bool:
    """Whether the margin stands out from the picture. A backdrop that continues does not."""
    rim = shared & ~eroded(~margin, RIM + 2)
    if not rim.any():
        return False
    gaps = np.abs(picture[rim] - np.median(picture[margin], axis=0)).max(axis=1)
    return bool((gaps > OTHER_COLOUR).mean() > FRAME_EDGE)
