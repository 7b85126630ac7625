"""From a picture file or a stored image to the query that a search takes."""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image as Pillow

from indexer.errors import ModelChanged, NotFound
from indexer.records import Image
from indexer.search.descriptors import DescriptorExtractor
from indexer.search.types import Query
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.imaging import Box, Picture, Pixels

if TYPE_CHECKING:
    from indexer.search.query import QueryPicture


class QueryBuilder:
    """A query's `picture` is made only when a rerank asks, and OpenCV is imported only then."""

    def __init__(self, store: Store, originals: Originals, extractor: DescriptorExtractor) -> None:
        self._store = store
        self._originals = originals
        self._extractor = extractor
        self._table = store.descriptors(extractor.model)

    def of_file(self, data: bytes, box: Box | None = None, *, bulk: bool = False) -> Query:
        """`bulk` is for a caller that has a worker on every core."""
        picture, descriptor = self._extractor.extract(data, box, bulk=bulk)
        return Query(
            descriptor,
            origin=(box.x0, box.y0) if box else (0, 0),
            warning=picture.warning,
            picture=cache(partial(self._picture_of_file, data, box, picture, bulk)),
        )

    def of_image(self, image: Image, box: Box | None = None) -> Query:
        """Only a box needs the original."""
        if box is not None:
            return replace(self.of_file(self._originals.read(image), box), image_id=image.id)
        descriptors = self._table.fetch([image.id])[1]
        if not len(descriptors):
            if self._store.state().generation != self._table.model.generation:
                raise ModelChanged
            raise NotFound(f"The image {image.name} has just been deleted.")
        picture = cache(partial(self._picture_of_image, image))
        return Query(descriptors[0], image_id=image.id, picture=picture)

    def of_noise(self) -> Query:
        """For a warm-up: a small picture that matches nothing, and so takes every pass."""
        pixels = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
        picture = cache(partial(self._query_picture, _as_picture(pixels), bulk=False))
        return Query(self._embed_crop(pixels, bulk=False), picture=picture)

    def _picture_of_file(
        self, data: bytes, box: Box | None, picture: Picture, bulk: bool
    ) -> QueryPicture:
        from indexer.search.query import DECODE_SIDE

        if min(picture.image.size) < min(DECODE_SIDE, picture.width, picture.height):
            picture = self._extractor.decoder.decode(data, DECODE_SIDE, box)  # in more detail
        return self._query_picture(picture, bulk)

    def _query_picture(self, picture: Picture, bulk: bool) -> QueryPicture:
        from indexer.search.local.features import pixels_of
        from indexer.search.pictures import Bitmap
        from indexer.search.query import LARGEST_AREA, QueryPicture

        bitmap = Bitmap(pixels_of(picture, LARGEST_AREA), (picture.width, picture.height))
        return QueryPicture(bitmap, partial(self._embed_crop, bulk=bulk))

    def _picture_of_image(self, image: Image) -> QueryPicture:
        from indexer.search.pictures import Described
        from indexer.search.query import QueryPicture

        rows = self._store.keypoints.with_thumbnails([image.id])
        keypoints, thumbnail = rows.get(image.id, (None, b""))
        stored = Described.stored(image, keypoints, thumbnail)
        return QueryPicture(stored.bitmap, partial(self._embed_crop, bulk=True), stored.features)

    def _embed_crop(self, crop: Pixels, bulk: bool) -> Descriptors:
        return self._extractor.embed_crop(_as_picture(crop), bulk=bulk)


def _as_picture(pixels: Pixels) -> Picture:
    return Picture(Pillow.fromarray(pixels), pixels.shape[1], pixels.shape[0], "")
