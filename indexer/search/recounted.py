"""A value that takes a read of a whole table, such as a count."""

import time
from collections.abc import Callable
from typing import Generic, TypeVar

from indexer.store.store import Store

Value = TypeVar("Value")

TIME_SHARE = 0.05  # that goes into making it again, at most, while the collection keeps changing
QUICK = 0.02  # seconds: such a value is always made again


class Recounted(Generic[Value]):
    """It is made again after a change. In a large collection it may be some seconds old."""

    def __init__(self, store: Store, make: Callable[[], Value]) -> None:
        self._store = store
        self._make = make
        self._latest: tuple[int, Value] | None = None  # with the sequence that it was made at
        self._not_before = 0.0

    def __call__(self) -> Value:
        with self._store.snapshot():
            sequence = self._store.state().sequence
            latest = self._latest
            if latest is None or (latest[0] != sequence and time.monotonic() >= self._not_before):
                started = time.monotonic()
                latest = self._latest = sequence, self._make()
                seconds = time.monotonic() - started
                self._not_before = started + seconds / TIME_SHARE if seconds > QUICK else 0
        return latest[1]
