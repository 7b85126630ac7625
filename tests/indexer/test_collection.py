"""What holds for a collection in either store, and for a directory."""

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from benchmarks.harness.postgres import sql
from indexer.engine import Engine
from indexer.ingest.runners import local
from model.catalogue import load_model
from tests.support.pictures import jpeg, write
from ticnn.types.errors import (
    Cancelled,
    Conflict,
    InvalidInput,
    ModelError,
    NotFound,
    StorageError,
    TicnnError,
    TooLarge,
)
from ticnn.types.search_options import SearchOptions

SET_VECTOR = "UPDATE descriptors SET vector ="


def names(hits):
    return [hit.image.name for hit in hits]


def tamper(place, statement, in_postgresql=None):
    if isinstance(place, Path):
        with closing(sqlite3.connect(place / "collection.sqlite3")) as db, db:
            db.execute(statement)
    else:
        sql(place, in_postgresql or statement)


@pytest.fixture
def collection(either):
    return either


def test_an_empty_collection_answers(collection):
    assert collection.search(jpeg(0)) == []
    assert collection.describe().images == 0
    assert collection.check().ok


def test_an_upload_is_found_and_keeps_its_bytes(collection):
    for seed in range(3):
        collection.add(jpeg(seed), f"{seed}.jpg", {"sku": "00123"})
    hits = collection.search(jpeg(1), SearchOptions(k=50))
    assert (names(hits)[0], len(hits), hits[0].image.metadata) == ("1.jpg", 3, {"sku": "00123"})
    assert hits[0].score == pytest.approx(1, abs=1e-5)
    assert hits[1].distance == pytest.approx(
        ((hits[0].descriptor - hits[1].descriptor) ** 2).sum() ** 0.5, abs=1e-4
    )
    assert collection.original(hits[0].image.id) == jpeg(1)


def test_names_conflict_and_ids_are_never_reused(collection):
    first = collection.add(jpeg(0), "a", {"kept": True}).image
    stages = []
    collection.timer.listeners.append(lambda stage, _: stages.append(stage))
    assert collection.add(jpeg(0), "a").outcome == "unchanged"
    with pytest.raises(Conflict, match="replace=true"):
        collection.add(jpeg(1), "a")
    assert stages == ["decode", "decode"]  # and nothing was embedded
    replaced = collection.add(jpeg(1), "a", replace=True).image
    assert (replaced.id, replaced.metadata) == (first.id, {"kept": True})
    collection.delete(first.id)
    with pytest.raises(NotFound):
        collection.get(first.id)
    assert collection.add(jpeg(0), "a").image.id > first.id


@pytest.mark.parametrize(
    ("metadata", "error"),
    [
        ({"a": {"b": 1}}, InvalidInput),
        ({"a": [[1]]}, InvalidInput),
        ({"a": float("nan")}, InvalidInput),
        ({"a": "\ud800"}, InvalidInput),
        ({"": 1}, InvalidInput),
        ([1], InvalidInput),
        ({"a": "x" * 70_000}, TooLarge),
    ],
)
def test_wrong_metadata_stores_nothing(tmp_path, small_model, metadata, error):
    with Engine(tmp_path, model=small_model) as collection:
        with pytest.raises(error):
            collection.add(jpeg(0), "a", metadata)
        assert collection.count() == 0


def test_it_keeps_its_own_model(place, tmp_path, small_model, other_model):
    shutil.copy(small_model, tmp_path / "mine.safetensors")
    Engine(place, model=tmp_path / "mine.safetensors").close()
    (tmp_path / "mine.safetensors").unlink()
    with Engine(place) as opened:
        assert (opened.model.name, opened.add(jpeg(0)).outcome) == ("small", "created")
    with pytest.raises(Conflict, match="ticnn reindex"):
        Engine(place, model=other_model)


def test_mistakes_leave_folders_as_they_were(tmp_path):
    with pytest.raises(ModelError):
        Engine(tmp_path / "c", model="nonsense")
    write(tmp_path, {"photo.jpg": 0})
    with pytest.raises(StorageError, match="holds other things"):
        Engine(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["photo.jpg"]


def test_several_may_create_it_at_once(place, small_model):
    def add(seed):
        with Engine(place, model=small_model) as opened:
            return opened.add(jpeg(seed)).image.id

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add, range(4))) == [1, 2, 3, 4]


def test_a_newer_format_is_refused_untouched(tmp_path, small_model):
    Engine(tmp_path / "c", model=small_model).close()
    tamper(tmp_path / "c", "PRAGMA user_version = 99")
    before = {path: path.read_bytes() for path in (tmp_path / "c").iterdir()}
    with pytest.raises(StorageError, match=r"format 99.*Upgrade"):
        Engine(tmp_path / "c")
    assert {path: path.read_bytes() for path in (tmp_path / "c").iterdir()} == before


