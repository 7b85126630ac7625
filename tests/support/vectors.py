"""A store filled with clustered vectors, and checks of an index against brute force."""

import numpy as np

from indexer.backends.index_options import IndexOptions
from indexer.engine import Engine
from indexer.limits import Limits
from indexer.metadata.filters import Filter
from indexer.records import Content
from indexer.search.options import SearchOptions
from indexer.search.types import Probe
from indexer.workshop import Workshop
from model.descriptor import describe
from model.runtime import Compute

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


def engine_of(store, options=IndexOptions()):
    return Engine(Workshop(store, Compute(), Limits(), options), store.models.active())


def rows(engine, row, k=10, filters=(), **options):
    asked = SearchOptions(k, filter=Filter.parse(filters), **options)
    return [
        hit.image.metadata["row"]
        for hit in engine.searcher.search([Probe(VECTORS[row], str)], asked)[0]
    ]


def brute_force(row, among, k=10):
    among = np.array(among)
    return among[np.argsort(-VECTORS[among] @ VECTORS[row])[:k]].tolist()


def recall(engine, among, filters=()):
    found = {row: rows(engine, row, filters=filters) for row in range(COUNT, COUNT + 20)}
    assert all(len(set(own)) == 10 and set(own) <= set(among) for own in found.values())
    return np.mean([len({*own} & {*brute_force(row, among)}) for row, own in found.items()]) / 10


def check_edits(store, engine):
    """Deletes a neighbourhood, replaces one image and adds one. Gives the rows that are left."""
    assert recall(engine, range(COUNT)) >= 0.97
    nearest = brute_force(COUNT, range(COUNT), 300)
    store.edits.delete([row + 1 for row in nearest])
    left = sorted({*range(COUNT)} - {*nearest})
    put(store, [COUNT + 50], lambda _: str(left.pop(0)))
    put(store, [COUNT + 51])
    left += [COUNT + 50, COUNT + 51]
    assert recall(engine, left) >= 0.95
    assert [rows(engine, row, 1) for row in left[-2:]] == [[COUNT + 50], [COUNT + 51]]
    assert rows(engine, COUNT, exact=True) == brute_force(COUNT, left)
    assert len(rows(engine, 0, k=COUNT)) == len(left)
    return left
