"""Real processes, killed at seeded points or starved of disk."""

import os
import random
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count, cycle

import httpx
import pytest

from benchmarks.harness.processes import serving, started, ticnn, ticnn_json, wait_for
from indexer.engine import Engine
from indexer.ingest.scan.scan import COMMIT_FILES
from tests.support.pictures import jpeg, view, write
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux signals and limits")
FILES = 3000


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """Bytes after a JPEG's end make each file distinct, so that each is embedded."""
    files = {f"{n}.jpg": jpeg(n % 20) + str(n).encode() for n in range(FILES)}
    return write(tmp_path_factory.mktemp("many"), files)


def linked(paths, folder):
    folder.mkdir()
    for path in paths:
        (folder / path.name).hardlink_to(path)
    return folder


def test_every_acknowledged_write_survives_a_kill(tmp_path, small_model):
    rng = random.Random(0)
    numbers = count()
    stored = {}
    deleted = set()

    def write_until_killed(server):
        with suppress(httpx.TransportError):
            for number in numbers:
                data = jpeg(number % 20) + str(number).encode()
                image_id = server.upload(data, f"{number}.jpg").json()["id"]
                if number % 4:
                    stored[image_id] = data
                elif server.delete(f"/v1/images/{image_id}").status_code == 204:
                    deleted.add(image_id)

    for _ in range(3):
        with serving(tmp_path / "c", model=small_model) as server, ThreadPoolExecutor(3) as pool:
            writers = [pool.submit(write_until_killed, server) for _ in range(3)]
            target = len(stored) + rng.randint(5, 30)
            wait_for(lambda target=target: len(stored) >= target)
            time.sleep(rng.random() / 50)
            server.process.kill()
            for writer in writers:
                writer.result()
        with Engine(tmp_path / "c") as collection:
            assert collection.check().ok
            assert {image_id: collection.original(image_id) for image_id in stored} == stored
            assert deleted.isdisjoint(image.id for image in collection.images(limit=10_000))


def test_a_killed_job_resumes_without_redoing_its_work(collection, tmp_path, many, embedded):
    photos = linked(many.iterdir(), tmp_path / "p")
    rng = random.Random(0)
    for _ in range(2):
        before = collection.count()
        with started(
            "index", photos, "--no-local-features", collection=tmp_path / "collection"
        ) as job:
            wait_for(lambda before=before: collection.count() > before)
            time.sleep(rng.random() / 4)
            job.kill()
            assert job.wait() == -signal.SIGKILL
        assert collection.check().ok
    done = {image.name for image in collection.images(limit=FILES)}
    left = [path for path in sorted(photos.iterdir()) if f"p/{path.name}" not in done]
    for path in left[50:]:  # they were only there to keep the killed jobs busy
        path.unlink()
    result = collection.index([photos], JobOptions(local_features=False))
    assert (result.unchanged, result.added, sum(embedded)) == (len(done), 50, 50)


def test_a_job_killed_among_its_local_features_resumes(collection, tmp_path, embedded):
    def with_features():
        return collection.describe().local_features.images

    photos = write(tmp_path / "photos", {f"{n}.jpg": n for n in range(12)})
    script = f"""
import os, signal
from indexer.engine import Engine
from indexer.ingest.runners import local
local.COMMIT_IMAGES = 1
collection = Engine({str(tmp_path / "collection")!r})
def die_after_a_commit(progress):
    if progress.stage == "local features" and collection.describe().local_features.images:
        os.kill(os.getpid(), signal.SIGKILL)
collection.index([{str(photos)!r}], report=die_after_a_commit)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert (collection.count(), 0 < with_features() < 12, collection.check().ok) == (12, True, True)
    collection.rescan()
    assert (with_features(), embedded) == (12, [])
    for number in range(12):
        best = collection.search(view(number, 3), SearchOptions(k=1, rerank=True))[0]
        assert (best.image.name, best.match.verified) == (f"photos/{number}.jpg", True)


@pytest.mark.parametrize("seed", range(3))
def test_a_kill_during_an_index_save(collection, tmp_path, seed):
    for number in range(5):
        collection.add(jpeg(number), str(number))
    collection.maintain()
    collection.add(jpeg(5), "5")
    # The kill comes from inside the checksum of a seeded one of the save's writes.
    script = f"""
