"""Lets the callers that arrive during one run of a model share the next run."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from typing import Generic, TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")

LARGEST_BATCH = 32


class Batcher(Generic[Given, Made]):
    """The caller that holds the lock runs all that waits. So a lone caller starts at once."""

    def __init__(self, run: Callable[[list[Given]], Iterable[Made]]) -> None:
        self._run = run
        self._lock = threading.Lock()
        self._waiting: deque[tuple[Given, Future[Made]]] = deque()

    def __call__(self, inputs: Sequence[Given]) -> list[Made]:
        results: list[Future[Made]] = [Future() for _ in inputs]
        self._waiting.extend(zip(inputs, results, strict=True))
        for result in results:
            while not result.done():
                with self._lock:
                    if not result.done():
                        self._run_waiting()
        return [result.result() for result in results]

    def _run_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), LARGEST_BATCH))]
        try:
            outputs = list(self._run([given for given, _ in batch]))
        except BaseException as error:  # raised again in every caller
            for _, result in batch:
                result.set_exception(error)
        else:
            for (_, result), made in zip(batch, outputs, strict=True):
                result.set_result(made)
