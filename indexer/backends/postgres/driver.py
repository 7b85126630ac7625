"""A collection in PostgreSQL: its tables, pgvector, and one queue for all replicas."""

from dataclasses import dataclass

from indexer.backends.index_options import IndexOptions
from indexer.backends.postgres.database import Postgres
from indexer.backends.postgres.index import Hnsw
from indexer.backends.postgres.queue import SharedTasks
from indexer.records import ModelInfo
from indexer.store.place import PostgresUrl
from indexer.store.store import Store
from model.runtime import Compute


@dataclass(frozen=True)
class PostgresDriver:
    url: PostgresUrl

    def database(self) -> Postgres:
        return Postgres(self.url)

    def index(
        self, store: Store, model: ModelInfo, options: IndexOptions, compute: Compute
    ) -> Hnsw:
        return Hnsw(store, model, options)

    def queue(self, store: Store) -> SharedTasks:
        return SharedTasks(store)
