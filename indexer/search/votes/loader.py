"""The reranker and its index, which load on first use: plain search does not pay for OpenCV."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from indexer.search.types import Detection, Hit, Query, Scope
from indexer.store.store import Store

if TYPE_CHECKING:
    from indexer.search.rerank import LocalReranker
    from indexer.search.votes.index import LocalIndex


class LocalIndexLoader:
    """Local features do not depend on the model, so one of these outlives a reindex."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._loading = threading.Lock()
        self._index: LocalIndex | None = None

    def rerank(self, query: Query, pool: list[Hit], scope: Scope) -> list[Hit]:
        return self._reranker().rerank(query, pool, scope)

    def detect(self, query: Query, pool: list[Hit], scope: Scope) -> list[Detection]:
        return self._reranker().detect(query, pool, scope)

    def load(self, check: Callable[[], None]) -> None:
        """Load the code, the quantiser, the score and the index. `check` may raise to stop it."""
        from indexer.search.score import confidence
        from model.features import quantiser

        self._reranker()
        quantiser.shipped()
        confidence.shipped()
        index = self.local_index()
        index.maintain(check, unsaved=sys.maxsize)  # only a backlog too long to hold in memory
        index.current()

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Save the index, unless the collection goes without local features and none is loaded."""
        keypoints = self._store.keypoints
        if self._index is not None or (keypoints.wanted() and keypoints.last_batch()):
            self.local_index().maintain(check, unsaved=unsaved)

    def _reranker(self) -> LocalReranker:
        from indexer.search.rerank import LocalReranker

        return LocalReranker(self._store.keypoints, self.local_index())

    def local_index(self) -> LocalIndex:
        from indexer.search.votes.index import LocalIndex

        with self._loading:
            if self._index is None:
                folder = self._store.database.cache_directory() / "local"
                self._index = LocalIndex(self._store.keypoints, folder)
            return self._index
