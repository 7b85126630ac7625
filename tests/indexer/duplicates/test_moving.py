"""Moving duplicates' files aside, and back."""

import errno
import os

import pytest

from benchmarks.harness.processes import ticnn, ticnn_json
from indexer.duplicates.moving import record as move_record
from tests.support.pictures import jpeg, write
from ticnn.types.errors import InvalidInput
from ticnn.types.job_options import JobOptions


def contents(folder):
    files = (path for path in folder.rglob("*.jpg") if path.is_file())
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


@pytest.mark.parametrize("other_disk", [False, True])
def test_files_keep_their_paths_and_come_back(collection, folder, aside, monkeypatch, other_disk):
    def refuse(*_):
        raise OSError(errno.EXDEV, "Invalid cross-device link")

    if other_disk:
        monkeypatch.setattr(os, "link", refuse)
    keeper = collection.update_metadata(collection.named("p/a.jpg").id, {"own": 1})
    collection.update_metadata(collection.named("p/x/a é.jpg").id, {"sku": "7"})
    before = contents(folder)
    time = (folder / "x/y/b.jpg").stat().st_mtime_ns
    moved = collection.mover.carry_out(plan(collection, aside))
    assert contents(aside) == {"p/x/a é.jpg": jpeg(1), "p/x/y/b.jpg": jpeg(2)}
    assert (sorted(contents(folder)), collection.count()) == (["a.jpg", "b.jpg", "c.jpg"], 3)
    assert collection.get(keeper.id).metadata == {"own": 1, "sku": "7"}

    undone = collection.mover.undo(moved.record)
    assert (contents(folder), contents(aside)) == (before, {})
    assert (folder / "x/y/b.jpg").stat().st_mtime_ns == time
    assert sorted(undone.to_restore) == ["p/x/a é.jpg", "p/x/y/b.jpg"]
    assert collection.get(keeper.id).metadata == {"own": 1}
    assert collection.mover.undo(aside).names == []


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
    undone = collection.mover.undo(moved.record)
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
    assert collection.mover.undo(moved.record).to_restore == ["p/x/y/b.jpg"]


def test_links_and_uploads(collection, folder, aside):
    (folder / "link.jpg").symlink_to("x/a é.jpg")
    os.link(folder / "x/y/b.jpg", folder / "hard.jpg")
    collection.index([folder])
    collection.add(jpeg(3), "upload")
    planned = plan(collection, aside)
    assert sorted(move.image.name for move in planned.moves) == ["p/hard.jpg", "p/x/y/b.jpg"]
    assert planned.bytes == len(jpeg(2))
    assert sorted(problem.name for problem in planned.skipped) == ["p/x/a é.jpg", "upload"]


def test_bad_folders_and_records(collection, folder, aside):
    with pytest.raises(InvalidInput, match="lies in the source p"):
        plan(collection, folder / "aside")
    with pytest.raises(InvalidInput, match="There is no record"):
        collection.mover.undo(folder)
    with pytest.raises(InvalidInput, match="Line 1 of"):
        collection.mover.undo(folder / "a.jpg")
    record = collection.mover.carry_out(plan(collection, aside)).record
    record.write_bytes(record.read_bytes()[:-20])
    assert len(move_record.read(record)) == 1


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
