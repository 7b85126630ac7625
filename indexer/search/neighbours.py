"""One model's nearest images. By itself, this is the paper's search."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from indexer.backends.index import Index
from indexer.records import Ids
from indexer.search.recounted import Recounted
from indexer.search.score.projection import Projections
from indexer.search.score.whitening import Whitening, WhiteningCache
from indexer.search.types import Hit
from indexer.store.store import Store
from model.descriptor import Descriptors
from ticnn.types.errors import ModelChanged
from ticnn.types.filters import Filter


class Closest(NamedTuple):
    """Images in the order of their cosines to a query."""

    ids: Ids  # (N,)
    cosines: Descriptors  # (N,)
    descriptors: Descriptors  # (N, D)


class Neighbours:
    def __init__(self, store: Store, index: Index) -> None:
        self._store = store
        self.index = index
        self.table = index.table
        self.patches = store.patches(index.table.model)
        self._described = Recounted(store, index.table.ids)
        self._whitenings = WhiteningCache(index.table)
        self._projections = Projections(store, index.table)
        self._whitening = Recounted(store, lambda: self._fitted_on(self._described()))

    def whitening(self, among: Ids | None) -> Whitening:
        """Fitted on those images, or with None on the whole collection."""
        if among is None:
            return self._whitening()
        return self._fitted_on(np.intersect1d(self._described(), among, assume_unique=True))

    def _fitted_on(self, ids: Ids) -> Whitening:
        return self._projections.after(self._whitenings.of(ids), ids)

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

    def closest(
        self, query: Descriptors, k: int, among: Ids | None, exact: bool, keep: Filter = Filter()
    ) -> Closest:
        """The same for one query, without reading the images' names and metadata."""
        (candidates,) = self.index.nearest(query[None], k, among, exact=exact, keep=keep)
        with self._store.snapshot():
            return self._ordered(query, candidates, k)

    def hits(self, query: Descriptors, ids: Iterable[int], k: int | None = None) -> list[Hit]:
        """Those of `ids` that still exist, the nearest first. With `k`, only so many."""
        with self._store.snapshot():
            found = self._ordered(query, ids, k)
            images = self._store.images.many(found.ids)
        rows = zip(*found, strict=True)
        return [Hit(images[image_id], float(cosine), row) for image_id, cosine, row in rows]

    def _ordered(self, query: Descriptors, ids: Iterable[int], k: int | None) -> Closest:
        if not self._store.models.exists(self.table.model.generation):
            raise ModelChanged
        found, descriptors = self.table.fetch(ids)
        # Row by row, so that equal descriptors tie exactly, and then rank by id.
        scores = np.minimum((descriptors * query).sum(axis=1), 1)
        best = np.argsort(-scores, kind="stable")[:k]
        return Closest(found[best], scores[best], descriptors[best])
