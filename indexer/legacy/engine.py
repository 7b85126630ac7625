"""The first release's `Workshop` and `Engine`, made of today's parts and its own reranker."""

from functools import cache, partial

from indexer.backends.connecting import driver_for
from indexer.backends.index import Index
from indexer.backends.index_options import IndexOptions
from indexer.duplicates.finder import DuplicateFinder
from indexer.execution.timing import Stages
from indexer.legacy.sift_cache import FeatureCache
from indexer.legacy.sift_rerank import Probe, Reranker
from indexer.limits import Limits
from indexer.records import Image, ModelInfo
from indexer.search.descriptors import DescriptorExtractor
from indexer.search.query_builder import QueryBuilder
from indexer.search.searcher import Searcher
from indexer.sources.originals import Originals
from indexer.store.store import Store
from indexer.tasks.queue import Tasks
from model.descriptor import Descriptors
from model.embedder import Embedder
from model.imaging import Box, Decoder, Picture, Pixels
from model.runtime import Compute


class Workshop:
    def __init__(self, store: Store, compute: Compute, limits: Limits, index: IndexOptions) -> None:
        self.store = store
        self.compute = compute
        self.limits = limits
        self.index_options = index
        self.decoder = Decoder(limits.max_pixels, limits.decode_memory)
        self.originals = Originals(store)
        self.stages = Stages()

    def index_of(self, model: ModelInfo) -> Index:
        driver = driver_for(self.store.place)
        return driver.index(self.store, model, self.index_options, self.compute)

    def new_tasks(self) -> Tasks:
        return driver_for(self.store.place).queue(self.store)


class Engine:
    def __init__(self, shop: Workshop, model: ModelInfo) -> None:
        store = shop.store
        self.shop = shop
        self.model = model
        self.embedder = Embedder(partial(store.models.checkpoint, model.generation), shop.compute)
        self.index = shop.index_of(model)
        self.features = FeatureCache(store, shop.decoder, shop.originals)
        self.searcher = Searcher(store, self.index, Reranker(self.features), shop.stages)
        self.duplicates = DuplicateFinder(store, self.index, shop.decoder)

    @property
    def extractor(self) -> DescriptorExtractor:
        shop = self.shop
        return DescriptorExtractor(
            self.model, self.embedder, shop.decoder, shop.limits, shop.stages
        )

    def see(
        self, data: bytes, box: Box | None = None, *, bulk: bool = False
    ) -> tuple[Picture, Descriptors]:
        return self.extractor.extract(data, box, bulk=bulk)

    def decode(self, data: bytes, box: Box | None = None) -> tuple[Picture, Pixels]:
        return self.extractor.decode(data, box)

    def embed(self, pixels: Pixels, *, bulk: bool = False) -> Descriptors:
        return self.extractor.embed(pixels, bulk=bulk)

    def probe(self, data: bytes, box: Box | None = None, *, bulk: bool = False) -> Probe:
        return ProbeBuilder(self).of_file(data, box, bulk=bulk)

    def stored_probe(self, image: Image) -> Probe:
        return ProbeBuilder(self).of_image(image)


class ProbeBuilder(QueryBuilder):
    """Gives each query the features that the first release's reranker compares."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine.shop.store, engine.shop.originals, engine.extractor)
        self._features = engine.features

    def of_file(
        self, data: bytes, box: Box | None = None, *, bulk: bool = False, part: str = ""
    ) -> Probe:
        query = super().of_file(data, box, bulk=bulk, part=part)
        features = cache(partial(self._features.extract, data, box))
        return Probe(query.descriptor, features, query.origin, query.warning)

    def of_image(self, image: Image, box: Box | None = None, *, bulk: bool = False) -> Probe:
        if box is not None:
            return self.of_file(self._originals.read(image), box, bulk=bulk, part=image.part)
        descriptor = super().of_image(image).descriptor
        return Probe(descriptor, cache(partial(self._features.of, image)))
