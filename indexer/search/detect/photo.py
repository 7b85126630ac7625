"""A photo of many objects, described once, at a resolution that follows its size."""

import math
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from indexer.execution.threads import in_parallel
from indexer.search.verify.pictures import Bitmap
from model.features.local import LocalFeatures, View, extract, joined, resample
from model.imaging import Decoder, Picture

Rows = NDArray[np.intp]

# The detector sees a small photo enlarged, and a large one at half its width.
MOST_ENLARGEMENT = 2.5
USUAL_AREA = 2_000_000
LARGEST_AREA = 16_000_000
LONGEST_SIDE = 32_000  # OpenCV cannot warp a longer picture
DECODE_SIDE = 1400

# In the pixels that the detector sees.
TILE = 700
TILE_MARGIN = 24
WINDOW = 350  # the points of one window vote together
PIXELS_A_POINT = 160

# An object that is larger than a tile is found in the whole photo, which is also seen at a slant.
WHOLE_VIEWS = tuple(View(480 * 360, 600, stretch) for stretch in (1, 1.8, 1 / 1.8))


def decoded(decoder: Decoder, data: bytes) -> Picture:
    """With at least the pixels that the detector is to see, if the file has them."""
    picture = decoder.decode(data, DECODE_SIDE)
    size = (picture.width, picture.height)
    side = math.floor(min(size) * min(_scale(size), 1))
    return picture if min(picture.image.size) >= side else decoder.decode(data, side)


def bitmap_of(picture: Picture) -> Bitmap:
    size = (picture.width, picture.height)
    held = _scaled(size, min(_scale(size), 1))
    image = picture.image if held == picture.image.size else picture.resized(held)
    return Bitmap(np.asarray(image), size)


class Photo:
    """Its points, in `windows` that each hold a few objects at most, however many there are."""

    def __init__(self, bitmap: Bitmap) -> None:
        self.bitmap = bitmap
        scale = _scale(bitmap.size)
        seen = _scaled(bitmap.size, scale)
        self._pixels = resample(bitmap.pixels, seen)
        spans = [list(pairwise(_cuts(side, TILE))) for side in seen]
        tiles = joined(list(in_parallel(self._tile, product(*spans))))
        wholes = in_parallel(lambda view: extract(bitmap.pixels, bitmap.size, view), WHOLE_VIEWS)
        self.features = joined([tiles, *wholes])

        grid = np.array([len(_cuts(side, WINDOW)) - 1 for side in seen])
        cells = (tiles.frames[:, :2] / bitmap.size * grid).astype(int) @ [grid[1], 1]
        self.windows = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
        self.whole = np.arange(len(tiles), len(self.features))
        self._by_x = np.argsort(self.features.frames[:, 0])
        self._places = self.features.frames[self._by_x, :2].T.copy()

    def points(self, rows: Rows) -> LocalFeatures:
        features = self.features
        return LocalFeatures(features.size, features.frames[rows], features.descriptors[rows])

    def rows_around(self, outline: NDArray[np.float32]) -> Rows:
        """The points in the box around an outline."""
        (left, top), (right, bottom) = outline.min(axis=0), outline.max(axis=0)
        x, y = self._places
        column = slice(*x.searchsorted([left, right]))
        return self._by_x[column][(y[column] >= top) & (y[column] <= bottom)]

    def _tile(self, spans: tuple[tuple[int, int], ...]) -> LocalFeatures:
        start, end = np.transpose(spans)
        left, top = corner = np.maximum(start - TILE_MARGIN, 0)
        right, bottom = end + TILE_MARGIN
        pixels = self._pixels[top:bottom, left:right]
        height, width = pixels.shape[:2]
        view = View(width * height, width * height // PIXELS_A_POINT + 1)
        found = extract(pixels, (width, height), view)
        frames = found.frames + np.array([*corner, 0, 0], np.float32)
        is_own = ((frames[:, :2] >= start) & (frames[:, :2] < end)).all(axis=1)
        across, down = np.divide(self.bitmap.size, self._pixels.shape[1::-1])
        frames *= np.array([across, down, math.sqrt(across * down), 1], np.float32)
        return LocalFeatures(self.bitmap.size, frames[is_own], found.descriptors[is_own])


def _scale(size: tuple[int, int]) -> float:
    """The pixels that the detector sees for each of the photo's own, along a side."""
    area = math.prod(size)
    seen = min(max(area / 4, USUAL_AREA), LARGEST_AREA)
    return min(math.sqrt(seen / area), MOST_ENLARGEMENT, LONGEST_SIDE / max(size))


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _cuts(length: int, step: int) -> list[int]:
    """The ends of equal parts of about `step`."""
    parts = max(round(length / step), 1)
    return [length * part // parts for part in range(parts + 1)]
