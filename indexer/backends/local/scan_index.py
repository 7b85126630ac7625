"""Exact search straight from the store, for a process that cannot load FAISS."""

from collections.abc import Callable

import numpy as np

from indexer.backends.index_options import EXACT
from indexer.backends.scan import pages_of, scan
from indexer.records import Ids, ModelInfo
from indexer.store.store import Store
from model.descriptor import Descriptors
from ticnn.types.description import IndexInfo
from ticnn.types.filters import Filter


class ScanIndex:
    def __init__(self, store: Store, model: ModelInfo) -> None:
        self._store = store
        self.table = store.descriptors(model, for_search=True)

    def nearest(
        self,
        queries: Descriptors,
        k: int,
        among: Ids | None = None,
        *,
        exact: bool = False,
        keep: Filter = Filter(),
        rough: bool = False,
    ) -> list[Ids]:
        if keep:
            kept = self._store.images.ids(keep)
            among = kept if among is None else np.intersect1d(among, kept, assume_unique=True)
        return scan(pages_of(self.table, among), queries, k)

    def info(self, check: Callable[[], None] = lambda: None) -> IndexInfo:
        return IndexInfo(EXACT, "cpu", 1.0, None)

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """There is nothing to build. Another process's FAISS index catches up by itself."""
