"""Ids and metadata stay with their pictures, whatever happens to the files."""

import os
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest

from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.ingest.scan import moves, scan
from indexer.maintenance.removal import exclude_images
from indexer.store import removals
from tests.support.archives import damaged_tars, tar_bytes
from tests.support.jobs import PRUNE, counts, failing_reads, failures, names, small
from tests.support.pictures import write
from ticnn.types.errors import Cancelled, Conflict, InvalidInput, NotFound
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.job_result import Move


@pytest.fixture
def collection(either):
    either.index([], JobOptions(local_features=False))
    return either


def pictures(root, *paths, first=0, size=None):
    return write(root, {path: small(n, size) for n, path in enumerate(paths, start=first)})


def labelled(collection, *sources):
    """Index them, and give every image its present name as metadata."""
    collection.index(sources)
    for image in collection.images(limit=1000):
        collection.update_metadata(image.id, {"was": image.name})
    return owners(collection)


def owners(collection):
    return {image.name: (image.id, image.metadata) for image in collection.images(limit=1000)}


def rename(root, *pairs):
    for old, new in pairs:
        (root / new).parent.mkdir(parents=True, exist_ok=True)
        (root / old).rename(root / new)


def swap(root, a, b):
    rename(root, (a, "spare"), (b, a), ("spare", b))


def renumbered(collection, root):
    before = labelled(collection, pictures(root, "1.jpg", "2.jpg", "3.jpg", "4.jpg"))
    rename(root, ("2.jpg", "1.jpg"), ("3.jpg", "2.jpg"), ("4.jpg", "3.jpg"))
    return before, {f"p/{n}.jpg": before[f"p/{n + 1}.jpg"] for n in (1, 2, 3)}


# Moves


def test_renumbered_files_keep_their_ids(collection, tmp_path, embedded):
    before, after = renumbered(collection, tmp_path / "p")
    embedded.clear()
    result = collection.index([tmp_path / "p"])
    assert (owners(collection), embedded) == (after, [])
    assert (counts(result), result.moved, result.removed_names) == ((0, 3, 0, 1), 3, ["p/1.jpg"])
    assert result.moves[0] == Move("p/2.jpg", "p/1.jpg")
    result = collection.index([pictures(tmp_path / "p", "back.jpg")])
    assert (result.restored, owners(collection)["p/back.jpg"]) == (1, before["p/1.jpg"])
    assert collection.check(originals=True).ok


def test_a_swap_an_edit_and_a_new_file_under_a_vacated_name(collection, tmp_path):
    root = pictures(tmp_path / "p", "a.jpg", "b.jpg", "c.jpg", "d.jpg")
    before = labelled(collection, root)
    swap(root, "a.jpg", "b.jpg")
    rename(root, ("c.jpg", "z.jpg"))
    assert counts(collection.index([pictures(root, "c.jpg", "d.jpg", first=10)])) == (1, 4, 0, 0)
    assert owners(collection) == {
        "p/a.jpg": before["p/b.jpg"],
        "p/b.jpg": before["p/a.jpg"],
        "p/c.jpg": (5, {}),
        "p/d.jpg": before["p/d.jpg"],
        "p/z.jpg": before["p/c.jpg"],
    }


def test_rehash_finds_a_swap_of_equal_size_and_time(collection, tmp_path, embedded):
    root = pictures(tmp_path / "p", "a.jpg", "b.jpg", "c.jpg", size=3000)
    for path in root.iterdir():
        os.utime(path, (1, 1))
    before = labelled(collection, root)
    swap(root, "a.jpg", "b.jpg")
    assert counts(collection.index([root])) == (0, 0, 3, 0)
    with pytest.raises(NotFound, match="--rehash"):
        collection.original(1)
    embedded.clear()
    assert counts(collection.index([root], JobOptions(rehash=True))) == (0, 2, 1, 0)
    assert (owners(collection)["p/b.jpg"], embedded) == (before["p/a.jpg"], [])
    assert collection.original(1) == small(0, 3000)


