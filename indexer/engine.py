"""One model generation at work: its embedder, its index and its search."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from indexer.duplicates.finder import DuplicateFinder
from indexer.legacy.sift_cache import FeatureCache
from indexer.records import Image, ModelInfo
from indexer.search.local.index import LocalIndex
from indexer.search.options import SearchOptions
from indexer.search.probes import Probes
from indexer.search.rerank import LocalReranker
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
        self.local_index = LocalIndex(store.keypoints, store.database.cache_directory() / "local")
        reranker = LocalReranker(store.keypoints, self.local_index)
        self.searcher = Searcher(store, self.index, reranker, shop.stages)
        self.probes = Probes(
            store, self.index.table, self.embedder, shop.decoder, shop.limits, shop.stages
        )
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
        return self.probes.of_file(data, box, bulk=bulk)

    def stored_probe(self, image: Image, box: Box | None = None) -> Probe:
        if box is not None:
            return replace(self.probe(self.shop.originals.read(image), box), image_id=image.id)
        return self.probes.of_image(image)

    def detect(
        self, data: bytes, options: SearchOptions, warn: Callable[[str], None]
    ) -> list[Detection]:
        probe = self.probe(data)
        if probe.warning:
            warn(probe.warning)
        return self.searcher.detect(probe, options)

    def warm_up(self, check: Callable[[], None]) -> None:
        """Load the indexes."""
        self.index.info(check)
        self.local_index.current()

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Bring the indexes' files up to date. `check` may raise to stop that."""
        self.index.maintain(check, unsaved=unsaved)
        self.local_index.maintain(check, unsaved=unsaved)
