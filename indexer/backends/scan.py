"""Exact search straight from the store, a page at a time."""

from collections.abc import Iterable, Iterator

import numpy as np

from indexer.records import Ids
from indexer.store.descriptors import PAGE, DescriptorTable
from model.descriptor import Descriptors

Page = tuple[Ids, Descriptors]  # (N,) and (N, D)


class TopK:
    """For each of the queries (Q, D), the k best ids (Q, k) of the pages added so far."""

    def __init__(self, queries: Descriptors, k: int) -> None:
        self._queries = queries
        self._k = k
        self.ids = np.empty((len(queries), 0), np.int64)
        self._scores = np.empty((len(queries), 0), np.float32)

    def add(self, ids: Ids, descriptors: Descriptors) -> None:
        self._scores = np.hstack([self._scores, self._queries @ descriptors.T])
        self.ids = np.hstack([self.ids, np.broadcast_to(ids, (len(self._queries), len(ids)))])
        if self.ids.shape[1] > self._k:
            best = np.argpartition(-self._scores, self._k, axis=1)[:, : self._k]
            self.ids = np.take_along_axis(self.ids, best, axis=1)
            self._scores = np.take_along_axis(self._scores, best, axis=1)


def scan(pages: Iterable[Page], queries: Descriptors, k: int) -> list[Ids]:
    """The k nearest ids for each query, in no order."""
    best = TopK(queries, k)
    for page in pages:
        best.add(*page)
    return list(best.ids)


def pages_of(table: DescriptorTable, ids: Ids | None) -> Iterator[Page]:
    """The descriptors of those ids, or with None of all images."""
    if ids is None:
        return table.pages()
    return (table.fetch(ids[start : start + PAGE]) for start in range(0, len(ids), PAGE))
