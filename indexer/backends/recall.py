"""Tuning an approximate index against exact search."""

from collections.abc import Callable, Sequence

from indexer.records import Ids
from indexer.store.descriptors import DescriptorTable
from model.descriptor import Descriptors

TARGET_RECALL = 0.995
RECALL_QUERIES = 256


class Recall:
    """Recall at 10, with stored images as the queries. An image's match with itself is ignored.

    `queries` is (Q, D), and `truth` (Q, 11) holds the ids that exact search finds for them.
    """

    def __init__(
        self, table: DescriptorTable, query_ids: Ids, queries: Descriptors, truth: Ids
    ) -> None:
        self._table = table
        self._query_ids = query_ids
        self._queries = queries
        # A result is right if it scores as high as the last true one, so that ties count.
        self._floors = [(s.min(initial=1) - 1e-6, len(s)) for s in self._scores(list(truth))]

    def of(self, found: Sequence[Ids]) -> float:
        hits = sum(
            min(count, int((scores >= floor).sum()))
            for scores, (floor, count) in zip(self._scores(found), self._floors, strict=True)
        )
        total = sum(count for _, count in self._floors)
        return round(hits / total, 4) if total else 1.0

    def smallest_width(self, search: Callable[[int], Sequence[Ids]], widths: Sequence[int]) -> int:
        """The first nprobe or efSearch that reaches the target recall, or else the last."""
        enough = (width for width in widths if self.of(search(width)) >= TARGET_RECALL)
        return next(enough, widths[-1])

    def _scores(self, found: Sequence[Ids]) -> list[Descriptors]:
        return [
            self._table.fetch(ids[ids != query_id])[1] @ query
            for query_id, query, ids in zip(self._query_ids, self._queries, found, strict=True)
        ]
