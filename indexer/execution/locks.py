"""A lock for many readers or one writer: FAISS crashes if it is added to during a search."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Gate:
    def __init__(self) -> None:
        self._door = threading.Lock()  # a waiting writer holds it, so readers cannot starve it
        self._left = threading.Condition()
        self._readers = 0

    @contextmanager
    def shared(self) -> Iterator[None]:
        with self._door, self._left:
            self._readers += 1
        try:
            yield
        finally:
            with self._left:
                self._readers -= 1
                self._left.notify_all()

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with self._door:
            with self._left:
                self._left.wait_for(lambda: self._readers == 0)
            yield
