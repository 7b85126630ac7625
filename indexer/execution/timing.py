"""Timing the steps of a request."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Timer:
    """`with timer("decode"):` tells each listener how many seconds the block took."""

    def __init__(self) -> None:
        self.listeners: list[Callable[[str, float], None]] = []

    @contextmanager
    def __call__(self, step: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        for listener in self.listeners:
            listener(step, time.perf_counter() - started)
