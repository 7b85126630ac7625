"""Reading stored images' files again: streamed, at the same time, and for a reindex."""

import hashlib
import struct
import threading
import tracemalloc
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.ingest.export import export_descriptors
from indexer.sources import Tar, open_archives
from indexer.sources.originals import Originals
from model.catalogue import load_model
from tests.support.archives import tar_bytes, zip_bytes
from tests.support.pictures import jpeg, write
from ticnn.types.errors import Conflict, NotFound
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits

PLAIN = JobOptions(local_features=False)


@pytest.fixture
def originals(collection, tmp_path):
    with (
        closing(open_store(tmp_path / "collection", None)) as store,
        closing(Originals(store)) as made,
    ):
        yield made


def stored(root, kind, data):
    """A source of that kind, which holds `data` as its one picture."""
    members = {"a.jpg": data}
    if kind == "folder":
        return write(root / "p", members)
    packed = tar_bytes(members) if kind == "tar" else zip_bytes(members, zipfile.ZIP_DEFLATED)
    return write(root, {f"p.{kind}": packed}) / f"p.{kind}"


@pytest.mark.parametrize("kind", ["folder", "zip", "tar", "upload"])
def test_an_open_original_holds_little_memory(collection, originals, tmp_path, kind):
    data = jpeg(0).ljust(8 << 20, b"\1")
    if kind == "upload":
        collection.add(data)
    else:
        collection.index([stored(tmp_path, kind, data)], PLAIN)
    tracemalloc.start()
    try:
        file = originals.open(collection.get(1))
        held, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    with file:
        assert held < 1 << 20
        assert peak < (10 << 20 if kind == "upload" else 2 << 20)
        assert file.read() == data
        file.seek(100)
        assert file.read(10) == data[100:110]


@pytest.mark.parametrize("kind", ["folder", "zip", "tar"])
@pytest.mark.parametrize("method", ["open", "read"])
def test_other_bytes_are_never_given(collection, originals, tmp_path, kind, method):
    source = stored(tmp_path, kind, jpeg(0) + b"a")
    collection.index([source], PLAIN)
    stored(tmp_path, kind, jpeg(0) + b"b")
    with pytest.raises(NotFound, match=r"has changed.*--rehash"):
        getattr(originals, method)(collection.get(1))
    source.rename(tmp_path / "away")
    with pytest.raises(NotFound, match="out of reach"):
        getattr(originals, method)(collection.get(1))


def test_a_slow_archive_delays_no_other_and_is_not_closed_under_its_reader(
    collection, originals, tmp_path, monkeypatch
):
    write(tmp_path, {f"{n}.tar": tar_bytes({"a.jpg": jpeg(n)}) for n in range(2)})
    collection.index([tmp_path / "0.tar", tmp_path / "1.tar"], PLAIN)
    waiting = threading.Event()
    release = threading.Event()
    find = Tar.find

    def slow_find(tar, *wanted):
        entry = find(tar, *wanted)
        if tar.path.name == "0.tar":
            waiting.set()
            assert release.wait(60)
        return entry

    monkeypatch.setattr(Tar, "find", slow_find)
    monkeypatch.setattr(open_archives, "OPEN_TARS", 1)
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(originals.read, collection.named("0/a.jpg"))
        assert waiting.wait(60)
        assert originals.read(collection.named("1/a.jpg")) == jpeg(1)
        release.set()
        assert slow.result() == jpeg(0)


@pytest.mark.parametrize("use_thumbnails", [False, True])
def test_a_reindex_carries_on_while_uploads_are_deleted(
    either, other_model, monkeypatch, use_thumbnails
):
    for seed in range(6):
        either.add(jpeg(seed))
    upload = Originals._upload

    def delete_first(self, image):
        if image.id == 2:
            either.delete(image.id)
        elif image.id == 4 and image.sha256 == hashlib.sha256(jpeg(3)).hexdigest():
            either.add(jpeg(9), image.name, replace=True)
        return upload(self, image)

    monkeypatch.setattr(Originals, "_upload", delete_first)
    result = either.reindex(other_model, use_thumbnails=use_thumbnails)
    assert (result.embedded, result.from_thumbnails, either.model.name) == (5, [], "other")
    assert either.search(jpeg(9))[0].image.id == 4


def thin_png(width):
    """One row of black pixels at one bit each."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 1, 1, 0, 0, 0, 0))
    pixels = chunk(b"IDAT", zlib.compress(bytes(1 + width // 8)))
    return b"\x89PNG\r\n\x1a\n" + header + pixels + chunk(b"IEND", b"")


def test_a_picture_with_a_huge_side_fails_alone(collection, tmp_path, small_model):
    root = write(tmp_path / "p", {"a.jpg": 0, "b.png": thin_png(140_000_000), "c.jpg": 1})
    result = collection.index([root])
    assert (result.added, [problem.name for problem in result.failed]) == (2, ["p/b.png"])
    exported = export_descriptors([root], tmp_path / "out.npz", load_model(small_model))
    assert (exported.embedded, exported.failed) == (2, result.failed)


def test_a_reindex_gets_past_a_picture_that_is_over_a_limit_now(collection, tmp_path, other_model):

    collection.index([write(tmp_path / "p", {"a.png": thin_png(60_000), "b.png": thin_png(8)})])
    with Engine(tmp_path / "collection", limits=Limits(max_pixels=50_000)) as stricter:
        with pytest.raises(Conflict, match=r"p/a.png cannot be read any more.*--use-thumbnails"):
            stricter.reindex(other_model)
        result = stricter.reindex(other_model, use_thumbnails=True)
    assert (result.embedded, [problem.name for problem in result.from_thumbnails]) == (
        1,
        ["p/a.png"],
    )
