"""Telling near twins apart, such as two labels that differ only in their year.

Over the whole picture the query agrees with all of them. So the twins are first compared with
one another, and the query is then compared with each of them just where they differ.
"""

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from indexer.search.verify import outlines, stack
from indexer.search.verify.pictures import Bitmap
from indexer.search.verify.verification import Verification
from model.features.pyramid import Floats
from model.lazy import lazy

MOST_TWINS = 8  # that a candidate is compared with
CLOSE = 0.5  # the agreement with the query from which a match may be a near twin
SAME_OUTLINE = 0.8  # the overlap of two twins in the query, at least
SHARED = 0.7  # the share of their marks that two near twins have in common, at least
DIFFERENT = 0.06  # the squared difference of two spots, over their energy, from which they differ
ABOVE_USUAL = 12.0  # times the usual difference between the two, which a spot must also exceed
NOISY = 0.02  # the usual difference beyond which their own noise would pass for another mark
FEWEST_PIXELS = 12  # of a spot
MOST_SPOTS = 12
NOISE_SPOTS = 40
SMALLEST_SIDE = 48  # of the canvas
LENS_BLUR = 1.0  # in pixels of the canvas

Spot = tuple[slice, slice]
Thumbnails = Callable[[int], Bitmap]  # by image id


@dataclass(frozen=True)
class TwinEvidence:
    """Both are 0 for a candidate that has no near twin, or fits the query where they differ."""

    twin_fits_better: float = 0.0  # near 1 if the query is like a twin there, 0.5 if like neither
    twin_misfit: float = 0.0  # how unlike the query it is there, in units of the twins' difference


