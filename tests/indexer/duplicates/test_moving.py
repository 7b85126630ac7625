"""Moving duplicates' files aside, and back."""

import errno
import os
import shutil
from contextlib import suppress
from itertools import count
from unittest.mock import Mock

import pytest

from benchmarks.copies import saved
from benchmarks.harness.processes import ticnn, ticnn_json
from indexer.duplicates.decisions import Decisions
from indexer.duplicates.moving.record import Record
from indexer.maintenance.removal import exclude_images
from tests.support.pictures import drawing, jpeg, write
from ticnn.types.errors import InvalidInput
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".jsonl")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def folder(collection, tmp_path):
    write(tmp_path / "p", {"a.jpg": 1, "b.jpg": 2, "x/a é.jpg": 1, "x/y/b.jpg": 2, "c.jpg": 3})
    collection.index([tmp_path / "p"])
    return tmp_path / "p"


@pytest.fixture
def aside(tmp_path):
    return tmp_path / "aside"


def plan(collection, aside):
    return collection.mover.plan(collection.duplicates().groups, aside)


def undo(collection, path):
    return collection.mover.undo(path, lambda name: collection.restore(Filter().named(name)))


def test_files_keep_their_paths_and_come_back(collection, folder, aside):
    keeper = collection.update_metadata(collection.named("p/a.jpg").id, {"own": 1})
    collection.update_metadata(collection.named("p/x/a é.jpg").id, {"sku": "7"})
    before = contents(folder)
    time = (folder / "x/y/b.jpg").stat().st_mtime_ns
    moved = collection.mover.carry_out(plan(collection, aside))
    assert contents(aside) == {"p/x/a é.jpg": jpeg(1), "p/x/y/b.jpg": jpeg(2)}
    assert (sorted(contents(folder)), collection.count()) == (["a.jpg", "b.jpg", "c.jpg"], 3)
    assert collection.get(keeper.id).metadata == {"own": 1, "sku": "7"}

    undone = undo(collection, moved.record)
    assert (contents(folder), contents(aside)) == (before, {})
    assert (folder / "x/y/b.jpg").stat().st_mtime_ns == time
    assert (sorted(undone.names), collection.count()) == (["p/x/a é.jpg", "p/x/y/b.jpg"], 5)
    assert collection.get(keeper.id).metadata == {"own": 1}
    exclude_images(collection.store, Filter().named("p/x/y/b.jpg"))
    assert (undo(collection, aside).names, collection.count()) == ([], 4)


class Killed(BaseException):
    pass


def kill_at(step, patch):
    """From that step on nothing changes on disk, as after a real kill: no cleaning up runs."""
    steps = count()

    def mortal(function):
        def call(*arguments, **options):
            if ".lock" not in str(arguments[0]) and next(steps) >= step:
                raise Killed
            return function(*arguments, **options)

        return call

    def copy(old, new):
        new.write(old.read(100))
        mortal(new.write)(old.read())

    for name in "link", "unlink", "rename", "fsync":
        patch.setattr(os, name, mortal(getattr(os, name)))
    patch.setattr(shutil, "copyfileobj", copy)
    patch.setattr(Decisions, "replace_by", mortal(Decisions.replace_by))
    patch.setattr(Filter, "named", mortal(Filter.named))  # just before an image is restored
    patch.setattr(Record, "_append", mortal(Record._append))


@pytest.mark.parametrize("disk", ["same", "other", "without links"])
@pytest.mark.parametrize("order", ["move move", "move undo", "undo undo"])
def test_a_kill_at_every_step(collection, tmp_path, monkeypatch, disk, order):
    def link(source, target, link=os.link):
        if disk == "without links" or (disk == "other" and source.parent != target.parent):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        link(source, target)

    monkeypatch.setattr(os, "link", link)
    tiny = saved(drawing(1).resize((48, 36)))
    files = {"a.jpg": tiny, "b.jpg": tiny, "b.jpg.xmp": b"<x/>"}
    folder = write(tmp_path / "p", files)
    collection.index([folder], JobOptions(local_features=False))
    keeper = collection.update_metadata(collection.named("p/a.jpg").id, {"own": 1})
    collection.update_metadata(collection.named("p/b.jpg").id, {"sku": "7"})

    def move():
        moved = collection.mover.carry_out(plan(collection, aside))
        assert (moved.failed, contents(folder), collection.count()) == ([], {"a.jpg": tiny}, 1)
        assert contents(aside) == {"p/b.jpg": tiny, "p/b.jpg.xmp": b"<x/>"}
        assert collection.get(keeper.id).metadata == {"own": 1, "sku": "7"}
        assert list(aside.glob("*.jsonl")) == [moved.record]

    def move_back():
        assert not any(aside.glob("*.jsonl")) or undo(collection, aside).failed == []
        assert (contents(folder), contents(aside), collection.count()) == (files, {}, 2)
        assert collection.get(keeper.id).metadata == {"own": 1}

    for step in count():
        aside = tmp_path / f"aside {step}"
        if order == "undo undo":
            move()
        with monkeypatch.context() as patch, suppress(Killed):
            kill_at(step, patch)
            move_back() if order == "undo undo" else move()
            break
        for path in folder / "b.jpg", aside / "p/b.jpg":
            assert not path.exists() or path.read_bytes() == tiny
        assert (folder / "b.jpg").exists() or not collection.named("p/b.jpg")
        if order == "move move":
            move()
        move_back()
    assert step >= 8


