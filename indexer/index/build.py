"""Building an index from the store, and tuning it against exact search."""

import logging
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np

from indexer.filters import Filter
from indexer.index.plan import EXACT, POINTS_PER_LIST, IndexOptions
from indexer.index.scan import Best, pages_of
from indexer.index.vectors import Profile, Vectors
from indexer.records import Ids
from indexer.store.descriptors import DescriptorTable
from indexer.store.sqlite import Store
from model.descriptor import Descriptors

log = logging.getLogger(__name__)

TARGET_RECALL = 0.995
RECALL_QUERIES = 256
EFFORTS = (8, 12, 16, 24, 32, 48, 64, 96, 128)
MARGIN = 6  # a subject that is rare in the collection lies between the lists, and needs more


def shortlist(k: int) -> int:
    """How many candidates an approximate index gives, to be scored exactly."""
    return 2 * k + 30


def build(
    store: Store, table: DescriptorTable, options: IndexOptions, check: Callable[[], None]
) -> Vectors:
    """Writes go on meanwhile; the index picks them up from the sequence number that it notes.

    `check` is called now and then, and may raise to stop the build.
    """
    sequence, rng = store.state().sequence, np.random.default_rng(0)
    everything = store.images.ids(Filter())
    shuffled = rng.permutation(everything)
    wanted = options.choose(len(everything), table.model.dimensions)
    factory, index = _trained(wanted, table, shuffled)
    vectors = Vectors(index, Profile(factory, wanted, len(everything), sequence))
    # From the far end, so that these are not the points that the index was trained on.
    query_ids, queries = table.fetch(shuffled[-RECALL_QUERIES:] if factory != EXACT else [])
    truth = Best(queries, 11)
    for ids, descriptors in table.pages():
        check()
        vectors.update(ids, ids, descriptors)
        truth.see(ids, descriptors)
    if len(queries):
        _tune(vectors, table, query_ids, queries, truth.ids)
    return vectors


def _trained(factory: str, table: DescriptorTable, shuffled: Ids) -> tuple[str, Any]:
    index = faiss.index_factory(table.model.dimensions, factory)
    if index.is_trained:
        return factory, index
    lists = faiss.try_extract_index_ivf(index)
    needed = POINTS_PER_LIST * max(lists.nlist if lists else 1, 256 if "PQ" in factory else 1)
    if len(shuffled) < needed:
        log.info("%s needs %d images to train on; search is exact until then", factory, needed)
        return EXACT, faiss.index_factory(table.model.dimensions, EXACT)
    chosen = np.sort(shuffled[: max(needed + needed // 8, 10_000)])
    sample, filled = np.empty((len(chosen), table.model.dimensions), np.float32), 0
    for ids, descriptors in pages_of(table, chosen):
        sample[filled : filled + len(ids)] = descriptors
        filled += len(ids)
    index.train(sample[:filled])
    return factory, index


def _tune(
    vectors: Vectors, table: DescriptorTable, query_ids: Ids, queries: Descriptors, truth: Ids
) -> None:
    """Set the effort from the least that reaches the target recall, the query itself aside."""
    floors = []
    for query_id, query, ids in zip(query_ids, queries, truth, strict=True):
        scores = table.fetch(ids[ids != query_id])[1] @ query
        floors.append((scores.min(initial=1) - 1e-6, len(scores)))  # by score, so ties count
    total = sum(count for _, count in floors)

    def recall(effort: int) -> float:
        vectors.profile.effort = effort
        found = vectors.search(queries, shortlist(10))
        hits = [
            min(count, int((table.fetch(ids[ids != query_id])[1] @ query >= floor).sum()))
            for query_id, query, ids, (floor, count) in zip(
                query_ids, queries, found, floors, strict=True
            )
        ]
        return round(sum(hits) / total, 4) if total else 1.0

    enough = next((effort for effort in EFFORTS if recall(effort) >= TARGET_RECALL), EFFORTS[-1])
    vectors.profile.recall = recall(MARGIN * enough)
