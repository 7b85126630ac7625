"""The one search path: queries, similar images and evaluations all come through here."""

import time
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from indexer.backends.index import Index
from indexer.execution.timing import Timer
from indexer.records import Ids
from indexer.search.item_lookup import ItemLookup
from indexer.search.neighbours import Neighbours
from indexer.search.pools import pools
from indexer.search.query_builder import QueryBuilder
from indexer.search.selection import Shown
from indexer.search.types import Hit, Query
from indexer.search.votes.loader import LocalIndexLoader
from indexer.store.store import Store
from model.runtime.blas import single_threaded
from ticnn.types.errors import ModelError
from ticnn.types.filters import Filter
from ticnn.types.search_options import SearchOptions

if TYPE_CHECKING:
    from indexer.search.examiner import Examiner

Warn = Callable[[str], None]

RETRY_SECONDS = 60  # before a model that could not be loaded is tried again


class Searcher:
    """For one model of the collection. The code of a rerank, with OpenCV, loads at first use."""

    def __init__(
        self,
        store: Store,
        index: Index,
        local: LocalIndexLoader,
        timer: Timer,
        other_models: Callable[[], list[tuple[QueryBuilder, Neighbours]]] = list,
    ) -> None:
        self._store = store
        self._local = local
        self.timer = timer
        self.other_models = other_models
        self._failures: dict[QueryBuilder, tuple[float, str]] = {}  # until when, and the warning
        # The sequence number is part of the key, so that any change empties the cache.
        self._matching_at = lru_cache(maxsize=4)(lambda keep, _sequence: store.images.ids(keep))
        self.neighbours = Neighbours(store, index)

    def search(
        self,
        queries: Sequence[Query],
        options: SearchOptions,
        among: Ids | None = None,
        warn: Warn = lambda _: None,
    ) -> list[list[Hit]]:
        """The best hits for each query. With `among`, only those ids count as the collection."""
        shown = self.shown(options, among)
        with self.timer("search"):
            nearest = pools(self._store, self.neighbours, queries, shown)
        answers = []
        for query, pool in zip(queries, nearest, strict=True):
            if pool and options.verifies and query.picture is not None:
                with self.timer("rerank"), single_threaded():
                    pool = self._reranked(query, pool, shown, warn)
            answers.append(shown.select(pool, query.image_id))
        return answers

    def rehearse(self, query: Query) -> None:
        """Search once, outside the timings, so that all that a search needs is loaded."""
        with single_threaded():
            self._reranked(query, [], self.shown(SearchOptions(k=1)), lambda _: None)

    def shown(self, options: SearchOptions, among: Ids | None = None) -> Shown:
        items = ItemLookup(self._store) if self._store.items.any() else None
        return Shown(options, among, self._matching, self.neighbours.hits, items)

    def examiner(self, query: Query, shown: Shown, warn: Warn = lambda _: None) -> "Examiner":
        from indexer.search.examiner import Examiner, Model

        models = [Model(self.neighbours, lambda: query)]
        for builder, neighbours in self.other_models():
            if len(neighbours.table.page(0, 1)[0]):  # else it has described nothing yet
                models.append(Model(neighbours, partial(self.for_model, query, builder, warn)))
        return Examiner(self._store, self._local.local_index(), models, shown)

    def _reranked(self, query: Query, pool: list[Hit], shown: Shown, warn: Warn) -> list[Hit]:
        from indexer.search.item_rerank import rerank_items
        from indexer.search.rerank import rerank

        findings = self.examiner(query, shown, warn).examine(query)
        findings.items = shown.answering_items
        if findings.items:
            return rerank_items(query, pool, findings, self.neighbours, shown, findings.items)
        return rerank(query, pool, findings, self.neighbours, shown)

    def for_model(self, query: Query, builder: QueryBuilder, warn: Warn) -> Query | None:
        """The same query by another model. If that cannot be run, the search goes without it."""
        if query.for_model is None:
            return None
        until, warning = self._failures.get(builder, (0, ""))
        if time.monotonic() >= until:
            try:
                return query.for_model(builder)
            except ModelError as error:
                warning = f"The search went without the model {builder.model.name}. {error}"
                self._failures[builder] = time.monotonic() + RETRY_SECONDS, warning
        warn(warning)
        return None

    def _matching(self, keep: Filter) -> Ids:
        return self._matching_at(keep, self._store.state().sequence)