@pytest.mark.parametrize("together", [True, False])
def test_a_move_between_sources(collection, tmp_path, together):
    first = pictures(tmp_path / "p", "a.jpg", "b.jpg")
    second = pictures(tmp_path / "q", "c.jpg", first=2)
    before = labelled(collection, first, second)
    rename(tmp_path, ("p/a.jpg", "q/moved.jpg"))
    shutil.copy(first / "b.jpg", second / "copy.jpg")
    result = collection.index([first, second] if together else [second], PRUNE)
    assert (result.added, result.moved, result.removed) == (1, 1, 0)
    assert owners(collection)["q/moved.jpg"] == before["p/a.jpg"]
    assert owners(collection)["p/b.jpg"] == before["p/b.jpg"]


def test_a_copy_takes_nothing_from_an_unmounted_source(collection, tmp_path):
    before = labelled(collection, pictures(tmp_path / "p", "a.jpg"))
    rename(tmp_path, ("p/a.jpg", "backup/a.jpg"))
    assert collection.index([tmp_path / "backup"]).added == 1
    assert owners(collection)["p/a.jpg"] == before["p/a.jpg"]


def test_of_identical_files_the_renamed_one_keeps_its_id(collection, tmp_path):
    sources = [pictures(tmp_path / name, "same.jpg", "other.jpg") for name in "pq"]
    for source in sources:
        os.utime(source / "same.jpg", (1, 1))
    before = labelled(collection, *sources)
    (tmp_path / "p/same.jpg").unlink()
    rename(tmp_path, ("q/same.jpg", "q/new.jpg"))
    assert collection.index(sources, PRUNE).removed_names == ["p/same.jpg"]
    assert owners(collection)["q/new.jpg"] == before["q/same.jpg"]


def test_identical_files_keep_their_own_ids_at_a_linear_cost(tmp_path, small_model, monkeypatch):
    def steps_to_follow(files):
        """Those of SQLite's virtual machine, in the store and in the job's scratch database."""
        root = write(tmp_path / f"{files}/p", {f"a/{n}.jpg": small(0) for n in range(files)})
        with Engine(root.with_name("c"), model=small_model) as collection:
            collection.index([root], JobOptions(local_features=False))
            before = {name[4:]: owner for name, owner in owners(collection).items()}
            rename(root, ("a", "b"))
            steps.clear()
            assert collection.index([root], PRUNE).moved == files
            assert {name[4:]: owner for name, owner in owners(collection).items()} == before
        return len(steps)

    def counting(*arguments, **options):
        db = connect(*arguments, **options)
        db.set_progress_handler(lambda: steps.append(1), 100)
        return db

    steps = []
    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", counting)
    assert 0 < steps_to_follow(400) < 5 * steps_to_follow(100)


# Jobs that overlap, stop, or outlast a model


def test_two_pruning_jobs_at_once(collection, place, tmp_path, monkeypatch):
    monkeypatch.setattr(moves, "COMMIT_MOVES", 4)
    root = pictures(tmp_path / "p", "top.jpg", *(f"a/{n}.jpg" for n in range(30)))
    before = labelled(collection, root)
    rename(root, ("a", "b"))
    both_have_scanned = threading.Barrier(2, timeout=60)

    def run(_):
        def report(progress):
            if progress.stage == "comparing" and progress.done == 0:
                both_have_scanned.wait()

        with Engine(place) as own:
            return own.index([root], PRUNE, report)

    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(run, range(2)))
    assert [(result.removed, result.failed) for result in results] == [(0, [])] * 2
    assert sum(result.moved for result in results) == 30
    assert owners(collection) == {name.replace("a/", "b/"): own for name, own in before.items()}


def test_a_job_that_stops_between_moves(collection, tmp_path, monkeypatch):
    def stop(progress):
        if progress.stage == "moving":
            raise Cancelled

    monkeypatch.setattr(moves, "COMMIT_MOVES", 1)
    _, after = renumbered(collection, tmp_path / "p")
    with pytest.raises(Cancelled):
        collection.index([tmp_path / "p"], PRUNE, stop)
    assert collection.index([tmp_path / "p"], PRUNE).moved == 2
    assert owners(collection) == after


