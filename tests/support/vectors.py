"""A store filled with clustered vectors, and checks of an index against brute force."""

from types import SimpleNamespace

import numpy as np

from indexer.backends.connecting import driver_for
from indexer.backends.index_options import IndexOptions
from indexer.execution.timing import Timer
from indexer.records import Content
from indexer.search.searcher import Searcher
from indexer.search.types import Query
from indexer.search.votes.loader import LocalIndexLoader
from model.descriptor import describe
from model.runtime import Compute
from ticnn.types.filters import Filter
from ticnn.types.search_options import SearchOptions

COUNT = 3000
RNG = np.random.default_rng(0)
CENTRES = RNG.random((60, 256)) ** 4
VECTORS = describe(
    CENTRES[RNG.integers(60, size=2 * COUNT)] + 0.3 * RNG.random((2 * COUNT, 256)) ** 4
)


def put(store, rows, name=str):
    with store.transaction():
        for row in rows:
            content = Content(1, str(row), 1, 1, "image/jpeg", b"x", VECTORS[row])
            image_id = store.edits.put(name(row), content, b"x", 1)
            store.edits.set_metadata(
                image_id, {"row": row, "tenth": row % 10, "product": min(row % 40, 5)}
            )


def search_of(store, options=IndexOptions()):
    """The backend's index of the store's vectors, and a searcher that uses it."""
    index = driver_for(store.place).index(store, store.models.active(), options, Compute())
    searcher = Searcher(store, index, LocalIndexLoader(store), Timer())
    return SimpleNamespace(index=index, searcher=searcher)


def rows(search, row, k=10, filters=(), **options):
    asked = SearchOptions(k, rerank=False, filter=Filter.parse(filters), **options)
    return [
        hit.image.metadata["row"] for hit in search.searcher.search([Query(VECTORS[row])], asked)[0]
    ]


def brute_force(row, among, k=10):
    among = np.array(among)
    return among[np.argsort(-VECTORS[among] @ VECTORS[row])[:k]].tolist()


def recall(search, among, filters=()):
    found = {row: rows(search, row, filters=filters) for row in range(COUNT, COUNT + 20)}
    assert all(len(set(own)) == 10 and set(own) <= set(among) for own in found.values())
    return np.mean([len({*own} & {*brute_force(row, among)}) for row, own in found.items()]) / 10


def check_edits(store, search):
    """Deletes a neighbourhood, replaces one image and adds one. Gives the rows that are left."""
    assert recall(search, range(COUNT)) >= 0.97
    nearest = brute_force(COUNT, range(COUNT), 300)
    store.edits.delete([row + 1 for row in nearest])
    left = sorted({*range(COUNT)} - {*nearest})
    put(store, [COUNT + 50], lambda _: str(left.pop(0)))
    put(store, [COUNT + 51])
    left += [COUNT + 50, COUNT + 51]
    assert recall(search, left) >= 0.95
    assert [rows(search, row, 1) for row in left[-2:]] == [[COUNT + 50], [COUNT + 51]]
    assert rows(search, COUNT, exact=True) == brute_force(COUNT, left)
    assert len(rows(search, 0, k=COUNT)) == len(left)
    return left
