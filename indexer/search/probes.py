"""From a picture file or a stored image to what a search takes."""

from functools import cache, partial

from PIL import Image as Pillow

from indexer.errors import ModelChanged, NotFound
from indexer.execution.timing import Stages
from indexer.limits import Limits
from indexer.records import Image
from indexer.search.local.features import pixels_of
from indexer.search.pictures import Bitmap, Described
from indexer.search.query import DECODE_SIDE, LARGEST_AREA, QueryPicture
from indexer.search.types import Probe
from indexer.store.descriptors import DescriptorTable
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.embedder import Embedder
from model.imaging import Box, Decoder, Picture, Pixels


class Probes:
    def __init__(
        self,
        store: Store,
        table: DescriptorTable,
        embedder: Embedder,
        decoder: Decoder,
        limits: Limits,
        stages: Stages,
    ) -> None:
        self._store = store
        self._table = table
        self._embedder = embedder
        self._decoder = decoder
        self._limits = limits
        self._stages = stages

    def of_file(self, data: bytes, box: Box | None = None, *, bulk: bool = False) -> Probe:
        """`bulk` is for a caller that has a worker on every core."""
        self._limits.check_file_size(len(data))
        side = self._table.model.input_size
        with self._stages("decode"):
            picture = self._decoder.decode(data, side, box)
            pixels = picture.pixels(side)
        with self._stages("embed"):
            descriptor = self._embed(pixels, bulk)
        origin = (box.x0, box.y0) if box else (0, 0)
        in_detail = cache(partial(self._in_detail, data, box, picture, bulk))
        return Probe(descriptor, str, origin, picture.warning, picture=in_detail)

    def of_image(self, image: Image) -> Probe:
        """Needs no original."""
        descriptors = self._table.fetch([image.id])[1]
        if not len(descriptors):
            if self._store.state().generation != self._table.model.generation:
                raise ModelChanged
            raise NotFound(f"The image {image.name} has just been deleted.")
        stored = cache(partial(self._stored, image))
        return Probe(descriptors[0], str, image_id=image.id, picture=stored)

    def _in_detail(
        self, data: bytes, box: Box | None, picture: Picture, bulk: bool
    ) -> QueryPicture:
        size = (picture.width, picture.height)
        if min(picture.image.size) < min(DECODE_SIDE, *size):  # it was reduced for the model
            picture = self._decoder.decode(data, DECODE_SIDE, box)
        bitmap = Bitmap(pixels_of(picture, LARGEST_AREA), size)
        return QueryPicture(bitmap, partial(self._embed_crop, bulk=bulk))

    def _stored(self, image: Image) -> QueryPicture:
        row, thumbnail = self._store.keypoints.with_thumbnails([image.id]).get(
            image.id, (None, b"")
        )
        stored = Described.stored(image, row, thumbnail)
        return QueryPicture(stored.bitmap, partial(self._embed_crop, bulk=True), stored.features)

    def _embed_crop(self, crop: Pixels, bulk: bool) -> Descriptors:
        picture = Picture(Pillow.fromarray(crop), crop.shape[1], crop.shape[0], "")
        return self._embed(picture.pixels(self._table.model.input_size), bulk)

    def _embed(self, pixels: Pixels, bulk: bool) -> Descriptors:
        return self._embedder.embed_bulk([pixels])[0] if bulk else self._embedder.embed(pixels)