def test_a_job_carries_on_after_a_reindex(collection, place, tmp_path, other_model, monkeypatch):
    def reindex(progress):
        if progress.stage == "indexing":
            other.reindex(other_model)

    monkeypatch.setattr(scan, "COMMIT_FILES", 16)
    root = pictures(tmp_path / "p", *(f"{n}.jpg" for n in range(40)))
    with Engine(place) as other:
        assert counts(collection.index([root], report=reindex)) == (40, 0, 0, 0)
    assert (collection.model.name, collection.check().problems) == ("other", [])
    assert collection.search(small(39))[0].score == pytest.approx(1, abs=1e-4)


# Pruning


@pytest.mark.parametrize("force", [False, True])
def test_nothing_is_pruned_that_an_unread_file_might_be(collection, tmp_path, force):
    root = pictures(tmp_path / "p", "top.jpg", "gone.jpg", "a/1.jpg", "a/2.jpg")
    before = labelled(collection, root)
    rename(root, ("a", "b"))
    (root / "gone.jpg").unlink()
    with failing_reads(lambda path: path.parent.name == "b"):
        result = collection.index([root], replace(PRUNE, force=force))
    assert (list(failures(result)), result.removed_names) == (
        ["p/b/1.jpg", "p/b/2.jpg"],
        ["p/gone.jpg"],
    )
    assert "2 of its images were not pruned" in result.warnings[0].reason
    collection.index([root], PRUNE)
    assert owners(collection)["p/b/2.jpg"] == before["p/a/2.jpg"]


def test_nothing_is_pruned_that_an_unlisted_folder_might_hold(collection, tmp_path, monkeypatch):
    def refusing(path):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    root = pictures(tmp_path / "p", "top.jpg", "a/1.jpg")
    collection.index([root])
    rename(root, ("a", "locked"))
    scandir = os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", refusing)
        result = collection.index([root], PRUNE)
    assert (result.removed, list(failures(result))) == (0, ["p/locked"])
    assert "p/locked could not be listed" in result.warnings[0].reason


def test_a_chain_of_renames_waits_for_its_unread_file(collection, tmp_path):
    before, after = renumbered(collection, tmp_path / "p")
    with failing_reads(lambda path: path.name == "1.jpg"):
        result = collection.index([tmp_path / "p"], PRUNE)
    assert owners(collection) == before
    assert "p/1.jpg could not be read" in failures(result)["p/3.jpg"]
    collection.index([tmp_path / "p"], PRUNE)
    assert owners(collection) == after


def test_a_damaged_tar_stops_all_pruning(collection, tmp_path):
    members = {f"{n}.jpg": small(n) for n in range(12)}
    write(tmp_path, {"t.tar": tar_bytes(members)})
    sources = [pictures(tmp_path / "p", "a.jpg", "b.jpg", first=20), tmp_path / "t.tar"]
    before = labelled(collection, *sources)
    (tmp_path / "p/a.jpg").unlink()
    for data in damaged_tars(members).values():
        write(tmp_path, {"t.tar": data})
        with pytest.raises(Conflict, match=r"Nothing was pruned.*t\.tar cannot be read"):
            collection.index(sources, PRUNE)
        assert owners(collection) == before


def test_an_archive_that_is_replaced_during_the_job_is_not_pruned(collection, tmp_path):
    def pack(*numbers):
        return write(tmp_path, {"t.tar": tar_bytes({f"{n}.jpg": small(n) for n in numbers})})

    collection.index([pack(0, 1) / "t.tar"])
    with pytest.raises(Conflict, match="changed during the job"):
        collection.index([pack(0) / "t.tar"], PRUNE, lambda _: pack(*range(9)))
    assert collection.count() == 2


