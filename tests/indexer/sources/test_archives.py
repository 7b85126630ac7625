"""A damaged archive never passes for a shorter one, and a hostile one takes little memory."""

import bz2
import gzip
import io
import lzma
import os
import struct
import subprocess
import tarfile
import threading
import tracemalloc
import zipfile

import numpy as np
import pytest

from indexer.execution import threads
from indexer.sources import Entry, open_source
from tests.support.archives import damaged_tars, tar_bytes, zip_bytes
from tests.support.pictures import jpeg
from ticnn.types.errors import Conflict, SourceError
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits

MEMBERS = {f"d/{n}.jpg": np.random.default_rng(n).bytes(12_000 + 100 * n) for n in range(4)}
PACKERS = {"tar": bytes, "tar.gz": gzip.compress, "tar.bz2": bz2.compress, "tar.xz": lzma.compress}
METHODS = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]


def contents(path, data):
    """What a job would get from the archive, and the errors that it would hear of."""
    path.write_bytes(data)
    files = {}
    errors = []
    try:
        with open_source(path) as source:
            for entry in source.entries(lambda _, reason: errors.append(reason)):
                try:
                    files[os.fsdecode(entry.path)] = entry.read()
                except SourceError:
                    files[os.fsdecode(entry.path)] = None
            source.overlooked(name.encode() for name in MEMBERS.keys() - files.keys())
    except SourceError as error:
        errors.append(str(error))
    return files, errors


