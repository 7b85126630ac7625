"""The job's stage that makes local features."""

import shutil
from contextlib import closing

import pytest

from indexer.backends.connecting import open_store
from indexer.ingest.runners import local, retries
from indexer.sources import Tar
from model.features import stored
from model.features.stored import stored_features
from model.imaging import Decoder
from tests.support.archives import tar_bytes, zip_bytes
from tests.support.jobs import failing_reads
from tests.support.pictures import jpeg, write
from ticnn.types.errors import Cancelled
from ticnn.types.job_options import JobOptions

PLAIN = JobOptions(local_features=False)


@pytest.fixture
def store(either, place):
    with closing(open_store(place, None)) as opened:
        yield opened


@pytest.fixture
def extracted(monkeypatch):
    """Lists the bytes of every picture whose features are really computed."""
    files = []

    def counting(decoder, data, part):
        files.append(data)
        return stored_features(decoder, data, part)

    monkeypatch.setattr(stored, "stored_features", counting)
    return files


@pytest.fixture
def passes(monkeypatch):
    """Lists each pass over a tar."""
    names = []
    files = Tar.files

    def counting(tar, on_error):
        names.append(tar.path.name)
        yield from files(tar, on_error)

    monkeypatch.setattr(Tar, "files", counting)
    return names


def run(collection, report=lambda _: None):
    """The warnings of a job that scans nothing, by name."""

    def of_the_stage(progress):
        if progress.stage == "local features":
            report(progress)

    result = collection.index([], JobOptions(local_features=True), of_the_stage)
    return {problem.name: problem.reason for problem in result.warnings}


def without_features(store):
    return sorted(image.name for image in store.images.many(store.keypoints.missing()).values())


def assert_each_has_its_own(collection, store):
    for image in collection.images():
        expected = stored_features(Decoder(), collection.original(image.id))
        assert store.keypoints.fetch([image.id]) == {image.id: expected}


def test_each_picture_is_computed_once_and_a_tar_is_read_once(
    either, store, tmp_path, extracted, passes
):
    members = {f"{n}.jpg": jpeg(n) for n in range(4)}
    write(tmp_path, {"t.tar": tar_bytes(members), "z.zip": zip_bytes({"a.jpg": jpeg(4)})})
    root = write(tmp_path / "p", {"a.jpg": 5, "copy.jpg": 5, "of-tar.jpg": 0})
    sources = [tmp_path / "t.tar", tmp_path / "z.zip", root]
    either.index(sources, PLAIN)
    store.keypoints.set_wanted(False)
    either.add(jpeg(6))
    write(tmp_path, {"t.tar": tar_bytes(dict(reversed(members.items())))})
    passes.clear()
    reports = []
    assert run(either, reports.append) == {}
    assert sorted(extracted) == sorted(map(jpeg, range(7)))
    assert passes == ["t.tar"]
    assert (reports[-1].stage, reports[-1].done, reports[-1].total) == ("local features", 9, 9)
    either.index([write(root, {"later.jpg": 4})], PLAIN)
    assert run(either) == {}
    assert len(extracted) == 7
    assert_each_has_its_own(either, store)


def test_it_stops_and_resumes(either, store, tmp_path, extracted, monkeypatch):
    either.index([write(tmp_path / "p", {f"{n}.jpg": n for n in range(5)})], PLAIN)
    monkeypatch.setattr(local, "COMMIT_IMAGES", 2)
    monkeypatch.setattr(local, "COMMIT_SECONDS", 3600)

    def stop(progress):
        if progress.done:
            raise Cancelled

    with pytest.raises(Cancelled):
        run(either, stop)
    assert len(without_features(store)) == 3
    extracted.clear()
    assert run(either) == {}
    assert len(extracted) == 3
    assert_each_has_its_own(either, store)


def test_a_failure_is_warned_of_once_and_mended_later(either, store, tmp_path):
    root = write(
        tmp_path / "p", {"a-gone.jpg": 0, "b-copy.jpg": 0, "changed.jpg": 1, "gone.jpg": 2}
    )
    either.index([root], PLAIN)
    (root / "a-gone.jpg").unlink()
    (root / "gone.jpg").unlink()
    write(root, {"changed.jpg": 3})
    warnings = run(either)
    assert list(warnings) == without_features(store) == ["p/changed.jpg", "p/gone.jpg"]
    assert "--rehash" in warnings["p/changed.jpg"]
    assert run(either) == {}
    write(root, {"changed.jpg": 1, "gone.jpg": 2})
    assert (run(either), without_features(store)) == ({}, [])


