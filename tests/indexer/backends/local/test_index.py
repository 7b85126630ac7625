"""Real FAISS indexes over a real store, filled with clustered vectors."""

import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
import pytest

from indexer.backends.connecting import open_store
from indexer.backends.index_options import IndexOptions
from indexer.backends.local import index as faiss_index
from indexer.backends.local import index_file
from indexer.backends.local.vectors import Profile, Vectors
from model.catalogue import load_model
from tests.support.vectors import (
    COUNT,
    VECTORS,
    brute_force,
    check_edits,
    put,
    recall,
    rows,
    search_of,
)
from ticnn.types.errors import InvalidInput

KINDS = ["Flat", "IVF32,SQ8", "IVF32,Flat", "HNSW16", "SQ8", "PCA128,IVF16,Flat"]


@pytest.fixture
def store(filled, tmp_path):
    opened = open_store(shutil.copytree(filled, tmp_path / "索引 é"), load_model)
    yield opened
    opened.close()


@pytest.mark.parametrize("factory", KINDS)
def test_adds_deletes_and_filters_on_every_kind(store, factory, monkeypatch):
    monkeypatch.setattr(faiss_index, "SCAN_BELOW", 0)  # so that filters go through FAISS
    search = search_of(store, IndexOptions(factory))
    assert search.index.current().profile.factory == factory
    left = check_edits(store, search)
    assert recall(search, [row for row in left if row % 10 == 3], ["tenth=3"]) >= 0.95
    assert rows(search, 0, filters=[f"row={left[7]}"]) == [left[7]]


def test_group_by_reaches_past_a_huge_group(store):
    search = search_of(store)
    products = [
        [row for row in range(COUNT) if min(row % 40, 5) == product] for product in range(6)
    ]
    expected = brute_force(COUNT, [brute_force(COUNT, members, 1)[0] for members in products])
    assert rows(search, COUNT, k=10, group_by="product") == expected
    assert rows(search, COUNT, k=3, group_by="product") == expected[:3]
    assert rows(search, COUNT, group_by="absent") == brute_force(COUNT, range(COUNT))


def test_the_kind_follows_the_count_and_the_budget():
    assert IndexOptions().choose(50_000, 512) == "Flat"
    assert IndexOptions().choose(1_000_000, 512) == "IVF2048,SQ8"
    assert IndexOptions(memory=300 << 20).choose(1_000_000, 512) == "IVF2048,SQ4"
    assert IndexOptions().choose(10_000_000, 512) == "IVF8192,PQ64"
    for factory in ("Nonsense", "IDMap,Flat"):
        with pytest.raises(InvalidInput, match=factory):
            IndexOptions(factory).check(512)


def test_a_kind_that_cannot_be_trained_yet_waits(store):
    search = search_of(store, IndexOptions("IVF128,Flat"))
    assert search.index.current().profile.factory == "Flat"
    put(store, range(COUNT, 2 * COUNT))
    search.index.maintain()
    assert search.index.current().profile.factory == "IVF128,Flat"


def test_queries_and_writes_go_on_during_retraining(store):
    search = search_of(store, IndexOptions(exact_bytes=1024 * (COUNT + 10)))
    assert search.index.current().exact
    put(store, range(COUNT, COUNT + 100))
    building = threading.Event()
    asked = threading.Event()

    def pause():
        building.set()
        assert asked.wait(60)

    with ThreadPoolExecutor(1) as pool:
        retraining = pool.submit(search.index.maintain, pause)
        assert building.wait(60)
        put(store, [COUNT + 200])
        store.edits.delete([6])
        assert rows(search, COUNT + 200, 1) == [COUNT + 200]
        asked.set()
        retraining.result()
    profile = search.index.current().profile
    assert (profile.factory, profile.recall >= 0.98) == ("IVF64,SQ8", True)
    assert rows(search, COUNT + 200, 1) == [COUNT + 200]
    assert rows(search, 5, 1) != [5]


@pytest.mark.parametrize("factory", ["Flat", "IVF32,SQ8"])
def test_searching_while_adding(store, factory):
    search = search_of(store, IndexOptions(factory))

    def add_and_find(row):
        put(store, [row])
        return rows(search, row, 1)[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(add_and_find, range(COUNT, COUNT + 200))) == list(
            range(COUNT, COUNT + 200)
        )


def test_a_stale_file_catches_up_without_a_rebuild(store, monkeypatch):
    search_of(store).index.maintain()
    put(store, [COUNT])
    store.edits.delete([1])
    monkeypatch.delattr(faiss_index, "build")
    assert rows(search_of(store), COUNT) == brute_force(COUNT, range(1, COUNT + 1))


