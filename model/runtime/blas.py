"""Keeping NumPy's matrix products on the calling thread.

Local features are worked on by one thread for each core. If each of their small products also
started BLAS threads, those would compete for the same cores.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from threadpoolctl import ThreadpoolController


class _SharedLimit:
    """The limit is process-wide, so the first user sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    @cached_property
    def _libraries(self) -> ThreadpoolController:
        # FAISS brings a BLAS that follows OpenMP, and that one keeps its threads.
        return ThreadpoolController().select(threading_layer="pthreads")

    def acquire(self) -> None:
        with self._lock:
            if self._users == 0:
                self._undo.enter_context(self._libraries.limit(limits=1))
            self._users += 1

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._undo.close()


_LIMIT = _SharedLimit()


@contextmanager
def single_threaded() -> Iterator[None]:
    _LIMIT.acquire()
    try:
        yield
    finally:
        _LIMIT.release()
