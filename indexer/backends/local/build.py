"""Building an index from the store, and tuning it against exact search."""

import logging
from collections.abc import Callable
from typing import Any

import faiss
import numpy as np

from indexer.backends.index import shortlist
from indexer.backends.index_options import EXACT, POINTS_PER_LIST, IndexOptions
from indexer.backends.local.vectors import Profile, Vectors
from indexer.backends.recall import RECALL_QUERIES, Recall
from indexer.backends.scan import TopK, pages_of
from indexer.records import Ids
from indexer.store.descriptors import DescriptorTable
from indexer.store.store import Store
from model.descriptor import Descriptors

log = logging.getLogger(__name__)

SEARCH_WIDTHS = (8, 12, 16, 24, 32, 48, 64, 96, 128)  # nprobe, or efSearch
# The tuned width is multiplied by this. Stored images are easier queries than pictures of a
# subject that is rare in the collection, whose neighbours are spread over many lists.
MARGIN = 6


def build(
    store: Store, table: DescriptorTable, options: IndexOptions, check: Callable[[], None]
) -> Vectors:
    """Writes go on meanwhile; the index picks them up from the sequence number that it notes.

    `check` is called now and then, and may raise to stop the build.
    """
    sequence = store.state().sequence
    everything = table.ids()
    shuffled = np.random.default_rng(0).permutation(everything)
    wanted = options.choose(len(everything), table.model.dimensions)
    factory, index = _trained(wanted, table, shuffled)
    vectors = Vectors(index, Profile(factory, wanted, len(everything), sequence))
    # From the far end, so that these are not the points that the index was trained on.
    query_ids, queries = table.fetch(shuffled[-RECALL_QUERIES:] if factory != EXACT else [])
    truth = TopK(queries, 11)
    for ids, descriptors in table.pages():
        check()
        vectors.update(ids, ids, descriptors)
        truth.add(ids, descriptors)
    if len(queries):
        _tune(vectors, queries, Recall(table, query_ids, queries, truth.ids))
    return vectors


def _trained(factory: str, table: DescriptorTable, shuffled: Ids) -> tuple[str, Any]:
    """An empty FAISS index that is ready for adding, and its factory string."""
    index = faiss.index_factory(table.model.dimensions, factory)
    if index.is_trained:
        return factory, index
    lists = faiss.try_extract_index_ivf(index)
    needed = POINTS_PER_LIST * max(lists.nlist if lists else 1, 256 if "PQ" in factory else 1)
    if len(shuffled) < needed:
        log.info("%s needs %d images to train on; search is exact until then", factory, needed)
        return EXACT, faiss.index_factory(table.model.dimensions, EXACT)
    chosen = np.sort(shuffled[: max(needed + needed // 8, 10_000)])
    sample = np.empty((len(chosen), table.model.dimensions), np.float32)
    filled = 0
    for ids, descriptors in pages_of(table, chosen):
        sample[filled : filled + len(ids)] = descriptors
        filled += len(ids)
    index.train(sample[:filled])
    return factory, index


def _tune(vectors: Vectors, queries: Descriptors, recall: Recall) -> None:
    def search(width: int) -> list[Ids]:
        vectors.profile.effort = width
        return vectors.search(queries, shortlist(10))

    chosen = MARGIN * recall.smallest_width(search, SEARCH_WIDTHS)
    vectors.profile.recall = recall.of(search(chosen))
