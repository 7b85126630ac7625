"""A memory allowance that threads share."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager


class MemoryBudget:
    """Claims are granted first come, first served. One larger than the whole budget runs alone."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.used = 0
        self._waiting: deque[object] = deque()
        self._changed = threading.Condition()

    def __reduce__(self) -> tuple[type["MemoryBudget"], tuple[int]]:
        """A copy, as in a picture sent to another process, is a new budget of the same size."""
        return MemoryBudget, (self.size,)

    @contextmanager
    def claim(self, size: int) -> Iterator[None]:
        """Wait for `size` bytes. A thread must not claim again while it holds a claim."""
        size = min(size, self.size)
        ticket = object()
        with self._changed:
            self._waiting.append(ticket)
            try:
                self._changed.wait_for(
                    lambda: self._waiting[0] is ticket and self.used + size <= self.size
                )
            finally:
                self._waiting.remove(ticket)
                self._changed.notify_all()
            self.used += size
        try:
            yield
        finally:
            with self._changed:
                self.used -= size
                self._changed.notify_all()
