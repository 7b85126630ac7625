"""A photo of many objects, described once, at a resolution that follows its size."""

import math
from itertools import pairwise, product

import numpy as np

from indexer.execution.threads import in_parallel
from indexer.search.detect.points import Points
from indexer.search.verify.pictures import Bitmap
from model.features.local import LocalFeatures, View, extract, joined, resample
from model.imaging import Decoder, Picture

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
# Pixels for each point, at these scales: an enlarged photo has the smaller objects.
SPACING = ((0.5, 1.5), (220, 150))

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
        self._spacing = float(np.interp(scale, *SPACING))
        self._pixels = resample(bitmap.pixels, seen)
        spans = [list(pairwise(_cuts(side, TILE))) for side in seen]
        tiles = joined(list(in_parallel(self._tile, product(*spans))))
        wholes = in_parallel(lambda view: extract(bitmap.pixels, bitmap.size, view), WHOLE_VIEWS)
        self.points = Points(joined([tiles, *wholes]))

        grid = np.array([len(_cuts(side, WINDOW)) - 1 for side in seen])
        cells = (tiles.frames[:, :2] / bitmap.size * grid).astype(int) @ [grid[1], 1]
        self.windows = [np.flatnonzero(cells == cell) for cell in np.unique(cells)]
        self.whole = np.arange(len(tiles), len(self.points.features))

    def _tile(self, spans: tuple[tuple[int, int], ...]) -> LocalFeatures:
        start, end = np.transpose(spans)
        left, top = corner = np.maximum(start - TILE_MARGIN, 0)
        right, bottom = end + TILE_MARGIN
        pixels = self._pixels[top:bottom, left:right]
        height, width = pixels.shape[:2]
        view = View(width * height, math.ceil(width * height / self._spacing))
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
