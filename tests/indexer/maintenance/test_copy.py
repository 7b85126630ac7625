import hashlib
from contextlib import closing
from dataclasses import replace

import pytest

import ticnn
from benchmarks.harness.processes import wait_for
from indexer.backends import copy
from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.maintenance.transfer import copy_collection
from indexer.store.format import FORMAT
from tests.support import formats
from tests.support.pictures import jpeg, write
from ticnn.types.errors import Cancelled, Conflict, NotFound, StorageError
from ticnn.types.filters import Filter
from ticnn.types.search_options import SearchOptions


@pytest.fixture
def old(tmp_path):
    return formats.unpack(1, tmp_path / "old")


def everything(place):
    with Engine(place) as collection:
        images = collection.images()
        facts = collection.describe()
        assert collection.check().ok
        cheap = SearchOptions(filter=Filter.parse(["price<=10"]))
        return (
            images,
            [hashlib.sha256(collection.thumbnail(image.id)).digest() for image in images],
            collection.original(4),
            [(hit.image.id, hit.descriptor.tobytes()) for hit in collection.search(2)],
            [hit.image.id for hit in collection.search(2, cheap)],
            collection.search(1, SearchOptions(rerank=True))[0].match.verified,
            replace(facts, index=None, bytes_on_disk=0),
            [collection.tasks.latest(kind) for kind in ("job", "evaluation")],
        )


def test_there_and_back_keeps_everything(old, postgres, tmp_path, embedded, monkeypatch):
    monkeypatch.setattr(copy, "PAGE", 2)
    with Engine(old) as collection:
        collection.update_metadata(2, {"nul": "\0", "long": "x" * 5000})
        collection.tasks.record("evaluation", {"protocol": "any"}, collection.model)
    before = everything(old)
    there = postgres.database()
    back = tmp_path / "back"
    assert copy_collection(old, there).images == copy_collection(there, back).images == 3
    assert everything(there) == everything(back) == everything(old) == before
    assert embedded == []
    for place in there, back:
        with Engine(place) as collection:
            assert collection.add(jpeg(9)).image.id == 6
            assert collection.count(Filter.parse(["nul=\0", f"long={'x' * 5000}"])) == 1


def rows_of_every_table(place):
    with closing(open_store(place, None)) as store, store.database.read() as db:
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {
            table: set(db.execute(f"SELECT * FROM {table}"))
            for (table,) in tables
            if table != "sqlite_sequence"
        }


def test_every_table_survives_a_copy_and_a_backup(postgres, tmp_path):
    def both(home):
        return [rows_of_every_table(place) for place in (home, home / "collections/boots")]

    latest = formats.unpack(FORMAT, tmp_path / "latest")
    with closing(open_store(latest, None)) as store, store.database.write() as db:
        db.execute("INSERT INTO local_features VALUES (2, ?)", [b"of format 1"])
    default, named = before = both(latest)
    assert [table for table in default if not default[table] | named[table]] == []
    there = postgres.database()
    copy_collection(latest, there)
    with ticnn.Collection(there) as collection:
        collection.backup(tmp_path / "back")
    assert both(tmp_path / "back") == before


def test_an_interrupted_copy_leaves_no_collection_and_can_be_repeated(old, place):
    def stop(_):
        raise Cancelled

    with pytest.raises(Cancelled):
        copy_collection(old, place, stop)
    with pytest.raises(NotFound, match="no collection"):
        copy_collection(place, old.with_name("onward"))
    assert copy_collection(old, place).images == 3


def test_only_an_unused_collection_gives_way(old, either, place):
    with Engine(old) as source:
        fingerprint = source.model.fingerprint
    assert either.search(jpeg(0)) == []
    copy_collection(old, place)
    # It stayed open, as a server would, and must not go on with its former model.
    assert either.model.fingerprint == fingerprint
    best = either.search(either.original(4))[0]
    assert (best.image.id, best.score) == (4, pytest.approx(1, abs=1e-3))
    for image in either.images():
        either.delete(image.id)
    with pytest.raises(Conflict, match="has been used"):
        copy_collection(old, place)
    assert either.count() == 0


def test_a_folder_of_other_things_is_refused(old, tmp_path):
    with pytest.raises(StorageError, match="holds other things"):
        copy_collection(old, write(tmp_path / "photos", {"a.jpg": 0}))
    assert [path.name for path in (tmp_path / "photos").iterdir()] == ["a.jpg"]


def test_unfinished_work_is_copied_as_it_stands(either, place, tmp_path, other_model):
    def copy_and_stop(progress):
        if progress.done:
            copy_collection(place, tmp_path / "copy")
            raise Cancelled

    either.add(jpeg(0))
    either.tasks.submit("job", {}, lambda _: either.reindex(other_model, copy_and_stop))
    wait_for(lambda: either.tasks.get("job", 1).status == "cancelled")
    with Engine(tmp_path / "copy") as copied:
        assert "when the collection was copied" in copied.tasks.get("job", 1).error
        assert copied.describe().reindexing_to == ["other"]
        assert (copied.reindex(other_model).embedded, copied.model.name) == (0, "other")
