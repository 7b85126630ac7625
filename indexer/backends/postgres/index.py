"""Search inside PostgreSQL. Every commit updates the graph, so no replica has a copy."""

import logging
from collections.abc import Callable
from typing import cast

import numpy as np

from indexer.backends.index import shortlist
from indexer.backends.index_options import EXACT, IndexOptions
from indexer.backends.postgres.database import Postgres
from indexer.backends.postgres.graph import (
    LINKS,
    MOST_DIMENSIONS,
    MOST_EF_SEARCH,
    HnswGraph,
    Tuning,
)
from indexer.backends.postgres.session import Session
from indexer.backends.recall import RECALL_QUERIES, Recall
from indexer.backends.scan import TopK, pages_of, scan
from indexer.records import Ids, ModelInfo
from indexer.store.store import Store
from model.descriptor import Descriptors
from ticnn.types.description import IndexInfo
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter

log = logging.getLogger(__name__)

SCAN_BELOW = 2000  # fewer images are quicker to scan than to search for
SCAN_HERE = 16  # for more queries at once, one pass over the descriptors beats a scan for each
MEAN_OF = 4096  # images from which the mean is taken
EF_SEARCHES = (100, 150, 250, 350)
CROWD = 12  # of the last candidates
COPY_SPREAD = 0.004  # their median squared distance from their mean, if they are copies
MARGIN = 3  # times the tuned ef_search: stored images are easier queries than outside pictures


class Hnsw:
    def __init__(self, store: Store, model: ModelInfo, options: IndexOptions) -> None:
        if options.factory not in (None, EXACT):
            raise InvalidInput(
                f"PostgreSQL searches with pgvector, not with FAISS's {options.factory!r}. "
                f"Leave --index and TICNN_INDEX out, or set {EXACT} for exact search."
            )
        self._store = store
        self._memory = options.memory
        self._always_exact = options.factory == EXACT or model.dimensions > MOST_DIMENSIONS
        self._graph = HnswGraph(cast(Postgres, store.database), model)
        self.table = store.descriptors(model, for_search=True)

    def nearest(
        self,
        queries: Descriptors,
        k: int,
        among: Ids | None = None,
        *,
        exact: bool = False,
        keep: Filter = Filter(),
        rough: bool = False,
    ) -> list[Ids]:
        few = self._graph.few(keep, SCAN_BELOW) if keep else None
        if few is not None:
            among = few if among is None else np.intersect1d(among, few)
            keep = Filter()
        if exact or (among is not None and len(among) < SCAN_BELOW):
            return self._scan(queries, k, among, keep)
        tuning = self._tuning()
        if tuning is None:
            return self._scan(queries, k, among, keep)
        found = self._graph.search(tuning, queries, shortlist(k), among, keep)
        short = [
            row
            for row, ids in enumerate(found)
            if len(ids) < shortlist(k) or (not rough and self._is_crowded(ids))
        ]
        if short:
            for row, ids in zip(short, self._scan(queries[short], k, among, keep), strict=True):
                found[row] = ids
        return found

    def info(self, check: Callable[[], None] = lambda: None) -> IndexInfo:
        tuning = self._tuning()
        if tuning is None:
            return IndexInfo(f"pgvector {EXACT}", "cpu", 1.0, None)
        return IndexInfo(f"pgvector HNSW{LINKS}", "cpu", tuning.recall, tuning.effort)

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Build the graph once it pays, and again around the new mean when it has doubled."""
        if not (self._is_due() or self._graph.strays()):
            return
        with self._graph.turn(check, wait=self._is_due) as session:
            if session is None:
                return
            self._graph.drop_strays(session, check)
            if self._is_due():  # else another process has done it
                self._build(session, check)
                self._graph.drop_strays(session, check)

    def _is_crowded(self, ids: Ids) -> bool:
        """Whether the graph gave mostly copies of one picture.

        Those link only to each other. A search that comes upon more of them than it keeps in
        view ends there, although other images are nearer.
        """
        _, descriptors = self.table.fetch(ids[-CROWD:])
        centred = descriptors - descriptors.mean(axis=0)
        return len(descriptors) > 1 and bool(np.median((centred**2).sum(axis=1)) < COPY_SPREAD)

    def _tuning(self) -> Tuning | None:
        return None if self._always_exact else self._graph.tuning()

    def _is_due(self) -> bool:
        with self._store.snapshot():
            if self._always_exact or not self._store.models.exists(self.table.model.generation):
                return False
            tuning = self._graph.tuning()
            enough = max(SCAN_BELOW, 2 * tuning.images if tuning else 0)
            # The first count costs nothing, and mostly settles it.
            return self._store.state().images >= enough and self.table.count() >= enough

    def _scan(self, queries: Descriptors, k: int, among: Ids | None, keep: Filter) -> list[Ids]:
        if len(queries) > SCAN_HERE and not keep:
            return scan(pages_of(self.table, among), queries, k)
        return self._graph.scan(queries, k + 4, among, keep)  # it rounds unlike our scores

    def _build(self, session: Session, check: Callable[[], None]) -> None:
        shuffled = np.random.default_rng(0).permutation(self.table.ids())
        images = len(shuffled)
        _, sample = self.table.fetch(shuffled[:MEAN_OF])
        if not len(sample):
            return
        log.info("Building the search index of %s images", f"{images:,}")
        # A build reserves all that it is allowed, so allow little more than it needs.
        needed = (16 << 20) + images * (3 * self.table.model.dimensions + 1500)
        self._graph.build(session, images, sample.mean(axis=0), min(needed, self._memory), check)
        self._graph.set_tuning(self._measure(images, shuffled[-RECALL_QUERIES:], check))

    def _measure(self, images: int, ids: Ids, check: Callable[[], None]) -> Tuning:
        query_ids, queries = self.table.fetch(ids)
        truth = TopK(queries, 11)
        for page in self.table.pages():
            check()
            truth.add(*page)

        def search(ef_search: int) -> list[Ids]:
            check()
            untested = Tuning(images, ef_search, 0)
            return self._graph.search(untested, queries, shortlist(10), None, Filter())

        recall = Recall(self.table, query_ids, queries, truth.ids)
        chosen = min(MARGIN * recall.smallest_width(search, EF_SEARCHES), MOST_EF_SEARCH)
        return Tuning(images, chosen, recall.of(search(chosen)))