def test_a_pruned_image_returns_with_its_bytes_for_a_time(collection, tmp_path, monkeypatch):
    root = pictures(tmp_path / "p", "a.jpg", "b.jpg", "c.jpg")
    before = labelled(collection, root)
    rename(tmp_path, ("p/a.jpg", "a.jpg"), ("p/b.jpg", "b.jpg"))
    assert collection.index([root], PRUNE).removed == 2
    assert {hit.image.id for hit in collection.search(small(0))} == {3}
    now = time.time
    for days, name, owner in (29, "a.jpg", before["p/a.jpg"]), (31, "b.jpg", (4, {})):
        monkeypatch.setattr(removals.time, "time", lambda days=days: now() + days * 86400)
        rename(tmp_path, (name, f"p/new/{name}"))
        assert collection.index([root]).added == 1
        assert owners(collection)[f"p/new/{name}"] == owner
    assert collection.search(small(0))[0].image.id == 1
    assert collection.count(Filter.parse(["was=p/a.jpg"])) == 1


def test_a_dry_run_foretells_and_changes_nothing(collection, tmp_path, embedded):
    root = tmp_path / "p"
    labelled(collection, pictures(root, "old.jpg", "edited.jpg", "gone.jpg", first=20))
    rename(tmp_path, ("p/old.jpg", "old.jpg"))
    collection.index([root], PRUNE)
    renumbered(collection, root)
    rename(tmp_path, ("old.jpg", "p/back.jpg"))
    (root / "gone.jpg").unlink()
    write(root, {"edited.jpg": small(21) + b"edited", "4.jpg": small(31), "bad.jpg": b"x"})
    sources = [root, pictures(tmp_path / "q", "a.jpg", first=40)]
    before = collection.images(), collection.sources(), collection.describe().sequence
    embedded.clear()
    foretold = collection.index(sources, replace(PRUNE, dry_run=True))
    assert (collection.images(), collection.sources(), collection.describe().sequence) == before
    assert (embedded, counts(foretold), foretold.restored) == ([], (3, 4, 0, 2), 1)
    done = collection.index(sources, PRUNE)
    assert replace(foretold, seconds=0, dry_run=False) == replace(done, seconds=0)


# Exclusions


def test_an_exclusion_outlasts_scans_moves_and_edits(collection, tmp_path, embedded):
    root = pictures(tmp_path / "p", "1.jpg", "2.jpg", "3.jpg")
    before = labelled(collection, root)
    collection.delete(1, exclude=True)
    collection.delete(3)
    embedded.clear()
    result = collection.index([root], PRUNE)
    assert (counts(result), result.excluded, embedded) == ((1, 0, 1, 0), 1, [1])
    swap(root, "1.jpg", "2.jpg")
    collection.index([root])
    collection.index([pictures(root, "2.jpg", first=9)])
    assert names(collection) == ["p/1.jpg", "p/3.jpg"]
    assert collection.sources()[0].excluded == 1
    assert collection.restore().restored == ["p/2.jpg"]
    assert (owners(collection)["p/2.jpg"], collection.original(1)) == (before["p/1.jpg"], small(9))
    assert counts(collection.index([root])) == (0, 0, 3, 0)


def test_an_excluded_copy_hides_no_other(collection, tmp_path):
    root = write(tmp_path / "p", {"a.jpg": small(0), "b.jpg": small(0)})
    before = labelled(collection, root)
    collection.delete(1, exclude=True)
    (root / "a.jpg").unlink()
    rename(root, ("b.jpg", "sub/a.jpg"))
    collection.index([root], PRUNE)
    assert owners(collection) == {"p/sub/a.jpg": before["p/b.jpg"]}


