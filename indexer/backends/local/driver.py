"""A collection in a directory: SQLite, FAISS, and a queue for each process."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from indexer.backends.local.database import FILE_NAME, Database
from indexer.tasks.queue import Tasks
from model.runtime.openmp import must_avoid_faiss

if TYPE_CHECKING:
    from indexer.backends.index import Index
    from indexer.backends.index_options import IndexOptions
    from indexer.records import ModelInfo
    from indexer.store.store import Store
    from model.runtime import Compute

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class LocalDriver:
    directory: Path

    def database(self) -> Database:
        return Database(self.directory / FILE_NAME)

    def index(
        self, store: Store, model: ModelInfo, options: IndexOptions, compute: Compute
    ) -> Index:
        if must_avoid_faiss():
            from indexer.backends.local.scan_index import ScanIndex

            log.warning(
                "This program has loaded torch, beside which FAISS would crash on macOS. So every "
                "search reads all descriptors. For a large collection, use `ticnn serve`."
            )
            return ScanIndex(store, model)
        from indexer.backends.local.index import FaissIndex  # FAISS is slow to import

        return FaissIndex(store, model, options, compute)

    def queue(self, store: Store) -> Tasks:
        return Tasks(store)
