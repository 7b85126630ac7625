import os
import shutil
import subprocess
import sys
from dataclasses import astuple

import pytest
from PIL import Image

from benchmarks.harness.processes import environment
from indexer.engine import Engine
from indexer.ingest.scan import scan
from tests.support import jobs
from tests.support.jobs import PRUNE, archive, counts, failing_reads, failures, names
from tests.support.pictures import encode, jpeg, write
from ticnn.types.errors import Cancelled, Conflict, NotFound, SourceError
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits
from ticnn.types.search_options import SearchOptions

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux file names and links")


def test_a_bad_file_shifts_no_name(collection, tmp_path):
    files = {f"{n:02}.jpg": n if n % 5 else b"broken" for n in range(40)}
    result = collection.index([write(tmp_path / "p", files)])
    assert (result.added, sorted(failures(result))) == (
        32,
        [f"p/{n:02}.jpg" for n in range(0, 40, 5)],
    )
    for n in (1, 6, 19, 39):
        assert (
            collection.search(jpeg(n), SearchOptions(rerank=False))[0].image.name == f"p/{n:02}.jpg"
        )


def test_many_small_paths_share_the_workers_and_keep_their_names(collection, tmp_path, embedded):
    folders = [write(tmp_path / f"f{n}", {"a.jpg": n, "b.jpg": b"broken"}) for n in range(8)]
    singles = [write(tmp_path / f"s{n}", {"a.jpg": 8 + n}) / "a.jpg" for n in range(8)]
    result = collection.index([*folders, *singles])
    assert (sum(embedded), len(embedded)) == (16, 2)
    assert sorted(failures(result)) == [f"f{n}/b.jpg" for n in range(8)]
    found = [collection.search(jpeg(n), SearchOptions(rerank=False))[0] for n in range(16)]
    assert [hit.image.name for hit in found] == [
        f"{kind}{n}/a.jpg" for kind in "fs" for n in range(8)
    ]


@linux
def test_an_untidy_folder(collection, tmp_path):
    litter = ["._IMG.JPG", "@eaDir/IMG.JPG/SYNO.jpg", ".Trash/a.jpg", "__MACOSX/a.jpg", "notes.txt"]
    latin = [os.fsdecode(b"caf\xe9.jpg"), os.fsdecode(b"caf\xe8.jpg")]
    root = write(
        tmp_path / "p",
        dict.fromkeys(["a/IMG.JPG", "b/IMG.JPG", *litter], 0)
        | dict(zip(latin, (1, 2), strict=True)),
    )
    outside = write(tmp_path / "outside", {"far.jpg": 3})
    for link, target in (
        ("a/loop", root),
        ("a/up", tmp_path),
        ("again", root / "b"),
        ("away", outside),
    ):
        (root / link).symlink_to(target)
    (outside / "back").symlink_to(root)
    (root / "self.jpg").symlink_to(root / "self.jpg")
    (root / "dangling.jpg").symlink_to(root / "nothing")
    os.mkfifo(root / "pipe.jpg")
    result = collection.index([root])
    assert names(collection) == [
        "p/a/IMG.JPG",
        "p/away/far.jpg",
        "p/b/IMG.JPG",
        "p/caf\\xe8.jpg",
        "p/caf\\xe9.jpg",
    ]
    assert sorted(failures(result)) == ["p/dangling.jpg", "p/pipe.jpg", "p/self.jpg"]
    assert collection.original(collection.named("p/caf\\xe9.jpg").id) == jpeg(1)
    assert counts(collection.index([root])) == (0, 0, 5, 0)


def test_a_file_that_vanishes_or_cannot_be_read(collection, tmp_path):
    root = write(tmp_path / "p", {"a.jpg": 0, "gone.jpg": 1, "locked.jpg": 2})
    with failing_reads(lambda path: path.name == "locked.jpg"):
        gone = root / "gone.jpg"
        result = collection.index([root], report=lambda _: gone.unlink(missing_ok=True))
    assert names(collection) == ["p/a.jpg"]
    assert "vanished" in failures(result)["p/gone.jpg"]
    assert "Permission denied" in failures(result)["p/locked.jpg"]