def test_remove_and_restore_by_filter(collection, tmp_path):
    root = pictures(tmp_path / "p", "a/1.jpg", "a/2.jpg", "b.jpg")
    collection.add(small(9), "p/a/upload")
    before = labelled(collection, root)
    with pytest.raises(InvalidInput, match="a name, a prefix or a filter"):
        exclude_images(collection.store, Filter())
    folder = Filter(prefix="p/a/")
    listed = exclude_images(collection.store, folder, dry_run=True)
    assert collection.count() == 4
    assert (
        exclude_images(collection.store, folder)
        == listed
        == ["p/a/upload", "p/a/1.jpg", "p/a/2.jpg"]
    )
    assert [image.name for image in collection.excluded()] == listed
    assert collection.restore(Filter.parse(["was=p/a/1.jpg"])).restored == ["p/a/1.jpg"]
    rename(root, ("a/2.jpg", "2.jpg"))
    result = collection.restore(folder)
    assert (result.restored, [p.name for p in result.waiting]) == (["p/a/upload"], ["p/a/2.jpg"])
    assert (collection.excluded(), collection.index([root]).restored) == ([], 1)
    before["p/2.jpg"] = before.pop("p/a/2.jpg")
    assert (owners(collection), collection.original(1)) == (before, small(9))
    assert collection.check().ok


def test_an_upload_is_not_restored_over_its_successor(collection):
    collection.delete(collection.add(small(0), "a").image.id, exclude=True)
    collection.add(small(1), "a")
    collection.index([], JobOptions(local_features=True))
    assert "Another image has the name" in collection.restore().waiting[0].reason
    collection.delete(2)
    assert (collection.restore().restored, collection.original(1)) == (["a"], small(0))
    assert collection.describe().local_features.images == 1


# Sources


def test_a_folder_inside_a_source_is_part_of_it(collection, tmp_path):
    root = pictures(tmp_path / "p", "a.jpg", "2025/b.jpg", "2025/c.jpg", ".hidden/d.jpg")
    before = labelled(collection, root)
    (root / "2025/c.jpg").unlink()
    (root / "a.jpg").rename(tmp_path / "a.jpg")
    pictures(root, "2025/new.jpg", "2026/one.jpg", first=5)
    result = collection.index([root / "2025", root / "2026/one.jpg", root / ".hidden"], PRUNE)
    assert counts(result) == (3, 0, 1, 1)
    assert names(collection) == [
        ".hidden/d.jpg",
        "p/2025/b.jpg",
        "p/2025/new.jpg",
        "p/2026/one.jpg",
        "p/a.jpg",
    ]
    assert owners(collection)["p/2025/b.jpg"] == before["p/2025/b.jpg"]
    assert counts(collection.index([root, root / "2025"])) == (0, 0, 3, 0)


def test_a_linked_folder_is_part_of_its_source(collection, tmp_path):
    root = pictures(tmp_path / "p", "a.jpg")
    (root / "nas").symlink_to(pictures(tmp_path / "mounted", "b.jpg", first=1))
    collection.index([root])
    assert counts(collection.index([root / "nas"], PRUNE)) == (0, 0, 1, 0)
    pictures(root, "2024/c.jpg", "2025/d.jpg", first=2)
    (root / "2025/earlier").symlink_to(root / "2024")
    assert counts(collection.index([root / "2025"])) == (1, 0, 0, 0)


def test_an_inner_source_joins_the_outer_one(collection, tmp_path, embedded):
    root = pictures(tmp_path / "p", "a.jpg", "2025/b.jpg", "2025/c.jpg")
    write(root, {"t.tar": tar_bytes({"d.jpg": small(9)})})
    before = labelled(collection, root / "2025", root / "t.tar")
    exclude_images(collection.store, Filter(name="2025/c.jpg"))
    foretold = collection.index([root], JobOptions(dry_run=True))
    assert (foretold.added, foretold.moves) == (1, [Move("2025/b.jpg", "p/2025/b.jpg")])
    embedded.clear()
    result = collection.index([root], PRUNE)
    assert (counts(result), result.excluded, embedded) == ((1, 0, 1, 0), 1, [1])
    assert owners(collection)["p/2025/b.jpg"] == before["2025/b.jpg"]
    assert [source.name for source in collection.sources()] == ["t", "p"]


