"""What the collection's models, and its colours, say of one place of a photo by itself."""

import io
from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image as Pillow

from indexer.search.detect.regions import box_around, shape_of, silhouette, upright
from indexer.search.loaded_models import ModelParts
from indexer.search.rankings import LargeRanking, Ranking
from indexer.search.selection import Shown
from indexer.search.verify.pictures import Bitmap
from model.features.pyramid import Floats
from model.imaging import Pixels
from model.lazy import lazy

CROP_AREA = 224 * 224

PALETTE_SIDE = 20  # cells
LIGHTNESS = 0.5  # its weight against hue, since shade changes it
DISPLACEMENT = 60.0  # the difference in CIELAB that a move across the whole picture counts as


class Crop:
    """The place as a query of its own. Each model runs at first need."""

    def __init__(
        self,
        photo: Bitmap,
        frame: Floats,
        parts: ModelParts,
        shown: Shown,
        warn: Callable[[str], None],
    ) -> None:
        self.pixels = upright(photo, frame, shape_of(frame, CROP_AREA))
        file = io.BytesIO()
        Pillow.fromarray(self.pixels).save(file, "JPEG", quality=95, subsampling=0)
        self._query = parts.queries.of_file(file.getvalue())
        self._searcher = parts.searcher
        self._shown = shown
        self._warn = warn
        self.ranking = Ranking(parts.searcher.neighbours, self._query, shown)

    @lazy
    def large(self) -> LargeRanking | None:
        """None if the collection has no such model, or it cannot be run."""
        own = self._searcher.neighbours
        if self._query.patches is not None:
            return LargeRanking(own, self._query, self._query.patches, self._shown)
        for builder, neighbours in self._searcher.other_models():
            if not builder.model.has_patches or not len(neighbours.table.page(0, 1)[0]):
                continue
            query = self._searcher.for_model(self._query, builder, self._warn)
            if query is not None and query.patches is not None:
                return LargeRanking(neighbours, query, query.patches, self._shown)
        return None

    def colour_distance(self, picture: Bitmap) -> float:
        """How far each part of either is from a part of the other with its colour, on average.

        A new design moves things about but keeps a product's colours, which its siblings lack.
        """
        box = box_around(silhouette(picture))
        ours = self._palette
        theirs = _palette(upright(picture, box, (4 * PALETTE_SIDE, 4 * PALETTE_SIDE)))
        squares = (ours**2).sum(axis=1)[:, None] + (theirs**2).sum(axis=1) - 2 * ours @ theirs.T
        return sum(float(np.sqrt(squares.min(axis).clip(0)).mean()) for axis in (0, 1)) / 2

    @lazy
    def _palette(self) -> Floats:
        return _palette(self.pixels)


def _palette(pixels: Pixels) -> Floats:
    """(cells, 5): the colour and the position of each cell, with the exposure evened out."""
    cells = cv2.resize(pixels, (PALETTE_SIDE, PALETTE_SIDE), interpolation=cv2.INTER_AREA)
    brightest = max(float(np.percentile(cells.max(axis=2), 95)), 1)
    colours = cv2.cvtColor((cells / brightest).clip(0, 1).astype(np.float32), cv2.COLOR_RGB2Lab)
    positions = np.indices(cells.shape[:2]).reshape(2, -1).T * DISPLACEMENT / PALETTE_SIDE
    return np.hstack([colours.reshape(-1, 3) * [LIGHTNESS, 1, 1], positions], dtype=np.float32)