class Twins:
    """The matches that lie in the query just where the best one does."""

    def __init__(
        self, query: Bitmap, thumbnails: Thumbnails, members: dict[int, Verification]
    ) -> None:
        """`members` are by image id, the best first."""
        self._thumbnails = thumbnails
        first_id, self._first = next(iter(members.items()))
        first = thumbnails(first_id)
        height, width = np.maximum(first.pixels.shape[:2], SMALLEST_SIDE).tolist()
        self._canvas = width, height
        to_canvas = np.diag([width / first.size[0], height / first.size[1], 1])
        self._from_query = to_canvas @ self._first.homography
        marks, reached = stack.layer(first, to_canvas, self._canvas)
        seen, self._reached = stack.layer(query, self._from_query, self._canvas)
        self._target = stack.Target(marks, reached * self._reached)
        self._query = self._target.bend(seen)
        chosen = list(members.items())[:MOST_TWINS]
        self._layers = {image_id: self._layer(image_id, found) for image_id, found in chosen}

    def takes(self, found: Verification) -> bool:
        return _are_twins(self._first, found)

    def evidence(
        self, image_id: int, found: Verification, without: Container[int] = ()
    ) -> TwinEvidence:
        """The images in `without` are no rivals of this one, being pictures of its item."""
        own = self._layers.get(image_id) or self._layer(image_id, found)
        others = [
            layer
            for other, layer in self._layers.items()
            if other != image_id and other not in without
        ]
        pairs = [(0.0, 0.0), *(self._compare(own, other) for other in others)]
        return TwinEvidence(*np.max(pairs, axis=0).tolist())

    def _layer(self, image_id: int, found: Verification) -> "_Layer":
        to_canvas = self._from_query @ np.linalg.inv(found.homography)
        marks, reached = stack.layer(self._thumbnails(image_id), to_canvas, self._canvas)
        return _Layer(self._target.bend(marks), reached * self._reached > 0)

    def _compare(self, own: "_Layer", other: "_Layer") -> tuple[float, float]:
        inside = own.reached & other.reached
        gaps = stack.energy(own.marks - other.marks) / (own.energy + other.energy + 1e-3)
        either = inside & (np.maximum(own.energy, other.energy) > stack.MARKED)
        # Marks that only one of them has may be a stamp or a caption on the very same thing.
        both = inside & (np.minimum(own.energy, other.energy) > stack.MARKED)
        if not both.any() or np.mean(gaps[either] < DIFFERENT) < SHARED:
            return 0.0, 0.0

        # Two files of one picture differ a little everywhere, and twins far more in a few spots.
        usual = float(np.median(gaps[both]))
        if usual > NOISY:
            return 0.0, 0.0
        least = max(DIFFERENT, ABOVE_USUAL * usual)
        totals = np.zeros(4)
        for spot in _spots(both & (gaps > least)):
            theirs = other.marks[spot]
            apart = own.unexplained(theirs, spot)
            if apart >= least * np.vdot(theirs, theirs):
                ours = self._query[spot]
                from_own = own.unexplained(ours, spot)
                from_other = other.unexplained(ours, spot)
                totals += apart, from_own, from_other, float(np.vdot(ours, ours))
        apart, from_own, from_other, strength = totals.tolist()
        if not apart:
            return 0.0, 0.0
        misfit = (from_own - self._noise * strength) / apart
        return from_own / (from_own + from_other + 1e-6), min(max(misfit, 0), 1)

    @lazy
    def _noise(self) -> float:
        """The share of a spot of the query that is usually unexplained, even by the right image."""
        layer = next(iter(self._layers.values()))
        marked = np.argwhere(layer.reached & (layer.energy > 2 * stack.MARKED))
        shares = [0.0] * (not len(marked))
        for y, x in marked[:: len(marked) // NOISE_SPOTS + 1].tolist():
            spot = np.s_[max(y - 5, 0) : y + 6, max(x - 5, 0) : x + 6]
            ours = self._query[spot]
            shares.append(layer.unexplained(ours, spot) / (float(np.vdot(ours, ours)) + 1e-6))
        return float(np.median(shares))


class _Layer:
    """One twin on the canvas."""

    def __init__(self, marks: Floats, reached: NDArray[np.bool_]) -> None:
        self.marks = marks
        self.reached = reached
        self.energy = stack.energy(marks)
        blurred = cv2.GaussianBlur(marks, (0, 0), LENS_BLUR)
        self._variations = np.dstack([marks, blurred, *np.gradient(marks), np.ones_like(marks)])

    def unexplained(self, marks: Floats, spot: Spot) -> float:
        """The squared difference in a spot, beyond another contrast, blur or a slight shift."""
        terms = self._variations[spot].reshape(marks.size, -1)
        weights = np.linalg.lstsq(terms, marks.ravel())[0]
        return float(np.square(marks.ravel() - terms @ weights).sum())


def _spots(mask: NDArray[np.bool_]) -> list[Spot]:
    """The boxes around a mask's largest connected parts."""
    boxes = cv2.connectedComponentsWithStats(mask.astype(np.uint8))[2][1:].tolist()
    largest = sorted(boxes, key=lambda box: -box[4])[:MOST_SPOTS]
    return [
        np.s_[max(y - 1, 0) : y + height + 1, max(x - 1, 0) : x + width + 1]
        for x, y, width, height, area in largest
        if area >= FEWEST_PIXELS
    ]


def twins_among(
    query: Bitmap, thumbnails: Thumbnails, matches: Iterable[tuple[int, Verification]]
) -> list[Twins]:
    """One set for each place in the query that has two or more."""
    places: list[dict[int, Verification]] = []
    for image_id, found in sorted(matches, key=lambda item: -item[1].strength):
        for members in places:
            if _are_twins(next(iter(members.values())), found):
                members[image_id] = found
                break
        else:
            places.append({image_id: found})
    return [Twins(query, thumbnails, members) for members in places if len(members) > 1]


def _are_twins(first: Verification, second: Verification) -> bool:
    pair = first, second
    if not all(each.is_upright_match and each.appearance.agreement >= CLOSE for each in pair):
        return False
    return outlines.similarity(first.footprint, second.footprint) >= SAME_OUTLINE
