"""Copying a collection to another place. Nothing is embedded."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from indexer.backends.connecting import connect, driver_for, open_store, require_collection
from indexer.backends.copy import copy_rows
from indexer.backends.index_options import IndexOptions
from indexer.search.votes.loader import LocalIndexLoader
from indexer.store.place import Place, place_of
from model.catalogue import load_model
from model.runtime import Compute
from ticnn.types.progress import Progress, Reporter, silent


@dataclass(frozen=True)
class CopyResult:
    images: int
    seconds: float
    index_seconds: float  # of those, for building the target's search index


def copy_collection(
    source: Place | str,
    target: Place | str,
    report: Reporter = silent,
    index: IndexOptions = IndexOptions(),
) -> CopyResult:
    """Copy the state that `source` has now into a new or unused `target`, whole or not at all."""
    started = time.monotonic()
    source = place_of(source)
    target = place_of(target)
    require_collection(source)
    with closing(open_store(source, load_model)) as store:
        images = copy_rows(store.database, connect(target), report)
    copied = time.monotonic()
    _build_indexes(target, index, lambda: report(Progress("building the search index", 0)))
    now = time.monotonic()
    return CopyResult(images, round(now - started, 2), round(now - copied, 2))


def _build_indexes(place: Place, options: IndexOptions, check: Callable[[], None]) -> None:
    with closing(open_store(place, load_model)) as store:
        for model in store.models.searchable():
            options.check(model.dimensions)
            driver_for(place).index(store, model, options, Compute()).maintain(check)
        LocalIndexLoader(store).maintain(check)
