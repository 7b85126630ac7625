"""The one search path: queries, similar images and evaluations all come through here."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from indexer.backends.index import Index
from indexer.errors import ModelChanged
from indexer.execution.timing import Stages
from indexer.metadata.filters import Condition, Filter
from indexer.metadata.values import as_text
from indexer.records import Ids
from indexer.search.options import SearchOptions
from indexer.search.rerank import POOL, Reranker
from indexer.search.types import Hit, Probe
from indexer.store.store import Store
from model.descriptor import Descriptors


class Searcher:
    def __init__(self, store: Store, index: Index, reranker: Reranker, stages: Stages) -> None:
        self._store, self._index, self._reranker, self._stages = store, index, reranker, stages
        self._ids_at = lru_cache(maxsize=1)(lambda _sequence: store.images.ids(Filter()))

    def search(
        self, probes: Sequence[Probe], options: SearchOptions, among: Ids | None = None
    ) -> list[list[Hit]]:
        """The best hits for each probe. `among` narrows the search to those ids."""
        with self._stages("search"):
            count = max(options.k * (4 if options.group_by else 1), POOL if options.verifies else 1)
            count += options.exclude_self
            queries = np.stack([probe.descriptor for probe in probes])
            pools = self.nearest(queries, count, among, options.exact, options.filter)
            if options.group_by:
                pools = [
                    self._fill_groups(probe, pool, count, options, among)
                    for probe, pool in zip(probes, pools, strict=True)
                ]
        if options.exclude_self:
            pools = [
                [hit for hit in pool if hit.image.id != probe.image_id]
                for probe, pool in zip(probes, pools, strict=True)
            ]
        if options.verifies:
            with self._stages("rerank"):
                pools = list(map(self._reranker.rerank, probes, pools))
        return [_select(pool, options) for pool in pools]

    def nearest(
        self,
        queries: Descriptors,
        k: int,
        among: Ids | None = None,
        exact: bool = False,
        keep: Filter = Filter(),
    ) -> list[list[Hit]]:
        """Scores come from the stored descriptors, whatever the index has compressed."""
        candidates = self._index.nearest(queries, k, among, exact=exact, keep=keep)
        table, pools = self._index.table, []
        with self._store.snapshot():
            if self._store.state().generation != table.model.generation:
                raise ModelChanged
            for query, found in zip(queries, candidates, strict=True):
                ids, descriptors = table.fetch(found)
                # Row by row, so that equal descriptors tie exactly, and then rank by id.
                scores = np.minimum((descriptors * query).sum(axis=1), 1)
                best = np.argsort(-scores, kind="stable")[:k]
                images = self._store.images.many(ids[best])
                pools.append([Hit(images[ids[i]], float(scores[i]), descriptors[i]) for i in best])
        return pools

    def _fill_groups(
        self, probe: Probe, pool: list[Hit], count: int, options: SearchOptions, among: Ids | None
    ) -> list[Hit]:
        """Search on among the other groups until k are found, however large the first ones are."""
        field, latest = str(options.group_by), pool
        while len(latest) == count and len({_group(hit, field) for hit in pool}) < options.k:
            values = tuple(
                {group for hit in latest if isinstance(group := _group(hit, field), str)}
            )
            members = self._store.images.ids(Filter((Condition(field, "=", values),)))
            seen = np.union1d(members, [hit.image.id for hit in latest])
            among = self._ids_at(self._store.state().sequence) if among is None else among
            among = np.setdiff1d(among, seen, assume_unique=True)
            (latest,) = self.nearest(
                probe.descriptor[None], count, among, options.exact, options.filter
            )
            pool = pool + latest
        return pool


def _group(hit: Hit, field: str | None) -> str | int:
    """An image without the field is a group by itself."""
    value = hit.image.metadata.get(field) if field else None
    return hit.image.id if value is None else as_text(value)


def _select(pool: list[Hit], options: SearchOptions) -> list[Hit]:
    best: dict[str | int, Hit] = {}
    for hit in pool:
        if options.min_score is not None and hit.score < options.min_score:
            continue
        if (hit.confidence or 0) < (options.min_confidence or 0):
            continue
        if not options.verified_only or (hit.match and hit.match.verified):
            best.setdefault(_group(hit, options.group_by), hit)
    return list(best.values())[: options.k]
