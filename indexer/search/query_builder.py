"""From a picture file, a stored image, words or a vector to the query that a search takes."""

from __future__ import annotations

import io
import unicodedata
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image as Pillow

from indexer.execution.timing import Timer
from indexer.records import Image
from indexer.search.descriptors import DescriptorExtractor
from indexer.search.types import Query
from indexer.search.vectors import unit_vectors
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.imaging import Box, Decoder, Picture, Pixels
from ticnn.types.errors import InvalidInput, ModelChanged, NotFound, TicnnError, TooLarge
from ticnn.types.limits import Limits

if TYPE_CHECKING:
    from indexer.search.verify.query_picture import QueryPicture

Subject = bytes | int | str | ArrayLike  # a picture's file, an image's id, words or a vector

LONGEST_TEXT = 1000


class QueryBuilder:
    """A query's `picture` is made only when a rerank asks, and OpenCV is imported only then."""

    def __init__(
        self,
        store: Store,
        originals: Originals,
        extractor: DescriptorExtractor,
        *,
        embeds: bool = True,
    ) -> None:
        """Without `embeds`, this process has the model's descriptors but cannot run it."""
        self._embeds = embeds
        self._store = store
        self._originals = originals
        self._extractor = extractor
        self.model = extractor.model
        self._table = store.descriptors(extractor.model)

    def of(self, subject: Subject, box: Box | None = None) -> Query:
        if isinstance(subject, bytes):
            return self.of_file(subject, box)
        if isinstance(subject, int):
            return self.of_image(self._store.images.get(subject), box)
        if isinstance(subject, str):
            return self.of_text(subject)
        return self.of_vector(subject)

    def of_file(
        self, data: bytes | Path, box: Box | None = None, *, bulk: bool = False, part: str = ""
    ) -> Query:
        """`bulk` is for a caller that has a worker on every core."""
        extractor = self._extractor
        picture, pixels = extractor.decode(data, box, part)
        descriptor, patches = extractor.embed_query(pixels, bulk=bulk)
        return Query(
            descriptor,
            patches,
            origin=(box.x0, box.y0) if box else (0, 0),
            warning=picture.warning,
            picture=cache(partial(self._picture_of_file, data, box, part, picture)),
            embed_crop=self._crop_embedder(bulk),
            for_model=cache(lambda other: other.if_it_embeds(data, box, part, bulk=bulk)),
        )

    def if_it_embeds(
        self, data: bytes | Path, box: Box | None, part: str, *, bulk: bool
    ) -> Query | None:
        return self.of_file(data, box, bulk=bulk, part=part) if self._embeds else None

    def if_described(self, image: Image, *, bulk: bool) -> Query | None:
        descriptors = self._table.fetch([image.id])[1]
        if not len(descriptors):
            return None
        patches = self._store.patches(self.model).fetch([image.id]).get(image.id)
        return Query(
            descriptors[0], patches, image_id=image.id, embed_crop=self._crop_embedder(bulk)
        )

    def of_image(self, image: Image, box: Box | None = None, *, bulk: bool = False) -> Query:
        """Only a box needs the original."""
        if box is not None:
            query = self.of_file(self._originals.load(image), box, bulk=bulk, part=image.part)
            return replace(query, image_id=image.id)
        stored = self.if_described(image, bulk=bulk)
        if stored is None:
            raise self._not_described(image)
        return replace(
            stored,
            picture=cache(partial(self._picture_of_image, image)),
            for_model=cache(lambda other: other.if_described(image, bulk=bulk)),
        )

    def of_text(self, text: str) -> Query:
        if len(text) > LONGEST_TEXT:
            raise TooLarge(f"A search takes at most {LONGEST_TEXT:,} characters. Use fewer words.")
        words = " ".join(unicodedata.normalize("NFC", text).split())
        if not words:
            raise InvalidInput("Give some words to search for.")
        if any(unicodedata.category(character) == "Cs" for character in words):
            raise InvalidInput("The words are not valid UTF-8 text.")
        with self._extractor.timer("embed"):
            return Query(self._extractor.embedder.embed_text(words))

    def of_vector(self, vector: ArrayLike) -> Query:
        descriptors = unit_vectors(vector, self.model)
        if len(descriptors) != 1:
            raise InvalidInput(f"Search for one vector at a time, not {len(descriptors)}.")
        return Query(descriptors[0])

    def of_noise(self) -> Query:
        """For a warm-up, so outside the limits and the timings. It takes every pass of a rerank."""
        file = io.BytesIO()
        noise = np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8)
        Pillow.fromarray(noise).save(file, "JPEG")
        extractor = replace(self._extractor, decoder=Decoder(), limits=Limits(), timer=Timer())
        return QueryBuilder(self._store, self._originals, extractor).of_file(file.getvalue())

    def _not_described(self, image: Image) -> TicnnError:
        model = self.model
        if not self._store.models.exists(model.generation):
            return ModelChanged()
        if self._store.images.many([image.id]):
            return NotFound(f"The model {model.name} has no descriptor of {image.name} yet.")
        return NotFound(f"The image {image.name} has just been deleted.")

    def _picture_of_file(
        self, data: bytes | Path, box: Box | None, part: str, picture: Picture
    ) -> QueryPicture:
        from indexer.search.verify.pictures import Bitmap
        from indexer.search.verify.query_picture import DECODE_SIDE, LARGEST_AREA, QueryPicture
        from model.features.local import pixels_of

        size = (picture.width, picture.height)
        if min(picture.image.size) < min(DECODE_SIDE, *size):  # it was reduced for the model
            picture = self._extractor.decoder.decode(data, DECODE_SIDE, box, part=part)
        bitmap = Bitmap(pixels_of(picture, LARGEST_AREA), size)
        return QueryPicture(bitmap)

    def _picture_of_image(self, image: Image) -> QueryPicture:
        from indexer.search.verify.pictures import Described
        from indexer.search.verify.query_picture import QueryPicture

        rows = self._store.keypoints.with_thumbnails([image.id])
        keypoints, thumbnail = rows.get(image.id, (None, b""))
        stored = Described.stored(image, keypoints, thumbnail)
        return QueryPicture(stored.bitmap, stored.features)

    def _crop_embedder(self, bulk: bool) -> Callable[[Pixels], Descriptors] | None:
        """None where the model cannot run, or is the large one, to which crops add nothing."""

        def embed(crop: Pixels) -> Descriptors:
            picture = Picture(Pillow.fromarray(crop), crop.shape[1], crop.shape[0], "")
            return self._extractor.embed_crop(picture, bulk=bulk)

        return embed if self._embeds and not self.model.has_patches else None
