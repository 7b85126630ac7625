"""Watching resumes by itself, and says so while it cannot."""

import os
import shutil
import sys
import threading
import time
from contextlib import closing

import pytest

from indexer.engine import Engine
from indexer.ingest import folder_watch, watching
from tests.support.pictures import write


@pytest.fixture
def until(collection, tmp_path, monkeypatch):
    """Watches the folders p and q, and gives a function that waits for what it finds."""
    for module in watching, folder_watch:
        monkeypatch.setattr(module, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(folder_watch, "RETRY_SECONDS", 0.05)
    monkeypatch.setattr(watching, "QUIET_SECONDS", 0.05)
    monkeypatch.setattr("indexer.sources.copying.QUIET_SECONDS", 0.05)
    watcher = collection.watcher([write(tmp_path / name, {"sub/a.jpg": 0}) for name in "pq"])
    with closing(watcher.ticks(threading.Event())) as ticks:

        def wait(holds):
            deadline = time.monotonic() + 30
            for _ in ticks:
                if holds(watcher.take_settled()):
                    return
                assert time.monotonic() < deadline

        yield wait


def problems(tmp_path):
    with Engine(tmp_path / "collection") as other:
        return {each.name: each.reason for each in other.describe().watch_problems}


def assert_it_sees_a_new_file(until, folder):
    write(folder, {"new.jpg": 1})
    until(lambda changes: folder / "new.jpg" in changes.paths)


def test_a_deletion_leads_to_a_scan_of_its_folder(until, tmp_path):
    until(bool)
    (tmp_path / "p/sub/a.jpg").unlink()
    until(lambda changes: changes.paths == [tmp_path / "p/sub"])


def test_a_folder_that_is_deleted_and_made_again(until, tmp_path):
    until(bool)
    shutil.rmtree(tmp_path / "p")
    until(lambda _: "is gone" in problems(tmp_path).get("p", ""))
    assert_it_sees_a_new_file(until, tmp_path / "q")
    write(tmp_path / "p", {"b.jpg": 1})
    until(lambda changes: changes.whole == {tmp_path / "p"})
    assert problems(tmp_path) == {}
    assert_it_sees_a_new_file(until, tmp_path / "p")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8(until, tmp_path):
    until(bool)
    write(tmp_path / "p", {os.fsdecode(b"caf\xe9.jpg"): 1})
    until(lambda changes: changes.whole == {tmp_path / "p"})
    assert_it_sees_a_new_file(until, tmp_path / "p")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_folder_whose_name_is_not_utf8(until, tmp_path):
    write(tmp_path / "p/sub", {os.fsdecode(b"caf\xe9/a.jpg"): 1})
    until(bool)
    for folder in "pq":
        assert_it_sees_a_new_file(until, tmp_path / folder)


def test_a_folder_that_cannot_be_read(until, tmp_path, monkeypatch):
    """Permissions do not stop root, who runs the tests in containers."""
    closed = {write(tmp_path / "p/private", {"a.jpg": 0})}
    watch = folder_watch.watch
    scandir = os.scandir

    def refusing_watch(*folders, recursive, **options):
        if recursive and any(each.parent in folders for each in closed):
            raise PermissionError(13, "Permission denied")
        return watch(*folders, recursive=recursive, **options)

    def refusing_scandir(path):
        if path in map(str, closed):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(folder_watch, "watch", refusing_watch)
    monkeypatch.setattr(folder_watch, "_is_open", lambda folder: folder not in closed)
    monkeypatch.setattr(os, "scandir", refusing_scandir)
    until(bool)
    assert "private cannot be read" in problems(tmp_path)["p"]
    for folder in "p/sub", "q":
        assert_it_sees_a_new_file(until, tmp_path / folder)
    closed.clear()
    until(lambda changes: changes.whole == {tmp_path / "p"})
    assert problems(tmp_path) == {}