@pytest.mark.parametrize("damage", ["missing", "empty", "cut", "one bit", "another history"])
def test_a_bad_file_is_rebuilt(store, filled, tmp_path, damage):
    put(store, [COUNT])
    search_of(store).index.maintain()
    (path,) = store.directory.glob("cache/*.faiss")
    whole = path.read_bytes()
    if damage == "missing":
        path.unlink()
    elif damage == "another history":
        twin = open_store(shutil.copytree(filled, tmp_path / "twin"), load_model)
        put(twin, [COUNT + 1])
        search_of(twin).index.maintain()
        shutil.copy(twin.directory / "cache" / path.name, path)
    else:
        flipped = whole[:-5] + bytes([whole[-5] ^ 64]) + whole[-4:]
        path.write_bytes(
            {"empty": b"", "cut": whole[: len(whole) // 2], "one bit": flipped}[damage]
        )
    assert rows(search_of(store), COUNT) == brute_force(COUNT, range(COUNT + 1))
    store.close()  # which waits for the save
    assert path.read_bytes() == whole


class Pause:
    """Stands in for a slow step: it holds its caller until the block ends."""

    def __init__(self):
        self.reached = threading.Event()
        self._over = threading.Event()

    def __call__(self):
        self.reached.set()
        assert self._over.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._over.set()


def pause_saves(monkeypatch, pause):
    save = index_file.save

    def slow_save(*arguments):
        pause()
        save(*arguments)

    monkeypatch.setattr(index_file, "save", slow_save)


@pytest.mark.parametrize("factory", ["Flat", "IVF32,SQ8"])
@pytest.mark.parametrize("saver", ["first search", "maintenance", "rebuild"])
def test_searches_see_every_edit_during_a_save(store, monkeypatch, factory, saver):
    monkeypatch.setattr(faiss_index, "SCAN_BELOW", 0)
    search = search_of(store, IndexOptions(factory))
    if saver != "first search":
        search.index.maintain()
        store.edits.set_metadata(1, store.images.get(1).metadata)
    if saver == "rebuild":
        monkeypatch.setattr(search.index, "_outgrown", lambda _: True)
    with ThreadPoolExecutor(2) as pool, Pause() as pause:
        pause_saves(monkeypatch, pause)
        if saver == "first search":
            assert pool.submit(rows, search, 0, 1).result(30) == [0]
        else:
            pool.submit(search.index.maintain)
        assert pause.reached.wait(30)
        left = pool.submit(check_edits, store, search).result(30)
        assert recall(search, [row for row in left if row % 10 == 1], ["tenth=1"]) >= 0.95
        assert search.index.info().type == factory
    monkeypatch.undo()
    store.close()
    assert recall(search, left) >= 0.95
    monkeypatch.delattr(faiss_index, "build")  # the file is whole, and catches up
    assert recall(search_of(store, IndexOptions(factory)), left) >= 0.95


def test_a_search_scans_while_the_first_index_is_built(store):
    search = search_of(store, IndexOptions("IVF32,SQ8"))
    with ThreadPoolExecutor(2) as pool, Pause() as pause:
        building = pool.submit(search.index.info, pause)
        assert pause.reached.wait(30)
        assert pool.submit(rows, search, COUNT).result(30) == brute_force(COUNT, range(COUNT))
    assert building.result().type == "IVF32,SQ8"


def test_a_gpu_index_is_not_copied_during_a_search(store, monkeypatch):
    """A CPU index plays the GPU's part, since the lock is ours and not FAISS's."""
    vectors = search_of(store).index.current()
    store.close()
    vectors.on_gpu = True
    with ThreadPoolExecutor(2) as pool:
        with Pause() as pause:
            monkeypatch.setattr(faiss, "index_gpu_to_cpu", lambda _: pause(), raising=False)
            pool.submit(vectors.cpu_index)
            assert pause.reached.wait(30)
            search = pool.submit(vectors.search, VECTORS[:1], 1)
            with pytest.raises(TimeoutError):
                search.result(0.2)
        assert search.result(30)[0].tolist() == [1]


@pytest.mark.skipif(not faiss.get_num_gpus(), reason="needs faiss-gpu and an NVIDIA GPU")
def test_the_index_is_on_the_gpu_where_there_is_one(store):
    assert search_of(store).index.current().on_gpu


@pytest.mark.skipif(not faiss.get_num_gpus(), reason="needs faiss-gpu and an NVIDIA GPU")
def test_the_longest_codes_fit_a_gpu():
    factory = "IVF4,PQ64np"  # np: without a slow step of training that only CPUs use
    index = faiss.index_factory(VECTORS.shape[1], factory)
    index.train(VECTORS)
    vectors = Vectors(index, Profile(factory, factory, COUNT, 0))
    ids = np.arange(1, COUNT + 1)
    vectors.update(ids, ids, VECTORS)
    vectors.move_to_gpu()
    assert vectors.on_gpu
    assert 1 in vectors.search(VECTORS[:1], 5)[0]


@pytest.mark.parametrize("dimensions", [17, 100, 257, 1000])
@pytest.mark.parametrize("memory", [100, 60])
def test_the_smallest_codes_fit_any_length_of_descriptor(dimensions, memory):
    count = 10**6
    factory = IndexOptions(memory=memory * count, exact_bytes=0).choose(count, dimensions)
    index = faiss.index_factory(dimensions, factory)
    assert faiss.extract_index_ivf(index).code_size + 16 <= memory
