"""A model that loads on first use and batches the queries that arrive together."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future

import numpy as np

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors
from model.imaging import Pixels
from model.runtime import Compute, Runtime

LARGEST_BATCH = 32


class Embedder:
    def __init__(self, load: Callable[[], Checkpoint], compute: Compute) -> None:
        self._load, self._compute = load, compute
        self._runtime: Runtime | None = None
        self._loading, self._turn = threading.Lock(), threading.Lock()
        self._waiting: deque[tuple[Pixels, Future[Descriptors]]] = deque()

    @property
    def runtime(self) -> Runtime:
        with self._loading:
            if self._runtime is None:
                self._runtime = self._compute.open(self._load())
            return self._runtime

    def embed_bulk(self, pictures: Sequence[Pixels]) -> Descriptors:
        """For the workers of a batch job, which keep every core busy between them."""
        return self.runtime.embed(np.stack(pictures), bulk=True)

    def embed(self, pixels: Pixels) -> Descriptors:
        """One picture (S, S, 3) to its descriptor (D,), as soon as possible.

        Whoever has the turn runs everything that is waiting. So a lone caller never waits
        for company, and callers that arrive during a run share the next one.
        """
        result: Future[Descriptors] = Future()
        self._waiting.append((pixels, result))
        while not result.done():
            with self._turn:
                if not result.done():
                    self._run_waiting()
        return result.result()

    def _run_waiting(self) -> None:
        batch = [self._waiting.popleft() for _ in range(min(len(self._waiting), LARGEST_BATCH))]
        try:
            descriptors = self.runtime.embed(np.stack([pixels for pixels, _ in batch]))
        except BaseException as error:  # raised again in every caller
            for _, result in batch:
                result.set_exception(error)
        else:
            for (_, result), descriptor in zip(batch, descriptors, strict=True):
                result.set_result(descriptor)
