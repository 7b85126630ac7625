"""What each backend supplies. Only `connecting.driver_for` asks which backend a place has."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from indexer.backends.index import Index
    from indexer.backends.index_options import IndexOptions
    from indexer.records import ModelInfo
    from indexer.store.backend import Backend
    from indexer.store.store import Store
    from indexer.tasks.queue import Tasks
    from model.runtime import Compute


class Driver(Protocol):
    """Makes the parts of the collection at one place."""

    def database(self) -> Backend:
        """Nothing is read or created yet."""

    def index(
        self, store: Store, model: ModelInfo, options: IndexOptions, compute: Compute
    ) -> Index:
        """The search index over one model's descriptors."""

    def queue(self, store: Store) -> Tasks:
        """The queue of jobs and evaluations."""
