"""One model generation at work: its embedder, its index and its search."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

from indexer.duplicates.finder import DuplicateFinder
from indexer.errors import ModelChanged, NotFound
from indexer.records import Image, ModelInfo
from indexer.search.feature_cache import FeatureCache
from indexer.search.options import SearchOptions
from indexer.search.rerank import Reranker
from indexer.search.searcher import Searcher
from indexer.search.types import Detection, Probe
from indexer.workshop import Workshop
from model.descriptor import Descriptors
from model.embedder import Embedder
from model.imaging import Box, Picture, Pixels


class Engine:
    def __init__(self, shop: Workshop, model: ModelInfo) -> None:
        self.shop, self.model, store = shop, model, shop.store
        self.embedder = Embedder(partial(store.models.checkpoint, model.generation), shop.compute)
        self.index = shop.index_of(model)
        self.features = FeatureCache(store, shop.decoder, shop.originals)
        self.searcher = Searcher(store, self.index, Reranker(self.features), shop.stages)
        self.duplicates = DuplicateFinder(store, self.index, shop.decoder)

    def see(
        self, data: bytes, box: Box | None = None, *, bulk: bool = False
    ) -> tuple[Picture, Descriptors]:
        """Decode and embed. `bulk` is for a caller that has a worker on every core."""
        picture, pixels = self.decode(data, box)
        return picture, self.embed(pixels, bulk=bulk)

    def decode(self, data: bytes, box: Box | None = None) -> tuple[Picture, Pixels]:
        shop, side = self.shop, self.model.input_size
        shop.limits.check_file_size(len(data))
        with shop.stages("decode"):
            picture = shop.decoder.decode(data, side, box)
            return picture, picture.pixels(side)

    def embed(self, pixels: Pixels, *, bulk: bool = False) -> Descriptors:
        with self.shop.stages("embed"):
            return self.embedder.embed_bulk([pixels])[0] if bulk else self.embedder.embed(pixels)

    def probe(self, data: bytes, box: Box | None = None, *, bulk: bool = False) -> Probe:
        picture, descriptor = self.see(data, box, bulk=bulk)
        origin = (box.x0, box.y0) if box else (0, 0)
        features = cache(partial(self.features.extract, data, box))
        return Probe(descriptor, features, origin, picture.warning)

    def stored_probe(self, image: Image, box: Box | None = None) -> Probe:
        if box is not None:
            return replace(self.probe(self.shop.originals.read(image), box), image_id=image.id)
        descriptors = self.index.table.fetch([image.id])[1]
        if not len(descriptors):
            if self.shop.store.state().generation != self.model.generation:
                raise ModelChanged
            raise NotFound(f"The image {image.name} has just been deleted.")
        return Probe(descriptors[0], cache(partial(self.features.of, image)), image_id=image.id)

    def detect(
        self, data: bytes, options: SearchOptions, warn: Callable[[str], None]
    ) -> list[Detection]:
        probe = self.probe(data)
        if probe.warning:
            warn(probe.warning)
        (hits,) = self.searcher.search([probe], replace(options, verified_only=True))
        outlines = [hit.match.query_outline if hit.match else None for hit in hits]
        return [Detection(at, [hit]) for at, hit in zip(outlines, hits, strict=True) if at]

    def warm_up(self, check: Callable[[], None]) -> None:
        """Load the indexes."""
        self.index.info(check)

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Bring the indexes' files up to date. `check` may raise to stop that."""
        self.index.maintain(check, unsaved=unsaved)