@pytest.mark.parametrize("leaves_a_mount_point", [False, True])
def test_an_unmounted_source_gets_one_warning(either, store, tmp_path, leaves_a_mount_point):
    root = write(tmp_path / "p", {f"{n}.jpg": n for n in range(3)})
    either.index([root, write(tmp_path / "q", {"a.jpg": 4})], PLAIN)
    root.rename(tmp_path / "away")
    if leaves_a_mount_point:
        root.mkdir()
    warnings = run(either)
    assert list(warnings) == ["p"]
    assert "3 of its images" in warnings["p"]
    reports = []
    assert (run(either, reports.append), reports) == ({}, [])
    shutil.copytree(tmp_path / "away", root, dirs_exist_ok=True)
    assert (run(either), without_features(store)) == ({}, [])


def test_a_tar_is_not_searched_again_for_a_lost_member(
    either, store, tmp_path, passes, monkeypatch
):
    members = {"a.jpg": jpeg(0), "b.jpg": jpeg(1)}
    either.index([write(tmp_path, {"t.tar": tar_bytes(members)}) / "t.tar"], PLAIN)
    write(tmp_path, {"t.tar": tar_bytes({"a.jpg": jpeg(0)})})
    assert list(run(either)) == ["t/b.jpg"]
    passes.clear()
    assert (run(either), passes) == ({}, [])
    with monkeypatch.context() as later:
        later.setattr(retries, "RETRY_SECONDS", 0)
        assert (run(either), passes) == ({}, ["t.tar"])
    write(tmp_path, {"t.tar": tar_bytes(members)})
    assert (run(either), without_features(store)) == ({}, [])


def test_an_image_that_had_features_in_format_1_keeps_some(either, store, tmp_path):
    root = write(tmp_path / "p", {"had.jpg": 0, "had-none.jpg": 1})
    either.index([root], PLAIN)
    had = either.named("p/had.jpg")
    with store.database.write() as db:
        db.execute("INSERT INTO local_features VALUES (?, ?)", [had.id, b"format 1"])
    shutil.rmtree(root)
    assert list(run(either)) == ["p"]
    assert without_features(store) == ["p/had-none.jpg"]
    expected = stored_features(Decoder(), either.thumbnail(had.id))
    assert store.keypoints.fetch([had.id]) == {had.id: expected}


def test_images_that_go_or_change_meanwhile(either, store, tmp_path):
    root = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1, "copy.jpg": 0})
    either.index([root], PLAIN)

    def meddle(progress):
        if not progress.done and either.named("p/b.jpg"):
            either.delete(either.named("p/b.jpg").id)
            (root / "b.jpg").unlink()
            either.index([write(root, {"copy.jpg": 2})], PLAIN)

    assert run(either, meddle) == {}
    assert_each_has_its_own(either, store)


def test_an_upload_comes_with_its_features(either, store):
    either.add(jpeg(0), "a")
    either.add(jpeg(1), "a", replace=True)
    assert_each_has_its_own(either, store)
    store.keypoints.set_wanted(False)
    either.add(jpeg(2), "b")
    assert without_features(store) == ["b"]


def test_stages_that_are_due_together_share_a_read_and_a_decode(
    collection, tmp_path, other_model, monkeypatch
):
    collection.models.add(other_model)
    folder = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})
    decoded = []
    read = []
    decode = Decoder.decode

    def counting(decoder, data, *arguments, **options):
        decoded.append(data)
        return decode(decoder, data, *arguments, **options)

    monkeypatch.setattr(Decoder, "decode", counting)
    with failing_reads(read.append):
        result = collection.index([folder])
    assert (result.embedded, collection.describe().local_features.images) == ({"other": 2}, 2)
    # Once for the scan, and once for both stages.
    assert (decoded.count(jpeg(0)), read.count(folder / "a.jpg")) == (2, 2)
