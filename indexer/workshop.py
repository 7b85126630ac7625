"""What every part of an open collection shares."""

from indexer.backends.connecting import driver_for
from indexer.backends.index import Index
from indexer.backends.index_options import IndexOptions
from indexer.execution.timing import Stages
from indexer.limits import Limits
from indexer.records import ModelInfo
from indexer.sources.originals import Originals
from indexer.store.store import Store
from indexer.tasks.queue import Tasks
from model.imaging import Decoder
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
