"""What every part of an open collection shares."""

from pathlib import Path

from indexer.backends.index import Index
from indexer.backends.index_options import IndexOptions
from indexer.backends.local.index import Follower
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
        self.store, self.compute, self.limits, self.index_options = store, compute, limits, index
        self.decoder = Decoder(limits.max_pixels, limits.decode_memory)
        self.originals = Originals(store)
        self.stages = Stages()

    # PostgreSQL's parts are imported late, since they need psycopg.

    def index_of(self, model: ModelInfo) -> Index:
        if isinstance(self.store.place, Path):
            return Follower(self.store, model, self.index_options, self.compute)
        from indexer.backends.postgres.index import Hnsw

        return Hnsw(self.store, model, self.index_options)

    def new_tasks(self) -> Tasks:
        if isinstance(self.store.place, Path):
            return Tasks(self.store)
        from indexer.backends.postgres.queue import SharedTasks

        return SharedTasks(self.store)
