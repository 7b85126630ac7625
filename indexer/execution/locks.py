"""A lock for many readers or one writer: FAISS crashes if it is added to during a search."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class ReadWriteLock:
    def __init__(self) -> None:
        # A waiting writer holds this, which keeps new readers from starving it.
        self._entry = threading.Lock()
        self._readers_changed = threading.Condition()
        self._readers = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._entry, self._readers_changed:
            self._readers += 1
        try:
            yield
        finally:
            with self._readers_changed:
                self._readers -= 1
                self._readers_changed.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._entry:
            with self._readers_changed:
                self._readers_changed.wait_for(lambda: self._readers == 0)
            yield
