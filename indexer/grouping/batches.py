"""Examining many pictures on every core, and storing the outcomes as they come."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import chain, islice, takewhile
from typing import TypeVar

from indexer.execution.threads import in_parallel, timed_chunks
from indexer.search.loaded_models import LoadedModels
from model.runtime.blas import single_threaded
from ticnn.types.errors import NotFound

Outcome = TypeVar("Outcome")

BATCH = 32
BATCH_SECONDS = 1  # of work that a kill may lose


def in_batches(
    examine: Callable[[str], Outcome], contents: Sequence[str], deadline: float
) -> Iterator[dict[str, Outcome]]:
    """Outcomes by content. But for the first, no picture is begun after the deadline."""

    def attempt(content: str) -> dict[str, Outcome]:
        with suppress(NotFound):  # it has just been deleted
            return {content: examine(content)}
        return {}

    waiting = iter(contents)
    in_time = chain(islice(waiting, 1), takewhile(lambda _: time.monotonic() < deadline, waiting))
    with single_threaded(), closing(in_parallel(attempt, in_time)) as outcomes:
        for batch in timed_chunks(outcomes, BATCH, BATCH_SECONDS):
            yield {content: outcome for each in batch for content, outcome in each.items()}


def load_indexes(loaded: LoadedModels, searches: int) -> None:
    """Until an index is loaded, every search is a scan, which is quicker only for a few."""
    if searches > BATCH:
        for model in loaded.models():
            loaded.parts(model).index.info()
