"""Real FAISS indexes over a real store, filled with clustered vectors."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest

from indexer.backends.index_options import IndexOptions
from indexer.backends.local import index as follower
from indexer.engine import Engine
from indexer.limits import Limits
from indexer.metadata.filters import Filter
from indexer.records import Content
from indexer.search.options import SearchOptions
from indexer.search.types import Probe
from indexer.store.store import Store
from indexer.workshop import Workshop
from model.catalogue import load_model
from model.descriptor import describe
from model.errors import InvalidInput
from model.runtime import Compute

COUNT = 3000
RNG = np.random.default_rng(0)
CENTRES = RNG.random((60, 256)) ** 4
VECTORS = describe(
    CENTRES[RNG.integers(60, size=2 * COUNT)] + 0.3 * RNG.random((2 * COUNT, 256)) ** 4
)
KINDS = ["Flat", "IVF32,SQ8", "IVF32,Flat", "HNSW16", "SQ8", "PCA128,IVF16,Flat"]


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


@pytest.fixture(scope="module")
def filled(tmp_path_factory, small_model):
    store = Store(tmp_path_factory.mktemp("filled"), lambda: load_model(small_model))
    put(store, range(COUNT))
    store.close()
    return store.directory


@pytest.fixture
def store(filled, tmp_path):
    opened = Store(shutil.copytree(filled, tmp_path / "索引 é"), load_model)
    yield opened
    opened.close()


@pytest.mark.parametrize("factory", KINDS)
def test_adds_deletes_and_filters_on_every_kind(store, factory, monkeypatch):
    monkeypatch.setattr(follower, "SCAN_BELOW", 0)  # so that filters go through FAISS
    engine = engine_of(store, IndexOptions(factory))
    assert engine.index.current().profile.factory == factory
    left = check_edits(store, engine)
    assert recall(engine, [row for row in left if row % 10 == 3], ["tenth=3"]) >= 0.95
    assert rows(engine, 0, filters=[f"row={left[7]}"]) == [left[7]]


def test_group_by_reaches_past_a_huge_group(store):
    engine = engine_of(store)
    products = [
        [row for row in range(COUNT) if min(row % 40, 5) == product] for product in range(6)
    ]
    expected = brute_force(COUNT, [brute_force(COUNT, members, 1)[0] for members in products])
    assert rows(engine, COUNT, k=10, group_by="product") == expected
    assert rows(engine, COUNT, k=3, group_by="product") == expected[:3]
    assert rows(engine, COUNT, group_by="absent") == brute_force(COUNT, range(COUNT))


def test_the_kind_follows_the_count_and_the_budget():
    assert IndexOptions().choose(50_000, 512) == "Flat"
    assert IndexOptions().choose(1_000_000, 512) == "IVF2048,SQ8"
    assert IndexOptions(memory=300 << 20).choose(1_000_000, 512) == "IVF2048,SQ4"
    assert IndexOptions().choose(10_000_000, 512) == "IVF8192,PQ64"
    for factory in ("Nonsense", "IDMap,Flat"):
        with pytest.raises(InvalidInput, match=factory):
            IndexOptions(factory).check(512)


def test_a_kind_that_cannot_be_trained_yet_waits(store):
    engine = engine_of(store, IndexOptions("IVF128,Flat"))
    assert engine.index.current().profile.factory == "Flat"
    put(store, range(COUNT, 2 * COUNT))
    engine.index.maintain()
    assert engine.index.current().profile.factory == "IVF128,Flat"


def test_queries_and_writes_go_on_during_retraining(store):
    engine = engine_of(store, IndexOptions(exact_bytes=1024 * (COUNT + 10)))
    assert engine.index.current().exact
    put(store, range(COUNT, COUNT + 100))
    building, asked = threading.Event(), threading.Event()

    def pause():
        building.set()
        assert asked.wait(60)

    with ThreadPoolExecutor(1) as pool:
        retraining = pool.submit(engine.index.maintain, pause)
        assert building.wait(60)
        put(store, [COUNT + 200])
        store.edits.delete([6])
        assert rows(engine, COUNT + 200, 1) == [COUNT + 200]
        asked.set()
        retraining.result()
    profile = engine.index.current().profile
    assert (profile.factory, profile.recall >= 0.98) == ("IVF64,SQ8", True)
    assert rows(engine, COUNT + 200, 1) == [COUNT + 200]
    assert rows(engine, 5, 1) != [5]


@pytest.mark.parametrize("factory", ["Flat", "IVF32,SQ8"])
def test_searching_while_adding(store, factory):
    engine = engine_of(store, IndexOptions(factory))

    def add_and_find(row):
        put(store, [row])
        return rows(engine, row, 1)[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(add_and_find, range(COUNT, COUNT + 200))) == list(
            range(COUNT, COUNT + 200)
        )


def test_a_stale_file_catches_up_without_a_rebuild(store, monkeypatch):
    engine_of(store).index.maintain()
    put(store, [COUNT])
    store.edits.delete([1])
    monkeypatch.delattr(follower, "build")
    assert rows(engine_of(store), COUNT) == brute_force(COUNT, range(1, COUNT + 1))


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "one bit", "another history"])
def test_a_bad_file_is_rebuilt(store, filled, tmp_path, damage):
    put(store, [COUNT])
    engine_of(store).index.maintain()
    (path,) = store.directory.glob("cache/*.faiss")
    whole = path.read_bytes()
    if damage == "missing":
        path.unlink()
    elif damage == "another history":
        twin = Store(shutil.copytree(filled, tmp_path / "twin"), load_model)
        put(twin, [COUNT + 1])
        engine_of(twin).index.maintain()
        shutil.copy(twin.directory / "cache" / path.name, path)
    else:
        flipped = whole[:-5] + bytes([whole[-5] ^ 64]) + whole[-4:]
        path.write_bytes(
            {"empty": b"", "cut": whole[: len(whole) // 2], "one bit": flipped}[damage]
        )
    assert rows(engine_of(store), COUNT) == brute_force(COUNT, range(COUNT + 1))
    assert path.read_bytes() == whole


@pytest.mark.skipif(not faiss.get_num_gpus(), reason="needs faiss-gpu and an NVIDIA GPU")
def test_the_index_is_on_the_gpu_where_there_is_one(store):
    assert engine_of(store).index.current().on_gpu