@pytest.mark.parametrize("scanned", ["p", "p/2025", None])
def test_the_doubles_of_an_older_collection_are_merged(collection, place, tmp_path, scanned):
    """The first release indexed a folder inside a source a second time."""
    root = pictures(tmp_path / "p", "a.jpg", "2025/b.jpg", "2025/c.jpg")
    collection.index([shutil.copytree(root, tmp_path / "elsewhere/p"), root / "2025"])
    with closing(open_store(place, None)) as store:
        store.sources.save("p", os.fsencode(root), whole=True)
    kept = collection.update_metadata(collection.named("p/2025/b.jpg").id, {"a": 1, "both": 1})
    collection.update_metadata(collection.named("2025/b.jpg").id, {"b": 2, "both": 2})
    exclude_images(collection.store, Filter(name="p/2025/c.jpg"))
    result = collection.index([tmp_path / scanned]) if scanned else collection.rescan()
    assert names(collection) == ["p/2025/b.jpg", "p/2025/c.jpg", "p/a.jpg"]
    assert owners(collection)[kept.name] == (kept.id, {"a": 1, "b": 2, "both": 1})
    assert "{'both': 2}" in result.warnings[-1].reason
    assert ([source.name for source in collection.sources()], collection.excluded()) == (["p"], [])
    assert collection.check().ok


def test_a_job_carries_on_when_its_source_joins_another(collection, tmp_path):
    def index_outer(_):
        if not collection.count():
            collection.index([root])

    root = pictures(tmp_path / "p", "a.jpg", "2025/b.jpg")
    assert collection.index([root / "2025"], PRUNE, index_outer).failed == []
    assert names(collection) == ["p/2025/b.jpg", "p/a.jpg"]


def test_a_single_picture_does_not_make_its_folder_a_source(collection, tmp_path):
    home = pictures(tmp_path / "home", "a.jpg", "private.jpg", "p/b.jpg")
    collection.index([home / "a.jpg", home / "p"])
    assert counts(collection.rescan(PRUNE)) == (0, 0, 2, 0)
    assert names(collection) == ["home/a.jpg", "p/b.jpg"]


def test_a_rescan_of_all_passes_over_what_it_cannot_open(collection, tmp_path):
    roots = [pictures(tmp_path / name, "a.jpg", first=n) for n, name in enumerate("pqr")]
    write(tmp_path, {"t.tar": tar_bytes({"d.jpg": small(9)})})
    collection.index([*roots, tmp_path / "t.tar"])
    shutil.rmtree(roots[0])
    write(tmp_path, {"q/new.jpg": small(5), "r/new.jpg": small(6), "t.tar": b"x"})
    result = collection.rescan(replace(PRUNE, allowed=lambda path: "r" not in path.parts[-2:]))
    assert (counts(result), list(failures(result))) == ((1, 0, 1, 0), ["p", "t"])
    assert [problem.name for problem in result.warnings] == ["r"]


def test_a_forgotten_source_returns_with_its_metadata(collection, tmp_path):
    root = pictures(tmp_path / "p", "a.jpg", "b.jpg")
    before = labelled(collection, root)
    collection.delete(2, exclude=True)
    with pytest.raises(NotFound, match="The sources are: p"):
        collection.remove_source("q")
    assert collection.remove_source("p") == 1
    assert (collection.sources(), collection.count(), collection.check().ok) == ([], 0, True)
    assert (collection.index([root]).restored, owners(collection)) == (2, before)


def test_a_job_for_a_cluster_follows_moves_into_a_new_tar(collection, tmp_path):
    """Nothing is new, so no cluster is needed."""
    before, after = renumbered(collection, tmp_path / "p")
    write(tmp_path, {"t.tar": tar_bytes({"1.jpg": small(0)})})
    collection.index([tmp_path / "p", tmp_path / "t.tar"], replace(PRUNE, ray="local"))
    assert owners(collection) == after | {"t/1.jpg": before["p/1.jpg"]}
