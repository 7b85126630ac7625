"""Telling a search that its model has described only some of the images."""

from indexer.records import ModelInfo
from indexer.search.recounted import Recounted
from indexer.store.store import Store


class Coverage:
    def __init__(self, store: Store, model: ModelInfo) -> None:
        self._store = store
        self._model = model
        self._counts = Recounted(store, self._count)

    def warning(self) -> str | None:
        if self._store.state().generation == self._model.generation:
            return None
        described, images = self._counts()
        if described >= images:
            return None
        share = f"{described:,} of {images:,} images"
        return f"The model {self._model.name} has described {share}, and finds no other."

    def _count(self) -> tuple[int, int]:
        return self._store.descriptors(self._model).count(), self._store.state().images
