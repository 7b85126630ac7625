"""The index of local features follows the store, and its files are only a cache."""

import shutil
import threading
from contextlib import closing
from functools import cache

import numpy as np
import pytest

from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.search.votes import index as local_index
from indexer.search.votes import voting as votes
from indexer.search.votes.index import LocalIndex
from model.features.local import View, extract
from tests.support.pictures import drawing, jpeg


@cache
def query(seed):
    image = drawing(seed).rotate(40)
    return extract(np.asarray(image), image.size, View(80_000, 300))


def best(index, seed):
    return index.vote(query(seed))[0][0]


def files(folder):
    return sorted(path.name for path in folder.glob("*.lists"))


@pytest.fixture
def table(either, place):
    with closing(open_store(place, None)) as store:
        yield store.keypoints


def test_it_sees_what_another_connection_adds_and_replaces(either, table, tmp_path):
    index = LocalIndex(table, tmp_path / "lists")
    assert len(index.vote(query(0))[0]) == 0
    ids = [either.add(jpeg(seed), str(seed)).image.id for seed in range(4)]
    assert [best(index, seed) for seed in range(4)] == ids
    either.add(jpeg(9), "1", replace=True)
    assert best(index, 9) == ids[1]
    assert ids[0] not in index.vote(query(0), without=ids[:1])[0]
    assert files(tmp_path / "lists") == []


@pytest.mark.parametrize("seed", range(2))
def test_any_history_of_saves_gives_the_votes_of_one_fresh_segment(
    either, table, tmp_path, monkeypatch, seed
):
    monkeypatch.setattr(local_index, "LARGEST_SEGMENT", 6)
    rng = np.random.default_rng(seed)
    indexes = [LocalIndex(table, tmp_path / "lists") for _ in range(2)]
    for number in range(20):
        either.add(jpeg(number), str(number))
        index = indexes[rng.integers(2)]
        if rng.random() < 0.5:
            index.maintain()
        if rng.random() < 0.5:
            assert best(index, number) == number + 1
    expected_ids, expected_votes = LocalIndex(table, tmp_path / "none").vote(query(7))
    for index in indexes:
        index.maintain()
        ids, found = index.vote(query(7))
        assert dict(zip(ids, found, strict=True)) == pytest.approx(
            dict(zip(expected_ids, expected_votes, strict=True))
        )
    assert 4 <= len(files(tmp_path / "lists")) <= 7


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:900] + b"?" + data[901:]])
def test_a_damaged_file_is_rebuilt(either, table, tmp_path, damage):
    either.add(jpeg(0), "0")
    LocalIndex(table, tmp_path).maintain()
    (path,) = tmp_path.glob("*.lists")
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    index = LocalIndex(table, tmp_path)
    assert best(index, 0) == 1
    index.maintain()
    assert path.read_bytes() == whole


def test_the_files_of_another_history_are_not_used(tmp_path, small_model):
    for name, seeds in ("one", (0, 1)), ("other", (1, 0)):
        with Engine(tmp_path / name, model=small_model) as collection:
            for seed in seeds:
                collection.add(jpeg(seed))
            collection.maintain()
    shutil.copytree(tmp_path / "one/cache/local", tmp_path / "lists")
    with closing(open_store(tmp_path / "other", None)) as store:
        assert best(LocalIndex(store.keypoints, tmp_path / "lists"), 0) == 2


def test_deleted_images_leave_the_files(either, table, tmp_path):
    index = LocalIndex(table, tmp_path)
    ids = [either.add(jpeg(seed)).image.id for seed in range(8)]
    index.maintain()
    for image_id in ids[:4]:
        either.delete(image_id)
    index.maintain()
    for reader in index, LocalIndex(table, tmp_path):
        assert [segment.ids.tolist() for segment in reader.current().segments] == [ids[4:]]


def test_a_search_sees_new_images_while_a_save_is_held_up(either, table, tmp_path):
    index = LocalIndex(table, tmp_path)
    either.add(jpeg(0))
    saving = threading.Event()
    released = threading.Event()
    keeper = threading.Thread(target=index.maintain, args=[lambda: (saving.set(), released.wait())])
    keeper.start()
    try:
        assert saving.wait(30)
        either.add(jpeg(1))
        assert (best(index, 0), best(index, 1)) == (1, 2)
    finally:
        released.set()
        keeper.join()
    assert (best(index, 0), best(index, 1)) == (1, 2)


@pytest.mark.parametrize("is_writable", [True, False])
def test_a_long_backlog_is_searched_with_or_without_a_place_to_save(
    either, table, tmp_path, monkeypatch, is_writable
):
    monkeypatch.setattr(local_index, "MOST_IN_MEMORY", 1)
    for seed in range(5):
        either.add(jpeg(seed))
    (tmp_path / "file").touch()
    folder = tmp_path / ("lists" if is_writable else "file/lists")
    assert best(LocalIndex(table, folder), 4) == 5
    assert len(files(folder)) == is_writable


def test_crowded_cells_cannot_exceed_the_budget(collection, monkeypatch):
    monkeypatch.setattr(votes, "BUDGET", 3)
    for number in range(12):
        collection.add(jpeg(0) + bytes(number))
    with closing(open_store(collection.store.place, None)) as store:
        lists = LocalIndex(store.keypoints, store.database.cache_directory()).current()
    _, cells = votes._probes(lists, query(0))
    assert 0 < lists.lengths[cells].sum() <= 3 * len(query(0))
