"""What a picture shows beyond another that lies on it: more of the scene, or only a margin."""

import math
from dataclasses import dataclass

import numpy as np

from indexer.duplicates.margins import margin_mask
from indexer.duplicates.overlay import Placement, drawn_on, eroded, grey, scaled, without_frames
from model.imaging import Pixels

PIXELS = 120_000
NEGLIGIBLE = 0.01  # of the shared area
FILL_TOLERANCE = 6  # grey levels
FILL_SHARE = 0.95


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
    shares = np.array([scene.sum(), (outside & ~scene).sum()]) / max(1, shared.sum())
    return Surplus(*np.where(shares > NEGLIGIBLE, shares, 0).tolist())


def _is_one_colour(pixels: Pixels) -> bool:
    gaps = np.abs(pixels - np.median(pixels, axis=0)).max(axis=1)
    return bool((gaps <= FILL_TOLERANCE).mean() >= FILL_SHARE)
