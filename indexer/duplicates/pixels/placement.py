"""Where one stored picture would lie on another, from their thumbnails and local features.

This reads no original, and turns away nearly every pair that is no copy.
"""

from collections.abc import Iterator
from enum import Flag, auto
from itertools import product

import cv2
import numpy as np

from indexer.duplicates.pixels.margins import Edges, content_edges
from indexer.duplicates.pixels.overlay import (
    Placement,
    drawn_on,
    eroded,
    grey,
    inverse,
    keeps_shape,
    magnification,
    refined,
    region,
    scaled,
    without_frames,
)
from indexer.records import Image
from indexer.search.verify.geometry import align
from indexer.search.verify.pictures import Described, decoded_thumbnail
from model.features.local import LocalFeatures
from model.features.pyramid import Floats
from model.imaging import Pixels
from model.lazy import lazy

SKETCH_SIDE = 16
SKETCH_CORRELATION = 0.85
SKETCHES_TRIED = 2
SCREENING_PIXELS = 12_000
DETAIL_CORRELATION = 0.85
CONVINCING = 0.98  # with this correlation of their detail, no other placement is tried
LEAST_SHARED = 0.25  # of the area of either; margins count too
SEARCH_SIDE = 48
TRIMS = np.geomspace(1, 0.68, 14)  # shares of a side that a trimmed copy may keep
TRIM_CORRELATION = 0.93

_WHOLE = np.eye(3)
_MIRROR = np.array([[-1.0, 0, 1], [0, 1, 0], [0, 0, 1]])
_QUARTER_TURN = np.array([[0.0, 1, 0], [-1, 0, 1], [0, 0, 1]])  # as numpy.rot90 does it
_TURNS = [np.linalg.matrix_power(_QUARTER_TURN, count) for count in range(4)]
_ORIENTATIONS = [*_TURNS, *(turn @ _MIRROR for turn in _TURNS)]
# Where each pixel of a sketch comes from, in those orientations.
_PLACES = np.arange(SKETCH_SIDE**2).reshape(SKETCH_SIDE, SKETCH_SIDE)
_REORDERINGS = np.array(
    [np.rot90(each, count).ravel() for each in (_PLACES, _PLACES[:, ::-1]) for count in range(4)]
)


class Ways(Flag):
    """How to look for a placement, in the order of their cost."""

    WHOLE = auto()  # the whole picture, with or without margins, turned by right angles or mirrored
    FEATURES = auto()
    MIRRORED_FEATURES = auto()
    TRIMMED = auto()  # by sliding one over the other, for pictures too smooth to have features
    ALL = WHOLE | FEATURES | MIRRORED_FEATURES | TRIMMED


class Thumbnail:
    """What placing needs of one picture. Each part is made at its first use."""

    def __init__(self, image: Image, features: bytes | None, jpeg: bytes) -> None:
        self.has_stored_features = features is not None
        self._stored = (image, features, jpeg)

    @lazy
    def features(self) -> LocalFeatures:
        return Described.stored(*self._stored).features

    @lazy
    def pixels(self) -> Pixels:
        image, _, jpeg = self._stored
        return decoded_thumbnail(jpeg, (image.width, image.height)).pixels

    @lazy
    def small(self) -> Pixels:
        area = self.pixels.shape[0] * self.pixels.shape[1]
        return scaled(self.pixels, min(1, (2 * SCREENING_PIXELS / area) ** 0.5))

    @lazy
    def sketches(self) -> list[tuple[Placement, Floats]]:
        """A position and a tiny copy, of the whole picture and of the part inside its margins."""
        picture = grey(self.pixels)
        height, width = picture.shape
        regions = dict.fromkeys([(0, 0, width, height), content_edges(picture)])
        return [_sketch(picture, edges) for edges in regions]


def place(first: Thumbnail, second: Thumbnail, ways: Ways = Ways.ALL) -> Placement | None:
    """The placement under which the two agree best, if they agree well."""
    best = None
    highest = DETAIL_CORRELATION
    for guess in _guesses(first, second, ways):
        for placement in _as_guessed_and_refined(first.small, second.small, guess):
            agreement = _agreement(first.small, second.small, placement)
            if agreement >= CONVINCING:
                return placement
            if agreement > highest:
                best = placement
                highest = agreement
    return best


def _as_guessed_and_refined(first: Pixels, second: Pixels, guess: Placement) -> Iterator[Placement]:
    if LEAST_SHARED <= abs(np.linalg.det(guess)) <= 1 / LEAST_SHARED:
        yield guess
        yield refined(first, second, guess, SCREENING_PIXELS)


