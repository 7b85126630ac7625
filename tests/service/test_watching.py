"""A server follows the changes in its sources."""

import os
import sys
import time

import pytest
from fastapi.testclient import TestClient

from service.api.app import create_app
from service.settings import Settings
from tests.support.jobs import archive
from tests.support.media import xmp
from tests.support.pictures import drawing, encode, jpeg, write
from ticnn.types.job_options import JobOptions

QUIET = 0.3


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    for module in "sources.copying", "ingest.watching":
        monkeypatch.setattr(f"indexer.{module}.QUIET_SECONDS", QUIET)


@pytest.fixture
def collection(public):
    return public


def served(collection, *sources, prune=False, **settings):
    job = JobOptions(prune=prune, local_features=False)
    return TestClient(
        create_app(collection, Settings(**settings), sources, job), "http://localhost"
    )


def names(collection):
    return sorted(image.name for image in collection)


def eventually(holds):
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_new_changed_and_moved_files_are_picked_up_and_none_is_pruned(collection, tmp_path):
    folder = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1, "gone.jpg": 2})
    packed = archive(tmp_path / "z.zip", [("a.jpg", jpeg(7))])
    with served(collection, folder, packed):
        eventually(lambda: collection.count() == 4)
        moved, changed = map(collection.named, ["p/a.jpg", "p/b.jpg"])
        (folder / "gone.jpg").unlink()
        write(tmp_path / "outside", {"deep/c.jpg": 3}).rename(folder / "new")
        (folder / "a.jpg").rename(folder / "new/moved.jpg")
        write(folder, {"b.jpg": encode(drawing(1), quality=60), ".hidden/d.jpg": 5})
        archive(packed, [("a.jpg", jpeg(7)), ("b.jpg", jpeg(8))])
        wanted = ["p/b.jpg", "p/gone.jpg", "p/new/deep/c.jpg", "p/new/moved.jpg"]
        eventually(lambda: names(collection) == [*wanted, "z/a.jpg", "z/b.jpg"])
        eventually(lambda: collection.named("p/gone.jpg").missing)
        eventually(lambda: collection.get(changed.id).sha256 != changed.sha256)
        assert collection.get(moved.id).name == "p/new/moved.jpg"
        write(folder, {"b.xmp": xmp("later")})
        eventually(lambda: collection.get(changed.id).file == {"keywords": ["later"]})
    assert [source.name for source in collection.sources()] == ["p", "z"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
def test_a_copy_that_stalls_is_waited_for_even_by_a_rescan(collection, tmp_path):
    folder = write(tmp_path / "p", {"first.jpg": 0})
    with served(collection, folder, rescan_seconds=0.2):
        eventually(collection.count)
        with (folder / "slow.jpg").open("wb", buffering=0) as file:
            file.write(jpeg(1)[:4000])
            time.sleep(3 * QUIET)
            write(folder, {"later.jpg": 2})
            eventually(lambda: collection.named("p/later.jpg"))
            assert names(collection) == ["p/first.jpg", "p/later.jpg"]
            file.write(jpeg(1)[4000:])
        eventually(lambda: collection.named("p/slow.jpg"))
    assert collection.named("p/slow.jpg").size == len(jpeg(1))


def test_it_prunes_when_asked(collection, tmp_path):
    folder = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})
    with served(collection, folder, prune=True):
        eventually(lambda: collection.count() == 2)
        os.remove(folder / "a.jpg")
        eventually(lambda: names(collection) == ["p/b.jpg"])


def test_rescans_find_what_cannot_be_watched_and_leave_no_empty_jobs(
    collection, tmp_path, monkeypatch, caplog
):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr("indexer.ingest.folder_watch.watch", refuse)
    folder = write(tmp_path / "p", {"a.jpg": 0})
    with served(collection, folder, rescan_seconds=0.1) as client:

        def jobs():
            return client.get("/v1/jobs").json()["jobs"]

        eventually(collection.count)
        write(folder, {"b.jpg": 1})
        eventually(lambda: collection.count() == 2)
        last = jobs()[0]["id"]
        eventually(lambda: jobs()[0]["id"] > last + 1)
        assert len(jobs()) <= 3
    assert "max_user_watches" in caplog.text