def test_a_rescan_embeds_only_new_content(collection, tmp_path, embedded):
    root = write(
        tmp_path / "p",
        {"same.jpg": 0, "edited.jpg": 1, "moved.jpg": 2, "touched.jpg": 3, "gone.jpg": 4},
    )
    collection.index([root])
    moved = collection.named("p/moved.jpg").id
    edited = collection.named("p/edited.jpg").id
    collection.update_metadata(moved, {"kept": "yes"})
    write(root, {"edited.jpg": jobs.edited(1), "sub/copy.jpg": 0})
    (root / "moved.jpg").rename(root / "sub/renamed.jpg")
    os.utime(root / "touched.jpg", (1, 1))
    (root / "gone.jpg").unlink()
    embedded.clear()
    assert counts(collection.index([root])) == (1, 2, 2, 0)
    assert embedded == [1]
    assert (collection.get(moved).name, collection.get(moved).metadata) == (
        "p/sub/renamed.jpg",
        {"kept": "yes"},
    )
    assert collection.search(jobs.edited(1))[0].image.id == edited
    assert counts(collection.index([root], PRUNE)) == (0, 0, 5, 1)
    assert collection.named("p/gone.jpg") is None


@pytest.mark.parametrize(
    "how", ["empty", "other files", "bare subfolder", pytest.param("dead link", marks=linux)]
)
def test_prune_refuses_what_looks_unmounted(collection, tmp_path, how):
    root = write(tmp_path / "p", {"a.jpg": 0} | {f"share/{n}.jpg": n for n in range(1, 11)})
    collection.index([root])
    shutil.rmtree(root / "share")
    if how == "bare subfolder":
        (root / "share").mkdir()
    elif how == "dead link":
        (root / "share").symlink_to(tmp_path / "unmounted")
    else:
        (root / "a.jpg").unlink()
        write(root, {"stray.jpg": b"x"} if how == "other files" else {})
    with pytest.raises(Conflict, match="unmounted"):
        collection.index([root], PRUNE)
    assert collection.count() == 11
    assert collection.index([root], JobOptions(prune=True, force=True)).removed >= 10


def test_source_names(collection, tmp_path, embedded):
    first, second = (write(tmp_path / where / "p", {"a.jpg": n}) for n, where in enumerate("xy"))
    collection.index([first, second, first])
    assert names(collection) == ["p-2/a.jpg", "p/a.jpg"]
    moved = second.rename(tmp_path / "mounted")
    with pytest.raises(NotFound, match="--source-name"):
        collection.original(2)
    assert counts(collection.index([moved], JobOptions(source_name="p-2"))) == (0, 0, 1, 0)
    assert (collection.original(2), sum(embedded)) == (jpeg(1), 2)


def test_a_single_picture_joins_its_folder_and_prunes_nothing(collection, tmp_path):
    root = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1, "c.jpg": 2})
    collection.index([root / "a.jpg", root / "b.jpg"])
    assert counts(collection.index([root / "a.jpg"], PRUNE)) == (0, 0, 1, 0)
    assert counts(collection.index([root])) == (1, 0, 2, 0)


def test_a_job_never_overwrites_an_upload(collection, tmp_path):
    upload = collection.add(jpeg(0), "p/a.jpg").image
    assert "upload" in failures(collection.index([write(tmp_path / "p", {"a.jpg": 1})]))["p/a.jpg"]
    assert collection.original(upload.id) == jpeg(0)


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("ending", ["zip", "tar", "tar.gz", "tar.xz"])
def test_archives_are_read_as_data(collection, tmp_path, ending):
    members = [("a/1.jpg", jpeg(1)), ("../../up.jpg", jpeg(2)), ("/root.jpg", jpeg(3))]
    members += [("__MACOSX/._1.jpg", b"x"), ("bad.jpg", b"x"), ("a/1.jpg", jpeg(4))]
    path = archive(tmp_path / f"set.{ending}", members)
    result = collection.index([path])
    assert names(collection) == ["set/a/1.jpg", "set/root.jpg", "set/up.jpg"]
    assert sorted(failures(result)) == ["set/a/1.jpg", "set/bad.jpg"]
    assert [collection.original(n) for n in (3, 1, 2)] == [jpeg(3), jpeg(1), jpeg(2)]
    assert counts(collection.index([path])) == (0, 0, 3, 0)
    assert not list(tmp_path.parent.parent.glob("up.jpg")) + list(tmp_path.rglob("*.jpg"))


@pytest.mark.parametrize("ending", ["tar", "tar.gz"])
def test_a_cut_off_tar_gives_what_it_has_and_is_not_pruned(collection, tmp_path, ending):
    path = archive(tmp_path / f"set.{ending}", [(f"{n}.jpg", jpeg(n)) for n in range(10)])
    collection.index([path])
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert "set" in failures(collection.index([path]))
    with pytest.raises(Conflict, match="cannot be read"):
        collection.index([path], PRUNE)


