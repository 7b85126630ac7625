"""The one search path: queries, similar images and evaluations all come through here."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Protocol

import numpy as np

from indexer.backends.index import Index
from indexer.execution.timing import Stages
from indexer.records import Ids
from indexer.search.query_builder import QueryBuilder
from indexer.search.types import POOL, Detection, Hit, Query, Ranking, Scope
from indexer.store.store import Store
from model.descriptor import Descriptors
from ticnn.types.errors import ModelChanged
from ticnn.types.filters import FIRST_IS, Condition, Filter
from ticnn.types.metadata import as_text, composed, members
from ticnn.types.search_options import SearchOptions

DETECTED = 0.5  # the confidence that `detect` asks for unless told otherwise
MOST_OBJECTS = 200  # matches that `detect` follows up


class Reranks(Protocol):
    def rerank(self, query: Query, pool: list[Hit], scope: Scope, /) -> list[Hit]: ...

    def detect(self, query: Query, pool: list[Hit], scope: Scope, /) -> list[Detection]: ...


class Searcher:
    def __init__(
        self,
        store: Store,
        index: Index,
        reranker: Reranks,
        stages: Stages,
        other_models: Callable[[], list[tuple[QueryBuilder, "Searcher"]]] = list,
    ) -> None:
        self._other_models = other_models
        self._store = store
        self._index = index
        self._reranker = reranker
        self._stages = stages
        # The sequence number is part of the key, so that any change empties the cache.
        self._kept_at = lru_cache(maxsize=4)(lambda keep, _sequence: store.images.ids(keep))

    def search(
        self,
        probes: Sequence[Query],
        options: SearchOptions,
        among: Ids | None = None,
        warn: Callable[[str], None] = lambda _: None,
    ) -> list[list[Hit]]:
        """The best hits for each query. `among` narrows the search to those ids."""
        answers = []
        for query, pool in zip(probes, self._pools(probes, options, among), strict=True):
            if options.verifies and query.picture is not None:
                with self._stages("rerank"):
                    pool = self._reranker.rerank(query, pool, self._scope(query, options, among))
            if options.exclude_self:
                pool = [hit for hit in pool if hit.image.id != query.image_id]
            answers.append(_select(pool, options))
        return answers

    def detect(self, query: Query, options: SearchOptions) -> list[Detection]:
        """Each object that the picture shows, once, with its best hits."""
        wide = replace(options, k=1, rerank=True, group_by=None)
        (pool,) = self._pools([query], wide, None)
        with self._stages("rerank"):
            scope = replace(self._scope(query, options, None), k=MOST_OBJECTS)
            places = self._reranker.detect(query, pool, scope)
        if options.min_confidence is None:
            options = replace(options, min_confidence=DETECTED)
        objects: dict[str | int, Detection] = {}
        for place in places:
            hits = _select(place.hits, options)
            if hits:
                objects.setdefault(_group(hits[0], options.group_by), replace(place, hits=hits))
        return list(objects.values())

    def rehearse(self, query: Query) -> None:
        """Search once, outside the timings, so that all that a search needs is loaded."""
        untimed = Searcher(self._store, self._index, self._reranker, Stages())
        untimed.search([query], SearchOptions(k=1))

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
        with self._store.snapshot():
            return [
                self._best(query, found, k)
                for query, found in zip(queries, candidates, strict=True)
            ]

    def ranking(self, query: Query, options: SearchOptions, among: Ids | None) -> Ranking:
        """For a rerank that another model leads."""

        def descriptors(ids: list[int]) -> dict[int, Descriptors]:
            found, rows = self._index.table.fetch(ids)
            return dict(zip(found.tolist(), rows, strict=True))

        (pool,) = self.nearest(query.descriptor[None], POOL, among, options.exact, options.filter)
        return Ranking(query.descriptor, [hit.image.id for hit in pool], descriptors)

    def _best(self, query: Descriptors, candidates: Iterable[int], k: int) -> list[Hit]:
        """The k nearest of those candidates that still exist."""
        table = self._index.table
        with self._store.snapshot():
            if not self._store.models.exists(table.model.generation):
                raise ModelChanged
            ids, descriptors = table.fetch(candidates)
            # Row by row, so that equal descriptors tie exactly, and then rank by id.
            scores = np.minimum((descriptors * query).sum(axis=1), 1)
            best = np.argsort(-scores, kind="stable")[:k]
            images = self._store.images.many(ids[best])
        return [Hit(images[ids[i]], float(scores[i]), descriptors[i]) for i in best]

    def _pools(
        self, queries: Sequence[Query], options: SearchOptions, among: Ids | None
    ) -> list[list[Hit]]:
        """Each query's nearest images: enough for the options, and for a rerank."""
        count = options.k * (4 if options.group_by else 1) + options.exclude_self
        count = max(count, POOL if options.verifies else 1)
        with self._stages("search"):
            descriptors = np.stack([query.descriptor for query in queries])
            pools = []
            nearest = self.nearest(descriptors, count, among, options.exact, options.filter)
            for query, pool in zip(queries, nearest, strict=True):
                if options.group_by:
                    pool = self._fill_groups(query, pool, count, options, among)
                pools.append(self._itself_first(query, pool, options.filter, among))
            return pools

    def _itself_first(
        self, query: Query, pool: list[Hit], keep: Filter, among: Ids | None
    ) -> list[Hit]:
        """A stored image goes ahead of its identical copies, which may have crowded it out."""
        itself = query.image_id
        if itself is None or not pool or pool[0].image.id == itself:
            return pool
        if all(hit.image.id != itself for hit in pool):
            allowed = self._allowed(keep, among)
            if allowed is None or itself in allowed:
                own = self._best(query.descriptor, [itself], 1)
                pool = pool + [hit for hit in own if hit.score >= pool[-1].score]
        return sorted(pool, key=lambda hit: (-hit.score, hit.image.id != itself))

    def _fill_groups(
        self, query: Query, pool: list[Hit], count: int, options: SearchOptions, among: Ids | None
    ) -> list[Hit]:
        """Search on among the other groups until k are found, however large the first ones are."""
        field = str(options.group_by)
        wanted = options.k + options.exclude_self
        latest = pool
        while len(latest) == count and len({_group(hit, field) for hit in pool}) < wanted:
            groups = {_group(hit, field) for hit in latest}
            values = tuple(group for group in groups if isinstance(group, str))
            grouped = self._store.images.ids(Filter((Condition(field, FIRST_IS, values),)))
            seen = np.union1d(grouped, [hit.image.id for hit in latest])
            among = self._kept(Filter()) if among is None else among
            among = np.setdiff1d(among, seen, assume_unique=True)
            (latest,) = self.nearest(
                query.descriptor[None], count, among, options.exact, options.filter
            )
            pool = pool + latest
        return pool

    def _scope(self, query: Query, options: SearchOptions, among: Ids | None) -> Scope:
        def hits(ids: list[int]) -> list[Hit]:
            found = {hit.image.id: hit for hit in self._best(query.descriptor, ids, len(ids))}
            return [found[image_id] for image_id in ids if image_id in found]

        def nearest(descriptors: Descriptors, k: int) -> list[Hit]:
            pools = self.nearest(descriptors, k, among, options.exact, options.filter)
            found = sorted((hit for pool in pools for hit in pool), key=lambda hit: -hit.score)
            return hits(list(dict.fromkeys(hit.image.id for hit in found)))

        def other_rankings() -> list[Ranking]:
            rankings = []
            for builder, searcher in self._other_models():
                same = query.for_model(builder) if query.for_model else None
                if same is not None:
                    rankings.append(searcher.ranking(same, options, among))
            return rankings

        return Scope(
            k=options.k + options.exclude_self,
            among=self._allowed(options.filter, among),
            hits=hits,
            nearest=nearest,
            group=partial(_group, field=options.group_by),
            other_rankings=other_rankings,
        )

    def _allowed(self, keep: Filter, among: Ids | None) -> Ids | None:
        if not keep:
            return among
        kept = self._kept(keep)
        return kept if among is None else np.intersect1d(among, kept, assume_unique=True)

    def _kept(self, keep: Filter) -> Ids:
        return self._kept_at(keep, self._store.state().sequence)


def _group(hit: Hit, field: str | None) -> str | int:
    """An image without the field is a group by itself. A list counts as its first member."""
    if not field:
        return hit.image.id
    fields = {composed(name): value for name, value in hit.image.fields.items()}
    value = next(iter(members(fields.get(composed(field)))), None)
    return hit.image.id if value is None else composed(as_text(value))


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
