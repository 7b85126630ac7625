"""From a picture file or a stored image to the query that a search takes."""

from __future__ import annotations

import io
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image as Pillow

from indexer.errors import ModelChanged, NotFound
from indexer.execution.timing import Stages
from indexer.limits import Limits
from indexer.records import Image
from indexer.search.descriptors import DescriptorExtractor
from indexer.search.types import Query
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.imaging import Box, Decoder, Picture, Pixels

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

    def of_image(self, image: Image, box: Box | None = None, *, bulk: bool = False) -> Query:
        """Only a box needs the original."""
        if box is not None:
            query = self.of_file(self._originals.read(image), box, bulk=bulk)
            return replace(query, image_id=image.id)
        descriptors = self._table.fetch([image.id])[1]
        if not len(descriptors):
            if self._store.state().generation != self._table.model.generation:
                raise ModelChanged
            raise NotFound(f"The image {image.name} has just been deleted.")
        picture = cache(partial(self._picture_of_image, image, bulk))
        return Query(descriptors[0], image_id=image.id, picture=picture)

    def of_noise(self) -> Query:
        """For a warm-up, so outside the limits and the timings. It takes every pass of a rerank."""
        file = io.BytesIO()
        noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
        Pillow.fromarray(noise).save(file, "JPEG")
        extractor = replace(self._extractor, decoder=Decoder(), limits=Limits(), stages=Stages())
        return QueryBuilder(self._store, self._originals, extractor).of_file(file.getvalue())

    def _picture_of_file(
        self, data: bytes, box: Box | None, picture: Picture, bulk: bool
    ) -> QueryPicture:
        from indexer.search.local.features import pixels_of
        from indexer.search.pictures import Bitmap
        from indexer.search.query import DECODE_SIDE, LARGEST_AREA, QueryPicture

        size = (picture.width, picture.height)
        if min(picture.image.size) < min(DECODE_SIDE, *size):  # it was reduced for the model
            picture = self._extractor.decoder.decode(data, DECODE_SIDE, box)
        bitmap = Bitmap(pixels_of(picture, LARGEST_AREA), size)
        return QueryPicture(bitmap, partial(self._embed_crop, bulk=bulk))

    def _picture_of_image(self, image: Image, bulk: bool) -> QueryPicture:
        from indexer.search.pictures import Described
        from indexer.search.query import QueryPicture

        rows = self._store.keypoints.with_thumbnails([image.id])
        keypoints, thumbnail = rows.get(image.id, (None, b""))
        stored = Described.stored(image, keypoints, thumbnail)
        return QueryPicture(stored.bitmap, partial(self._embed_crop, bulk=bulk), stored.features)

    def _embed_crop(self, crop: Pixels, bulk: bool) -> Descriptors:
        picture = Picture(Pillow.fromarray(crop), crop.shape[1], crop.shape[0], "")
        return self._extractor.embed_crop(picture, bulk=bulk)