def test_wrong_sources_are_named(collection, tmp_path):
    write(tmp_path, {"broken.zip": b"x", "notes.doc": b"x"})
    for name, cause in (
        ("nothing", "does not exist"),
        ("broken.zip", "whole archive"),
        ("notes.doc", "not a folder"),
    ):
        with pytest.raises(SourceError, match=cause):
            collection.index([tmp_path / name])


def test_a_file_past_the_limit_is_not_unpacked(tmp_path, small_model):
    path = archive(tmp_path / "set.zip", [("huge.jpg", bytes(200_000)), ("a.jpg", jpeg(0))])
    with Engine(tmp_path / "c", model=small_model, limits=Limits(max_file_bytes=100_000)) as opened:
        assert "100,000" in failures(opened.index([path]))["set/huge.jpg"]


def test_a_stopped_job_keeps_its_commits(collection, tmp_path, monkeypatch):
    monkeypatch.setattr(scan, "COMMIT_FILES", 16)
    root = write(tmp_path / "p", {f"{n}.jpg": n for n in range(40)})

    def stop(progress):
        if progress.stage == "indexing":
            assert (progress.done, progress.total) == (16, 40)
            raise Cancelled

    with pytest.raises(Cancelled):
        collection.index([root], report=stop)
    assert counts(collection.index([root])) == (24, 0, 16, 0)


MOST_MEMORY_HELD = """
import sys, tracemalloc
from pathlib import Path
from indexer.engine import Engine
from ticnn.types.job_options import JobOptions

place, model, root = map(Path, sys.argv[1:])
with Engine(place, model=model) as collection:
    collection.add(next(root.rglob("*.jpg")).read_bytes())
    before = tracemalloc.get_traced_memory()[0]
    held = []

    def note(progress):
        if progress.stage == "indexing":
            held.append(tracemalloc.get_traced_memory()[0] - before)

    print(collection.index([root], JobOptions(local_features=False), note).added, max(held))
"""


def test_memory_does_not_grow_with_the_number_of_files(tmp_path, small_model):
    """Traced from the start of a process: else a rebuild of Python's table of interned strings,
    which pathlib sets off now and then, counts as megabytes of new memory."""
    data = encode(Image.new("RGB", (8, 8)))
    root = write(tmp_path / "p", {f"{n // 100}/{n}.jpg": data for n in range(4000)})
    traced = [sys.executable, "-X", "tracemalloc", "-c", MOST_MEMORY_HELD]
    said = subprocess.check_output([*traced, tmp_path / "c", small_model, root], env=environment())
    added, held = map(int, said.split())
    assert added == 4000
    assert 0 < held < 4000 * 1024  # less than the descriptors alone would take


def test_the_choice_of_local_features_is_remembered(collection, tmp_path):
    def features():
        return astuple(collection.describe().local_features)

    root = write(tmp_path / "p", {"a.jpg": 0})
    collection.index([root])
    assert features() == (True, 1)
    collection.index([write(root, {"b.jpg": 1})], JobOptions(local_features=False))
    collection.index([write(root, {"c.jpg": 2})])
    collection.index([], JobOptions(local_features=True, dry_run=True))
    assert features() == (False, 1)
    collection.index([], JobOptions(local_features=True))
    assert features() == (True, 3)


@linux
@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_an_archive_whose_link_has_the_ending(collection, tmp_path, ending):
    link = archive(tmp_path / f"set.{ending}", [("a.jpg", jpeg(0))])
    link.symlink_to(link.rename(tmp_path / "blob"))
    collection.index([link])
    assert collection.original(1) == jpeg(0)


def test_the_extras_are_needed_only_when_they_are_used(tmp_path, small_model):
    def without_extras(*arguments):
        hidden = "sys.modules.update(dict.fromkeys(['ray', 'pyarrow', 's3fs', 'fsspec']))"
        program = f"import sys; {hidden}; from service.cli.main import main; main()"
        command = [sys.executable, "-c", program, "index", *arguments]
        settings = environment(collection=tmp_path / "c", model=small_model)
        return subprocess.run(command, capture_output=True, text=True, env=settings)

    root = write(tmp_path / "p", {"a.jpg": 0})
    assert 'pip install ".[ray]"' in without_extras(root, "--ray", "local").stderr
    assert 'pip install ".[s3]"' in without_extras("s3://bucket/p").stderr
    assert not (tmp_path / "c").exists()
    assert without_extras(root).stdout.startswith("1 added")
