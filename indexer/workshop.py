"""What every part of an open collection shares."""

from indexer.index.plan import IndexOptions
from indexer.ingest.originals import Originals
from indexer.limits import Limits
from indexer.stages import Stages
from indexer.store.sqlite import Store
from model.images import Decoder
from model.runtime import Compute


class Workshop:
    def __init__(self, store: Store, compute: Compute, limits: Limits, index: IndexOptions) -> None:
        self.store, self.compute, self.limits, self.index_options = store, compute, limits, index
        self.decoder = Decoder(limits.max_pixels, limits.decode_memory)
        self.originals = Originals(store)
        self.stages = Stages()