def _guesses(first: Thumbnail, second: Thumbnail, ways: Ways) -> Iterator[Placement]:
    if Ways.WHOLE in ways:
        yield from _by_sketches(first, second)
    if Ways.FEATURES in ways:
        yield from _by_features(first.features, second.features)
    if Ways.MIRRORED_FEATURES in ways:
        for placement in _by_features(first.features.mirrored(), second.features):
            yield placement @ _MIRROR
    if Ways.TRIMMED in ways:
        yield from _by_sliding(first.small, second.small)
        yield from map(inverse, _by_sliding(second.small, first.small))


def _sketch(picture: Pixels, edges: Edges) -> tuple[Placement, Floats]:
    left, top, right, bottom = edges
    height, width = picture.shape
    inside = picture[top:bottom, left:right].astype(np.float32)
    sketch = cv2.resize(inside, (SKETCH_SIDE, SKETCH_SIDE), interpolation=cv2.INTER_AREA)
    # The added level makes two blank pictures alike, which would otherwise have no correlation.
    sketch = sketch - sketch.mean() + 0.5
    box = region(left / width, top / height, (right - left) / width, (bottom - top) / height)
    return box, np.asarray(sketch / np.linalg.norm(sketch), np.float32)


def _by_sketches(first: Thumbnail, second: Thumbnail) -> Iterator[Placement]:
    found = []
    for (our_box, ours), (their_box, theirs) in product(first.sketches, second.sketches):
        correlations = ours.ravel()[_REORDERINGS] @ theirs.ravel()
        for orientation, correlation in zip(_ORIENTATIONS, correlations.tolist(), strict=True):
            if correlation >= SKETCH_CORRELATION:
                found.append((correlation, their_box @ orientation @ inverse(our_box)))
    found.sort(key=lambda each: -each[0])
    return (placement for _, placement in found[:SKETCHES_TRIED])


def _by_features(first: LocalFeatures, second: LocalFeatures) -> Iterator[Placement]:
    alignment = align(first, second)
    if alignment is None:
        return
    tolerance = 0.005 * float(np.sqrt(np.prod(second.size)))
    matrix, kept = cv2.estimateAffinePartial2D(
        alignment.query_points, alignment.points, ransacReprojThreshold=tolerance, maxIters=50
    )
    if matrix is not None and kept.mean() >= 0.5:
        in_pixels = np.vstack([matrix, [0, 0, 1]])
        yield inverse(region(0, 0, *second.size)) @ in_pixels @ region(0, 0, *first.size)


def _by_sliding(part: Pixels, whole: Pixels) -> Iterator[Placement]:
    canvas = grey(scaled(whole, min(1, SEARCH_SIDE / max(whole.shape[:2]))))
    height, width = canvas.shape
    piece = grey(part)
    fit = min(width / piece.shape[1], height / piece.shape[0])
    highest = TRIM_CORRELATION
    best = []
    for trim in TRIMS:
        template = scaled(piece, fit * trim)
        scores = cv2.matchTemplate(canvas, template, cv2.TM_CCOEFF_NORMED)
        _, score, _, (left, top) = cv2.minMaxLoc(scores)
        if score > highest:
            highest = score
            down, across = template.shape
            best = [region(left / width, top / height, across / width, down / height)]
    yield from best


def _agreement(first: Pixels, second: Pixels, placement: Placement) -> float:
    """The correlation of their detail where they overlap."""
    if not keeps_shape(first, second, placement):
        return 0
    if magnification(first, second, placement) < 1:
        first, second, placement = second, first, inverse(placement)
    drawn, covered = drawn_on(first, second, placement)
    shared = eroded(without_frames(first, drawn, covered), 3)
    if shared.mean() < LEAST_SHARED / 2:
        return 0
    ours = _detail(first, shared)
    theirs = _detail(drawn, shared)
    # The constant lets two pictures without any detail agree.
    floor = 0.25 * len(ours)
    return float(
        (ours @ theirs + floor) / np.sqrt((ours @ ours + floor) * (theirs @ theirs + floor))
    )


def _detail(pixels: Pixels, shared: np.ndarray) -> Floats:
    """A band-pass filter that takes nothing from outside `shared`."""
    inside = shared.astype(np.float32)
    values = grey(pixels) * inside
    narrow, wide = (
        cv2.GaussianBlur(values, (0, 0), sigma)[shared]
        / cv2.GaussianBlur(inside, (0, 0), sigma)[shared]
        for sigma in (1, 3)
    )
    return np.asarray(narrow - wide, np.float32)
