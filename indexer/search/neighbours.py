"""One model's nearest images. By itself, this is the paper's search."""

from collections.abc import Iterable

import numpy as np

from indexer.backends.index import Index
from indexer.records import Ids
from indexer.search.recounted import Recounted
from indexer.search.score.whitening import Whitening, WhiteningCache
from indexer.search.selection import Shown, group_of
from indexer.search.types import Hit, Query
from indexer.store.store import Store
from model.descriptor import Descriptors
from ticnn.types.errors import ModelChanged
from ticnn.types.filters import FIRST_IS, Condition, Filter


class Neighbours:
    def __init__(self, store: Store, index: Index) -> None:
        self._store = store
        self.index = index
        self.table = index.table
        self.patches = store.patches(index.table.model)
        self._described = Recounted(store, index.table.ids)
        self._whitenings = WhiteningCache(index.table)
        self._whitening = Recounted(store, lambda: self._whitenings.of(self._described()))

    def whitening(self, among: Ids | None) -> Whitening:
        """Fitted on those images, or with None on the whole collection."""
        if among is None:
            return self._whitening()
        return self._whitenings.of(np.intersect1d(self._described(), among, assume_unique=True))

    def nearest(
        self,
        queries: Descriptors,
        k: int,
        among: Ids | None = None,
        exact: bool = False,
        keep: Filter = Filter(),
    ) -> list[list[Hit]]:
        """Scores come from the stored descriptors, whatever the index has compressed."""
        candidates = self.index.nearest(queries, k, among, exact=exact, keep=keep)
        with self._store.snapshot():
            return [
                self.hits(query, found, k) for query, found in zip(queries, candidates, strict=True)
            ]

    def hits(self, query: Descriptors, ids: Iterable[int], k: int | None = None) -> list[Hit]:
        """Those of `ids` that still exist, the nearest first. With `k`, only so many."""
        with self._store.snapshot():
            if not self._store.models.exists(self.table.model.generation):
                raise ModelChanged
            found, descriptors = self.table.fetch(ids)
            # Row by row, so that equal descriptors tie exactly, and then rank by id.
            scores = np.minimum((descriptors * query).sum(axis=1), 1)
            best = np.argsort(-scores, kind="stable")[:k]
            images = self._store.images.many(found[best])
        return [Hit(images[found[i]], float(scores[i]), descriptors[i]) for i in best]

    def pools(self, queries: list[Query], shown: Shown) -> list[list[Hit]]:
        """Each query's nearest images that the filter keeps: enough of them to select from."""
        options = shown.options
        count = options.k * (4 if options.group_by else 1) + options.exclude_self
        descriptors = np.stack([query.descriptor for query in queries])
        nearest = self.nearest(descriptors, count, shown.among, options.exact, options.filter)
        pools = []
        for query, pool in zip(queries, nearest, strict=True):
            if options.group_by:
                pool = self._with_more_groups(query, pool, count, shown)
            pools.append(self._itself_first(query, pool, shown))
        return pools

    def _itself_first(self, query: Query, pool: list[Hit], shown: Shown) -> list[Hit]:
        """A stored image goes ahead of its identical copies, which may have crowded it out."""
        itself = query.image_id
        if itself is None or not pool or pool[0].image.id == itself:
            return pool
        if all(hit.image.id != itself for hit in pool):
            own = self.hits(query.descriptor, shown.kept([itself]))
            pool = pool + [hit for hit in own if hit.score >= pool[-1].score]
        return sorted(pool, key=lambda hit: (-hit.score, hit.image.id != itself))

    def _with_more_groups(
        self, query: Query, pool: list[Hit], count: int, shown: Shown
    ) -> list[Hit]:
        """Search on among the other groups until k are found, however large the first ones are."""
        options = shown.options
        field = str(options.group_by)
        among = shown.among
        latest = pool
        while len(latest) == count and len({group_of(h.image, field) for h in pool}) < shown.wanted:
            groups = {group_of(hit.image, field) for hit in latest}
            values = tuple(group for group in groups if isinstance(group, str))
            grouped = self._store.images.ids(Filter((Condition(field, FIRST_IS, values),)))
            seen = np.union1d(grouped, [hit.image.id for hit in latest])
            among = self._store.images.ids(Filter()) if among is None else among
            among = np.setdiff1d(among, seen, assume_unique=True)
            (latest,) = self.nearest(
                query.descriptor[None], count, among, options.exact, options.filter
            )
            pool = pool + latest
        return pool