def flipped(data, bit):
    changed = bytearray(data)
    changed[bit // 8] ^= 1 << bit % 8
    return bytes(changed)


@pytest.mark.parametrize("ending", PACKERS)
def test_each_kind_of_damage_to_a_tar_is_reported(tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    assert contents(path, PACKERS[ending](tar_bytes(MEMBERS))) == (MEMBERS, [])
    for kind, data in damaged_tars(MEMBERS).items():
        assert contents(path, PACKERS[ending](data))[1], kind


@pytest.mark.parametrize("ending", [*PACKERS, "zip"])
def test_no_cut_or_zeroed_tail_hides_a_member(tmp_path, ending):
    whole = zip_bytes(MEMBERS) if ending == "zip" else PACKERS[ending](tar_bytes(MEMBERS))
    lengths = [*range(0, len(whole), 1024), *range(len(whole) - 24, len(whole))]
    for length in lengths:
        for data in whole[:length], whole[:length].ljust(len(whole), b"\0"):
            files, errors = contents(tmp_path / f"a.{ending}", data)
            assert errors or files.keys() == MEMBERS.keys(), length


@pytest.mark.parametrize("ending", ["tar.gz", "tar.bz2", "tar.xz"])
def test_a_flipped_bit_under_compression_is_reported(tmp_path, ending):
    whole = PACKERS[ending](tar_bytes(MEMBERS))
    for bit in np.random.default_rng(0).integers(8 * len(whole), size=25):
        files, errors = contents(tmp_path / f"a.{ending}", flipped(whole, bit))
        assert errors or files == MEMBERS, bit


def test_no_flipped_bit_in_a_zips_directory_hides_a_member(tmp_path):
    whole = zip_bytes({name: data[:10] for name, data in MEMBERS.items()})
    for bit in range(8 * whole.index(b"PK\1\2"), 8 * len(whole)):
        files, errors = contents(tmp_path / "a.zip", flipped(whole, bit))
        assert errors or files.keys() == MEMBERS.keys(), bit


def test_a_zip_cut_after_a_zip_inside_it(tmp_path):
    inner = zip_bytes({"inner.jpg": b"x"})
    whole = zip_bytes({"inner.zip": inner, **MEMBERS})
    files, errors = contents(tmp_path / "a.zip", whole[: whole.index(inner) + len(inner) + 100])
    assert files == {}
    assert "not a whole archive" in errors[0]


def test_unusual_but_whole_zips(tmp_path, monkeypatch):
    path = tmp_path / "a.zip"
    assert contents(path, zip_bytes({})) == ({}, [])
    assert contents(path, b"#!/bin/sh\n" + zip_bytes(MEMBERS)) == (MEMBERS, [])
    assert contents(path, zip_bytes({"d/": b"", "a.txt": b"", **MEMBERS}) + b"x") == (MEMBERS, [])
    monkeypatch.setattr(zipfile, "ZIP_FILECOUNT_LIMIT", 1)  # so that it writes ZIP64 records
    assert b"PK\6\6" in zip_bytes(MEMBERS)
    assert contents(path, zip_bytes(MEMBERS)) == (MEMBERS, [])


@pytest.mark.parametrize("blocks", [1, 10, 20])
def test_every_padding_that_the_tar_command_writes(tmp_path, blocks):
    name = "long" * 30 + ".jpg"
    for size in range(0, tarfile.RECORDSIZE + 1, tarfile.BLOCKSIZE):
        (tmp_path / name).write_bytes(bytes(size))
        command = ["tar", "-c", "-b", str(blocks), "-f", "-", name]
        data = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
        assert contents(tmp_path / "a.tar", data) == ({name: bytes(size)}, [])


@pytest.mark.parametrize(("kind", "size"), [(tarfile.XHDTYPE, 1 << 40), (tarfile.REGTYPE, -512)])
def test_a_header_with_an_impossible_size(tmp_path, kind, size):
    header = tarfile.TarInfo("a.jpg")
    header.type = kind
    header.size = size
    first = tar_bytes({"b.jpg": b"x"})[:1024]
    data = first + header.tobuf(tarfile.GNU_FORMAT) + bytes(1024)
    files, errors = contents(tmp_path / "a.tar", data)
    assert list(files) == ["b.jpg"]
    assert len(errors) == 1


def test_a_prune_removes_nothing_from_a_damaged_archive(collection, tmp_path):
    pictures = {f"{n}.jpg": jpeg(n) for n in range(4)}
    whole_zip = zip_bytes(pictures)
    name_at = whole_zip.rindex(b"3.jpg")
    cases = {
        "a.tar": (tar_bytes(pictures), damaged_tars(pictures).values()),
        "b.zip": (whole_zip, [flipped(whole_zip, 8 * at) for at in (name_at, name_at + 4)]),
    }
    for name, (whole, damaged) in cases.items():
        path = tmp_path / name
        path.write_bytes(whole)
        collection.index([path])
        before = collection.images()
        for data in damaged:
            path.write_bytes(data)
            with pytest.raises((Conflict, SourceError)):
                collection.index([path], JobOptions(prune=True))
            assert collection.images() == before


@pytest.mark.parametrize("method", METHODS)
def test_a_member_that_understates_its_size_takes_little_memory(tmp_path, method):
    path = tmp_path / "a.zip"
    small = {"a.jpg": jpeg(0) * 3, "empty.jpg": b""}
    assert contents(path, zip_bytes(small, method)) == (small, [])
    data = bytearray(zip_bytes({"a.jpg": bytes(16 << 20)}, method))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, 1000)
    path.write_bytes(data)
    with open_source(path) as source:
        tracemalloc.start()
        try:
            with pytest.raises(SourceError, match="size and checksum"):
                source.find(b"a.jpg", 1000).read()
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    assert peak < 1 << 20


def test_read_ahead_is_counted_in_bytes(collection, tmp_path, monkeypatch):
    size = 4 << 20
    monkeypatch.setattr(threads, "read_ahead_bytes", lambda: size // 2)
    path = tmp_path / "a.tar"
    path.write_bytes(tar_bytes({f"{n}.jpg": jpeg(n).ljust(size, b"\0") for n in range(12)}))
    collection.add(jpeg(20))  # loads the model
    tracemalloc.start()
    try:
        assert collection.index([path], JobOptions(local_features=False)).added == 12
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 3.5 * size


def test_small_items_are_worked_on_together_and_large_ones_alone():
    together = threading.Barrier(3, timeout=60)
    assert len(list(threads.in_parallel(lambda _: together.wait(), [1] * 3, 3, size=int))) == 3
    large = iter([threads.read_ahead_bytes() + 1] * 3)
    next(threads.in_parallel(str, large, 3, size=int))
    assert len(list(large)) == 2


def test_a_prefetched_entry_can_be_read_again():
    entry = Entry(b"a.jpg", 1, 0, io.BytesIO(b"x").getvalue).prefetched(Limits())
    assert [entry.read(), entry.read()] == [b"x", b"x"]