import itertools, os, signal, zlib
from indexer.engine import Engine
collection = Engine({str(tmp_path / "collection")!r})
collection.describe()
calls, crc32 = itertools.count(), zlib.crc32
def dying(*arguments):
    if next(calls) == {random.Random(seed).randrange(10)}:
        os.kill(os.getpid(), signal.SIGKILL)
    return crc32(*arguments)
zlib.crc32 = dying
collection.maintain()
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -signal.SIGKILL
    assert list((tmp_path / "collection/cache").glob(".*.tmp"))
    with Engine(tmp_path / "collection") as reopened:
        plain = SearchOptions(rerank=False)
        assert [reopened.search(jpeg(n), plain)[0].image.name for n in range(6)] == list("012345")
        reopened.maintain()
    assert not list((tmp_path / "collection/cache").glob(".*.tmp"))


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGKILL, "failed"), (signal.SIGTERM, "cancelled")]
)
def test_a_job_never_outlives_its_server(collection, tmp_path, many, how, status):
    with serving(tmp_path / "collection", many) as server:
        server.post("/v1/evaluations", json={})
        wait_for(collection.count)
        assert collection.tasks.get("job", 1).status == "running"
        server.process.send_signal(how)
        assert server.process.wait(60) == (0 if how == signal.SIGTERM else -how)
    assert (
        collection.tasks.get("job", 1).status
        == collection.tasks.get("evaluation", 2).status
        == status
    )
    assert collection.check().ok


def test_queries_stay_right_while_another_process_writes(tmp_path, small_model, many):
    files = COMMIT_FILES + 100  # so that queries come between two commits
    photos = linked(sorted(many.iterdir())[:files], tmp_path / "p")
    with serving(tmp_path / "c", model=small_model) as server:
        ids = [server.upload(jpeg(100 + n), f"own{n}").json()["id"] for n in range(5)]
        with started("index", photos, "--no-local-features", collection=tmp_path / "c") as job:
            for number in cycle(range(5)):
                best = server.query(jpeg(100 + number), rerank=False).json()["results"][0]
                assert best["id"] == ids[number]
                if job.poll() is not None:
                    break
        assert (job.returncode, server.get("/v1/collection").json()["images"]) == (0, files + 5)


def test_a_write_past_the_disks_quota_fails_clearly(tmp_path, small_model):
    import resource

    large = jpeg(1) + bytes(900_000)
    with serving(tmp_path / "c", model=small_model) as server:
        server.upload(jpeg(0), "before")
        resource.prlimit(
            server.process.pid, resource.RLIMIT_FSIZE, (200_000, resource.RLIM_INFINITY)
        )
        for data in (
            large,
            large + bytes(900_000),
        ):  # the second is too large to be buffered in memory
            refusal = server.upload(data, "large")
            assert (refusal.status_code, "disk" in refusal.json()["detail"]) == (507, True)
        assert [r["name"] for r in server.query(jpeg(1)).json()["results"]] == ["before"]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert server.upload(large, "large").status_code == 201
    assert ticnn_json("check", collection=tmp_path / "c")["ok"]


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk]
    if os.geteuid() != 0 or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("needs the right to mount a small file system")
    yield disk
    subprocess.run(["umount", disk], check=True)


def test_a_full_disk_fails_the_job_and_leaves_the_collection_whole(small_disk, small_model, many):
    ticnn("index", many / "0.jpg", model=small_model, collection=small_disk / "c")
    assert "is full" in ticnn("index", many, status=1, collection=small_disk / "c").stderr
    subprocess.run(["mount", "-o", "remount,size=200m", small_disk], check=True)
    checked = ticnn_json("check", collection=small_disk / "c")
    assert (checked["ok"], 0 < checked["images"] < FILES) == (True, True)
