"""The index of local features, loaded on first use: a plain search does not pay for OpenCV."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING

from indexer.store.store import Store
from model.once import Once

if TYPE_CHECKING:
    from indexer.search.votes.index import LocalIndex


class LocalIndexLoader:
    """Local features do not depend on the model, so one of these outlives a reindex."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._is_loaded = False
        self.local_index = Once(self._open)

    def load(self, check: Callable[[], None]) -> None:
        """Load the index, and write its files if need be. `check` may raise to stop it."""
        index = self.local_index()
        index.maintain(check, unsaved=sys.maxsize)  # only a backlog too long to hold in memory
        index.current()

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Save the index, unless the collection goes without local features and none is loaded."""
        keypoints = self._store.keypoints
        if self._is_loaded or (keypoints.wanted() and keypoints.last_batch()):
            self.local_index().maintain(check, unsaved=unsaved)

    def _open(self) -> "LocalIndex":
        from indexer.search.votes.index import LocalIndex

        self._is_loaded = True
        return LocalIndex(self._store.keypoints, self._store.database.cache_directory() / "local")
