"""Parts of a photo, each a convex outline (N, 2) in its pixels."""

import math

import cv2
import numpy as np

from indexer.search.score.evidence import SAME_PLACE
from indexer.search.verify import outlines
from indexer.search.verify.pictures import Bitmap
from model.features.pyramid import Floats
from model.imaging import Pixels

UNIT_SQUARE = outlines.frame((1, 1))
FOREGROUND_SLACK = 0.012  # of a picture's size


class Outlines:
    """Parts of the photo that are taken."""

    def __init__(self) -> None:
        self._outlines: list[Floats] = []
        self._boxes = np.empty((0, 4), np.float32)

    def add(self, outline: Floats) -> None:
        self._outlines.append(outline)
        self._boxes = np.vstack([self._boxes, [*outline.min(axis=0), *-outline.max(axis=0)]])

    def covering(self, outline: Floats, share: float = SAME_PLACE) -> list[int]:
        """The numbers of those that have `share` of the smaller of the two in common with it."""
        touching = (self._boxes < [*outline.max(axis=0), *-outline.min(axis=0)]).all(axis=1)
        numbers = np.flatnonzero(touching).tolist()
        return [n for n in numbers if outlines.overlap(outline, self._outlines[n]) >= share]


def box_around(points: Floats) -> Floats:
    """(4, 2), clockwise from the top left."""
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], np.float32)


def silhouette(picture: Bitmap) -> Floats:
    """The outline of a stored picture's object, without the slack that its foreground has."""
    outline = picture.foreground
    low, high = outline.min(axis=0), outline.max(axis=0)
    slack = FOREGROUND_SLACK * math.sqrt(math.prod(picture.size))
    is_inside = np.array([low > slack, high < np.array(picture.size) - slack])
    inner_low, inner_high = [low, high] + is_inside * np.minimum(slack, (high - low) / 4) * [
        [1],
        [-1],
    ]
    shares = (outline - low) / np.maximum(high - low, 1e-6)
    return np.asarray(inner_low + shares * (inner_high - inner_low), np.float32)


def grown(frame: Floats, margin: float) -> Floats:
    """Four corners with `margin`, a share of each side, added all round."""
    return np.asarray(frame + 2 * margin * (frame - frame.mean(axis=0)), np.float32)


def sides_of(frame: Floats) -> tuple[complex, complex]:
    """The mean of its top and bottom sides, and that of the left and right ones."""
    first, second, third, fourth = (complex(x, y) for x, y in frame.tolist())
    return (second + third - first - fourth) / 2, (third + fourth - first - second) / 2


def shape_of(frame: Floats, area: int) -> tuple[int, int]:
    """The size of a picture of about `area` pixels, in the proportions of four corners."""
    across, down = sides_of(frame)
    ratio = abs(across / down)
    return math.ceil(math.sqrt(area * ratio)), math.ceil(math.sqrt(area / ratio))


def squared_with(frame: Floats, guide: Floats) -> Floats:
    """Four corners with their own middle and lengths, and the directions of the guide's sides."""
    pairs = zip(sides_of(frame), sides_of(guide), strict=True)
    sides = np.array([theirs * abs(own / theirs) for own, theirs in pairs])
    steps = (UNIT_SQUARE - 0.5) @ np.transpose([sides.real, sides.imag])
    return np.asarray(frame.mean(axis=0) + steps, np.float32)


def visible(outline: Floats, photo: Bitmap) -> Floats:
    """The part of an outline that lies in the photo. A slight overhang adds no corners."""
    inside = outlines.intersection(outline, outlines.frame(photo.size))
    kept = outline if outlines.area(inside) > 0.95 * outlines.area(outline) else inside
    return np.asarray(kept.clip(0, photo.size), np.float32)


def upright(photo: Bitmap, frame: Floats, size: tuple[int, int]) -> Pixels:
    """The pixels within four corners, as a picture of `size`."""
    to_canvas = cv2.getPerspectiveTransform(frame, outlines.frame(size))
    return photo.warped(to_canvas, size, math.sqrt(math.prod(size) / outlines.area(frame)))