def test_sidecars_go_and_return_unless_another_file_needs_them(collection, tmp_path, aside):
    for_png = b"""<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><r:Description
        xmlns:p="http://ns.adobe.com/photoshop/1.0/" p:SidecarForExtension="PNG"/></r:RDF>"""
    pictures = dict.fromkeys(["a.jpg", "b.jpg", "c.jpg", "c.jpeg", "d.jpg", "e.png"], 1)
    sidecars = dict.fromkeys(["a.xmp", "b.jpg.xmp", "b.XMP", "c.xmp", "d.xmp"], b"<x/>")
    folder = write(tmp_path / "p", pictures | sidecars | {"d.png": 2, "e.jpg": 3, "e.xmp": for_png})
    collection.index([folder])
    before = contents(folder)
    collection.mover.carry_out(plan(collection, aside))
    assert sorted(contents(folder)) == ["a.jpg", "a.xmp", "d.png", "d.xmp", "e.jpg"]
    undo(collection, aside)
    assert (contents(folder), contents(aside)) == (before, {})


def test_an_interrupted_move_is_given_up_if_its_keeper_has_gone(collection, folder, aside):
    before = contents(folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Decisions, "replace_by", Mock(side_effect=Killed))
        with pytest.raises(Killed):
            collection.mover.carry_out(plan(collection, aside))
    (folder / "a.jpg").unlink()
    moved = collection.mover.carry_out(plan(collection, aside))
    assert [problem.name for problem in moved.failed] == ["p/x/a é.jpg"]
    assert (folder / "x/a é.jpg").read_bytes() == before["x/a é.jpg"]
    assert list(contents(aside)) == ["p/x/y/b.jpg"]


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("p/a.jpg", "keeper cannot be read"),
        ("p/x/a é.jpg", "has changed"),
        ("aside/p/x/a é.jpg", "exists already"),
    ],
)
def test_what_changed_after_the_plan_stays(collection, folder, aside, tmp_path, path, cause):
    planned = plan(collection, aside)
    changed = jpeg(1)[:-1] + b"!"
    write(tmp_path, {path: changed})
    moved = collection.mover.carry_out(planned)
    assert moved.names == ["p/x/y/b.jpg"]
    assert cause in moved.failed[0].reason
    assert (tmp_path / path).read_bytes() == changed
    assert (folder / "x/a é.jpg").exists()
    assert collection.named("p/x/a é.jpg")


def test_a_keeper_that_became_a_link_to_its_copy(collection, folder, aside):
    planned = plan(collection, aside)
    (folder / "a.jpg").unlink()
    (folder / "a.jpg").symlink_to("x/a é.jpg")
    assert "the same file" in collection.mover.carry_out(planned).failed[0].reason
    assert (folder / "a.jpg").read_bytes() == jpeg(1)


def test_an_undo_overwrites_nothing(collection, folder, aside):
    moved = collection.mover.carry_out(plan(collection, aside))
    write(folder, {"x/y/b.jpg": 9})
    undone = undo(collection, moved.record)
    assert [problem.name for problem in undone.failed] == ["p/x/y/b.jpg"]
    assert contents(aside) == {"p/x/y/b.jpg": jpeg(2)}
    assert (folder / "x/y/b.jpg").read_bytes() == jpeg(9)


def test_copies_that_were_removed_earlier_are_moved_too(collection, folder, aside):
    write(folder, {"z.jpg": 1})
    collection.index([folder])
    first, second, third = (collection.named(f"p/{n}.jpg").id for n in ("a", "x/a é", "z"))
    collection.copies.remove(second, [first])
    collection.copies.remove(third, [second])
    collection.delete(collection.named("p/c.jpg").id, exclude=True)
    collection.index([folder], JobOptions(prune=True))
    moved = collection.mover.carry_out(plan(collection, aside))
    assert sorted(contents(folder)) == ["b.jpg", "c.jpg", "z.jpg"]
    assert (len(undo(collection, moved.record).names), collection.count()) == (3, 3)


def test_links_and_uploads(collection, folder, aside):
    (folder / "link.jpg").symlink_to("x/a é.jpg")
    os.link(folder / "x/y/b.jpg", folder / "hard.jpg")
    collection.index([folder])
    collection.add(jpeg(3), "upload")
    planned = plan(collection, aside)
    assert sorted(move.name for move in planned.moves) == ["p/hard.jpg", "p/x/y/b.jpg"]
    assert planned.bytes == len(jpeg(2))
    assert sorted(problem.name for problem in planned.skipped) == ["p/x/a é.jpg", "upload"]


def test_bad_folders_and_records(collection, folder, aside):
    with pytest.raises(InvalidInput, match="lies in the source p"):
        plan(collection, folder / "aside")
    with pytest.raises(InvalidInput, match="There is no record"):
        undo(collection, folder)
    with pytest.raises(InvalidInput, match="Line 1 of"):
        undo(collection, folder / "a.jpg")
    record = collection.mover.carry_out(plan(collection, aside)).record
    record.write_bytes(record.read_bytes()[:-20])
    assert len(Record(record).open_entries) == 1


def test_the_command_asks_first_and_undoes(collection, folder, aside, tmp_path):
    where = {"collection": tmp_path / "collection"}
    before = contents(folder)
    flags = "--keep", "p/x/y/b.jpg", "--move-to", aside
    asked = ticnn("duplicates", *flags, typed="n\n", status=1, **where)
    assert f"{folder / 'b.jpg'} -> {aside / 'p/b.jpg'}" in asked.stdout
    assert ticnn_json("duplicates", "--move-to", aside, "--dry-run", **where)["moved"] == []
    assert not aside.exists()

    moved = ticnn_json("duplicates", "--move-to", aside, "--yes", **where)
    assert (moved["moved"], collection.count()) == (["p/x/a é.jpg", "p/b.jpg"], 3)
    assert ticnn("duplicates", "--undo", aside, **where).stdout == "2 moved back\n"
    assert (contents(folder), collection.count()) == (before, 5)
