"""Copying a collection to another place. Nothing is embedded."""

import time
from contextlib import closing
from dataclasses import dataclass

from indexer.backends.connecting import connect, driver_for, open_store, require_collection
from indexer.backends.copy import copy_rows
from indexer.backends.index_options import IndexOptions
from indexer.maintenance.home import Home
from indexer.search.votes.loader import LocalIndexLoader
from indexer.store.place import Place, place_of
from indexer.store.store import Store
from model.catalogue import load_model
from model.runtime import Compute
from ticnn.types.names import DEFAULT_NAME, checked_name
from ticnn.types.progress import Progress, Reporter, silent


@dataclass(frozen=True)
class CopyResult:
    images: int
    seconds: float
    index_seconds: float  # of those, for building the target's search index
    collections: list[str]  # the named ones that went along with the default one


def copy_collection(
    source: Place | str,
    target: Place | str,
    report: Reporter = silent,
    index: IndexOptions = IndexOptions(),
    *,
    name: str = DEFAULT_NAME,
    into: str = DEFAULT_NAME,
) -> CopyResult:
    """Copy the state that `source` has now into a new or unused `target`.

    Each collection arrives whole or not at all. The default one takes the keys and the named ones
    along, unless it is copied `into` a named one.
    """
    started = time.monotonic()
    source = place_of(source)
    target = place_of(target)
    require_collection(source)
    with closing(open_store(source, load_model)) as default:
        home = Home(default)
        home.require(name)
        along = list(home.named()) if name == into == DEFAULT_NAME else []
        images = _copy(home, name, target, checked_name(into), report)
        images += sum(_copy(home, each, target, each, report) for each in along)
    copied = time.monotonic()
    with closing(open_store(target, load_model)) as default:
        for each in into, *along:
            with closing(Home(default).open(each)) as store:
                _build_indexes(store, index, report)
    now = time.monotonic()
    return CopyResult(images, round(now - started, 2), round(now - copied, 2), along)


def _copy(home: Home, name: str, target: Place, into: str, report: Reporter) -> int:
    with closing(home.open(name)) as store:
        if into == DEFAULT_NAME:
            return copy_rows(store.database, connect(target), report)
        with closing(open_store(target, load_model)) as default:
            images = copy_rows(store.database, default.database.sibling(into), report)
            there = Home(default)
            there.register(into)
            with closing(there.open(into)) as copied:
                Home(copied).disown()
        return images


def _build_indexes(store: Store, options: IndexOptions, report: Reporter) -> None:
    def check() -> None:
        report(Progress("building the search index", 0))

    for model in store.models.searchable():
        options.check(model.dimensions)
        driver_for(store.place).index(store, model, options, Compute()).maintain(check)
    LocalIndexLoader(store).maintain(check)
