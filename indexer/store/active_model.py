"""Following the store's model, which a reindex in any process may switch at any time."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from indexer.errors import ModelChanged
from indexer.records import ModelInfo
from indexer.store.store import Store

Parts = TypeVar("Parts")
Result = TypeVar("Result")


class ActiveModel(Generic[Parts]):
    """Holds what `build` makes for the active model, and builds it again after a switch."""

    def __init__(self, store: Store, build: Callable[[ModelInfo], Parts]) -> None:
        self._store = store
        self._build = build
        self._switching = threading.Lock()
        self._model = store.models.active()
        self._parts = build(self._model)

    def parts(self) -> Parts:
        # The store is asked outside the lock, or every request would wait for the one before.
        if self._store.state().generation != self._model.generation:
            with self._switching:
                active = self._store.models.active()
                if active != self._model:
                    self._parts = self._build(active)  # first, for those who read without the lock
                    self._model = active
        return self._parts

    def run(self, action: Callable[[Parts], Result]) -> Result:
        """If a reindex finishes meanwhile, the action is repeated with the new model."""
        try:
            return action(self.parts())
        except ModelChanged:
            return action(self.parts())
