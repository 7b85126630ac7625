"""Telling a search that its model has described only some of the images."""

import time

from indexer.records import ModelInfo
from indexer.store.store import Store

COUNTING_SHARE = 0.05  # of the time, at most, while the collection keeps changing
QUICK = 0.01  # seconds: such a count is always repeated


class Coverage:
    def __init__(self, store: Store, model: ModelInfo) -> None:
        self._store = store
        self._model = model
        self._sequence = -1  # at the last count
        self._next_count = 0.0
        self._warning: str | None = None

    def warning(self) -> str | None:
        """A count reads the whole table, so in a large collection it may be some seconds old."""
        with self._store.snapshot():
            state = self._store.state()
            if state.generation == self._model.generation:
                return None
            if state.sequence != self._sequence and time.monotonic() >= self._next_count:
                started = time.monotonic()
                described = self._store.descriptors(self._model).count()
                seconds = time.monotonic() - started
                self._next_count = started + seconds / COUNTING_SHARE if seconds > QUICK else 0
                self._sequence = state.sequence
                self._warning = _shortfall(self._model.name, described, state.images)
        return self._warning


def _shortfall(model: str, described: int, images: int) -> str | None:
    if described >= images:
        return None
    return (
        f"The model {model} has described {described:,} of {images:,} images, and finds no other."
    )
