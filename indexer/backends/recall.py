"""Tuning an approximate index against exact search."""

from collections.abc import Callable, Sequence

from indexer.records import Ids
from indexer.store.descriptors import DescriptorTable
from model.descriptor import Descriptors

TARGET_RECALL = 0.995
RECALL_QUERIES = 256


class Recall:
    """Recall at 10 of stored images as queries, each itself aside."""

    def __init__(
        self, table: DescriptorTable, query_ids: Ids, queries: Descriptors, truth: Ids
    ) -> None:
        self._table, self._query_ids, self._queries = table, query_ids, queries
        # By score, so ties count.
        self._floors = [(s.min(initial=1) - 1e-6, len(s)) for s in self._scores(list(truth))]

    def of(self, found: Sequence[Ids]) -> float:
        hits = sum(
            min(count, int((scores >= floor).sum()))
            for scores, (floor, count) in zip(self._scores(found), self._floors, strict=True)
        )
        total = sum(count for _, count in self._floors)
        return round(hits / total, 4) if total else 1.0

    def least_effort(self, search: Callable[[int], Sequence[Ids]], efforts: Sequence[int]) -> int:
        """The first that reaches the target, or else the last."""
        return next((e for e in efforts if self.of(search(e)) >= TARGET_RECALL), efforts[-1])

    def _scores(self, found: Sequence[Ids]) -> list[Descriptors]:
        return [
            self._table.fetch(ids[ids != query_id])[1] @ query
            for query_id, query, ids in zip(self._query_ids, self._queries, found, strict=True)
        ]