@pytest.mark.parametrize(
    ("damage", "found"),
    [
        (["DELETE FROM descriptors"], "no descriptor"),
        (
            [f"{SET_VECTOR} zeroblob(1024)", f"{SET_VECTOR} array_fill(0, ARRAY[256])"],
            "descriptors are damaged",
        ),
        ([f"{SET_VECTOR} x'00'", f"{SET_VECTOR} '[0]'"], "descriptor is damaged"),
        (["DELETE FROM thumbnails"], "no thumbnail"),
        (["DELETE FROM originals"], "lost their original"),
        (["UPDATE originals SET data = substr(data, 2)"], "upload a is damaged"),
        (["UPDATE models SET checkpoint = substr(checkpoint, 1, 9000)"], "checkpoint is damaged"),
        (["UPDATE state SET images = 7"], "miscounted"),
        (["UPDATE removed SET original = NULL"], "removed uploads have lost"),
        (["UPDATE removed SET id = 1"], "both present and removed"),
        (["UPDATE removed SET pruned_at = NULL, source_id = 9"], "belong to no source"),
        (["DELETE FROM keypoint_batches"], "unknown batch"),
    ],
)
def test_check_finds_damage(collection, place, damage, found):
    collection.add(jpeg(0), "a")
    collection.delete(collection.add(jpeg(1)).image.id, exclude=True)
    tamper(place, *damage)
    result = collection.check()
    assert not result.ok
    assert found in " ".join(result.problems)


def test_a_backup_is_consistent_while_others_write(collection, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        adds = [pool.submit(collection.add, jpeg(seed)) for seed in range(40)]
        adds[5].result()
        count = collection.backup(tmp_path / "backup")
    with Engine(tmp_path / "backup") as copy:
        assert copy.check().ok
        assert 5 <= copy.count() == count
    with pytest.raises(TicnnError, match="new or empty folder"):
        collection.backup(tmp_path / "backup")


def test_reindex_resumes_and_the_old_model_answers_until_the_switch(
    collection, place, tmp_path, other_model, embedded, monkeypatch
):
    monkeypatch.setattr(local, "COMMIT_IMAGES", 4)
    monkeypatch.setattr(local, "COMMIT_SECONDS", 3600)
    collection.index([write(tmp_path / "p", {f"{seed}.jpg": seed for seed in range(7)})])
    collection.add(jpeg(100), "upload", {"sku": "007"})
    before = collection.images()
    embedded.clear()

    def stop(progress):
        if progress.done:
            raise Cancelled

    with Engine(place) as other:
        with pytest.raises(Cancelled):
            other.reindex(other_model, stop)
        assert (collection.model.name, names(collection.search(jpeg(5)))[0]) == ("small", "p/5.jpg")
        assert collection.describe().reindexing_to == ["other"]
        collection.add(jpeg(200), "p/0.jpg", replace=True)  # the first run had done this one
        late = []
        result = other.reindex(
            other_model, lambda _: late or late.append(collection.add(jpeg(101), "late"))
        )
    assert result.embedded == 8 - 4 + 2
    assert collection.model.name == "other"
    assert collection.images()[1:-1] == before[1:]
    for seed, name in (5, "p/5.jpg"), (100, "upload"), (101, "late"), (200, "p/0.jpg"):
        best = collection.search(jpeg(seed))[0]
        assert (best.image.name, best.score) == (name, pytest.approx(1, abs=1e-4))
    assert collection.check().ok


def test_reindex_does_not_switch_without_the_originals(collection, tmp_path, other_model):
    collection.index([write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})])
    (tmp_path / "p/b.jpg").unlink()
    assert "p/b.jpg" in collection.check(originals=True).warnings[0]
    with pytest.raises(Conflict, match=r"p/b\.jpg.*--use-thumbnails"):
        collection.reindex(other_model)
    assert collection.model.name == "small"
    result = collection.reindex(other_model, use_thumbnails=True)
    assert [problem.name for problem in result.from_thumbnails] == ["p/b.jpg"]
    assert (collection.model.name, names(collection.search(jpeg(1)))[0]) == ("other", "p/b.jpg")


def test_the_default_model_opens_a_collection_of_the_first_default(place, small_model):
    with Engine(place, model="ticnn-v1") as first:
        first.add(jpeg(0))
    for default in "default", load_model():
        with Engine(place, model=default) as opened:
            assert opened.model.fingerprint == load_model("ticnn-v1").fingerprint
            assert opened.search(jpeg(0))[0].score == pytest.approx(1, abs=1e-3)
    with pytest.raises(Conflict, match="reindex"):
        Engine(place, model=small_model)
    with Engine(place) as opened:
        opened.reindex("default")
    with pytest.raises(Conflict, match="reindex"):
        Engine(place, model="ticnn-v1")
