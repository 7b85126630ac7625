import json
import os
import re
import shutil
import socket
import subprocess
import threading
import tomllib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest

from benchmarks.harness.processes import COMMAND, environment, ticnn, wait_for
from benchmarks.harness.servers import (
    HOST,
    Relay,
    free_ports,
    kill_tree,
    ray_cluster,
    ray_settings,
)
from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.ingest.options import check_options
from indexer.ingest.ray.address import ClusterError
from indexer.ingest.ray.shape import shape_for
from indexer.ingest.runners.scan_units import Backlog
from indexer.ingest.stages import parts
from indexer.ingest.stages.descriptors import DescriptorStage
from indexer.ingest.stages.stage import Stage
from indexer.sources import Entry, Folder, Tar
from model.catalogue import load_model
from model.imaging import Decoder
from model.runtime import Compute
from model.runtime.gpu import gpu_works
from tests.support.jobs import archive, counts, edited, failures
from tests.support.media import pdf, video, xmp
from tests.support.paths import ROOT
from tests.support.pictures import jpeg, write
from tests.support.servers import needs_ray, needs_s3, padded, put
from ticnn.types.errors import Cancelled, InvalidInput, ModelError
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits
from ticnn.types.search_options import SearchOptions

pytestmark = needs_ray


@pytest.fixture(scope="module")
def relay(s3_server):
    """To the S3 server, if there is one. The cluster's nodes inherit its settings."""
    if s3_server is None:
        yield None
        return
    with Relay(s3_server.port) as started, pytest.MonkeyPatch.context() as patch:
        s3_server.use(patch)
        patch.setenv("AWS_ENDPOINT_URL", started.url)
        yield started


@pytest.fixture(scope="module")
def cluster(relay):
    with ray_cluster() as started:
        yield started


@pytest.fixture
def twins(tmp_path, small_model):
    """A collection for the local job, and one for the cluster's."""
    options = {"model": small_model, "limits": Limits(max_file_bytes=100_000)}
    with Engine(tmp_path / "c1", **options) as a, Engine(tmp_path / "c2", **options) as b:
        yield a, b


def distinct(number):
    return jpeg(number % 40) + str(number).encode()


def contents(collection):
    """All but the ids, which follow the order of arrival."""
    images = collection.images(limit=10_000)
    return {
        image.name: (
            replace(image, id=0, added_at=0, parent_id=None),
            image.file,
            collection.thumbnail(image.id),
        )
        for image in images
    }


def assert_alike(local, spread):
    assert contents(spread) == contents(local)
    assert spread.check().problems == []
    here, there = (
        {
            hit.image.name: hit
            for hit in collection.search(jpeg(0), SearchOptions(1000, rerank=False))
        }
        for collection in (local, spread)
    )
    assert there.keys() == here.keys()
    for name, hit in here.items():
        assert there[name].score == pytest.approx(hit.score, abs=1e-6)
        np.testing.assert_allclose(there[name].descriptor, hit.descriptor, atol=1e-6)


def in_namespace(kind, script):
    """The start of a command line that runs `script` and then the rest, if that is permitted."""
    start = ["unshare", "--map-root-user", kind, "sh", "-ec", f'{script}; exec "$@"', "sh"]
    works = shutil.which("unshare") and not subprocess.run([*start, "true"]).returncode
    return start if works else []


def index_command(start, *arguments, cwd=None, **settings):
    command = [*start, COMMAND[0], "-P", *COMMAND[1:], "index", *arguments]  # -P: as if installed
    settings = environment(**settings)
    return subprocess.run(
        command, capture_output=True, text=True, cwd=cwd, env=settings, timeout=600
    )


def test_a_cluster_gives_what_the_local_job_gives(cluster, twins, tmp_path, embedded, monkeypatch):
    def pictures(*seeds):
        return [(f"{seed}.jpg", jpeg(seed)) for seed in seeds]

    def odd(seed):
        return [("bad.jpg", b"x"), ("huge.jpg", bytes(200_000)), ("cut.jpg", jpeg(seed)[:9000])]

    inside = tmp_path / "in"
    root = write(inside / "p", dict(pictures(*range(6))))
    sources = [root, archive(inside / "old.tar.gz", pictures(6, 7, 8))]
    for collection in twins:
        collection.index(sources)
    (root / "1.jpg").rename(root / "moved.jpg")
    (root / "2.jpg").unlink()
    os.utime(root / "3.jpg", (1, 1))
    write(root, {"4.jpg": 9, "copy.jpg": 5} | dict(pictures(*range(10, 30)) + odd(50)))
    (root / "far.jpg").symlink_to(write(tmp_path / "outside", {"far.jpg": 30}) / "far.jpg")
    archive(inside / "old.tar.gz", pictures(7, 31, 8))
    torn = archive(inside / "torn.tar", pictures(32, 33, 34, 35))
    os.truncate(torn, torn.stat().st_size // 2)
    write(root, {"clip.mp4": video((43, 0.5), (44, 0.5))})
    paged = [("a.jpg", jpeg(45)), ("a.xmp", xmp("word")), ("b.pdf", pdf(46, 47))]
    sources += [
        torn,
        archive(inside / "paged.tar", paged),
        archive(inside / "none.tar", [("a.txt", b"x")]),
        archive(inside / "z.zip", pictures(36, 37) + odd(51)),
        archive(inside / "t.tar.xz", [*pictures(38, 39), ("38.jpg", jpeg(40)), *odd(52)]),
        write(inside / "q", dict(pictures(41, 42))) / "41.jpg",
    ]
    table = write(tmp_path, {"m.csv": b"name,sku\np/10.jpg,007\nnobody,1\n"}) / "m.csv"
    options = JobOptions(prune=True, metadata=table, allowed=lambda p: p.is_relative_to(inside))

    expected = twins[0].index(sources, options)
    embedded.clear()
    monkeypatch.setattr(parts.PartStage, "cluster_from", 0)
    monkeypatch.setattr(parts, "read_parts", None)  # so that only the workers can do it
    result = twins[1].index(sources, replace(options, ray=cluster.address))
    assert embedded == []  # in this process
    assert replace(result, seconds=0) == replace(expected, seconds=0)
    assert (result.updated, result.removed, result.metadata_updated) == (1, 3, 1)
    assert (result.parts, result.skipped) == (2, {".txt": 1})
    assert {"p/far.jpg", "p/huge.jpg", "t/38.jpg", "z/bad.jpg", "torn"} <= set(failures(result))
    assert {"none", "p/cut.jpg", "t/cut.jpg"} <= {problem.name for problem in result.warnings}
    assert twins[1].get(2).name == "p/moved.jpg"
    assert_alike(*twins)


def test_nodes_run_no_dashboard_and_listen_on_their_own_address(cluster):
    processes = [p for node in cluster.nodes for p in psutil.Process(node.pid).children(True)]
    commands = []
    addresses = set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):  # an idle worker may end at any time
            commands.append(" ".join(process.cmdline()))
            addresses |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    assert [command for command in commands if "/dashboard.py" in command] == []
    assert {address.removeprefix("::ffff:") for address in addresses} == {HOST}


def test_a_worker_is_killed_mid_job(cluster, twins, tmp_path):
    """It leaves the cluster with one node, so each later job has only one actor to start."""
    members = [(f"{n}.jpg", distinct(n)) for n in range(480)]
    sources = [archive(tmp_path / f"{n}.tar", members[n::4]) for n in range(4)]
    worker = cluster.nodes[1]
    over = threading.Event()

    def half_way_through_a_tar():
        with suppress(psutil.NoSuchProcess):
            for process in psutil.Process(worker.pid).children(recursive=True):
                for file in process.open_files():
                    if file.path.endswith(".tar") and file.position > size // 2:
                        return True
        return over.is_set()

    def kill():
        wait_for(half_way_through_a_tar, 600)
        kill_tree(worker)
        return not over.is_set()

    size = sources[0].stat().st_size
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(kill)
        try:
            result = twins[1].index(sources, JobOptions(ray=cluster.address, local_features=False))
        finally:
            over.set()
    assert killed.result()
    assert (counts(result), result.failed, twins[1].count()) == ((480, 0, 0, 0), [], 480)
    twins[0].index(sources, JobOptions(local_features=False))
    assert_alike(*twins)


def test_ids_follow_their_pictures_through_a_cluster(cluster, collection, tmp_path, embedded):
    root = write(tmp_path / "p", {f"sub/{n}.jpg": n for n in range(1, 6)})
    collection.index([root], JobOptions(local_features=False))
    collection.delete(5, exclude=True)
    (root / "sub/4.jpg").unlink()
    collection.index([root], JobOptions(prune=True))
    write(
        root / "sub",
        {"1.jpg": 2, "2.jpg": 1, "3.jpg": edited(3), "5.jpg": edited(5), "back.jpg": 4},
    )
    embedded.clear()
    options = JobOptions(prune=True, rehash=True, ray=cluster.address)
    result = collection.index([root / "sub"], options)
    assert (counts(result), result.moved, result.excluded, embedded) == ((1, 3, 0, 0), 2, 1, [])
    assert [(image.id, image.name) for image in collection.images()] == [
        (1, "p/sub/2.jpg"),
        (2, "p/sub/1.jpg"),
        (3, "p/sub/3.jpg"),
        (4, "p/sub/back.jpg"),
    ]


def test_the_cluster_makes_local_features(cluster, collection, tmp_path, monkeypatch):
    from model.features import stored

    root = write(tmp_path / "p", {"a.jpg": 0, "copy.jpg": 0, "gone.jpg": 1})
    tar = archive(tmp_path / "t.tar.gz", [("a.jpg", jpeg(2)), ("b.jpg", jpeg(3))])
    zipped = archive(tmp_path / "z.zip", [("a.jpg", jpeg(4))])
    collection.index([root, tar, zipped], JobOptions(local_features=False))
    (root / "gone.jpg").unlink()
    expected = {
        image.id: stored.stored_features(Decoder(), collection.original(image.id))
        for image in collection.images()
        if image.name != "p/gone.jpg"
    }
    monkeypatch.setattr(Stage, "cluster_from", 2)
    monkeypatch.setattr(stored, "stored_features", lambda *_: b"made by the driver")
    with closing(open_store(tmp_path / "collection", None)) as store:
        options = JobOptions(local_features=True, ray=cluster.address)
        warnings = collection.index([], options).warnings
        assert [warning.name for warning in warnings] == ["p/gone.jpg"]
        assert store.keypoints.fetch(range(10)) == expected
        collection.index([write(root, {"new.jpg": 5})], JobOptions(local_features=False))
        nowhere = f"{HOST}:{free_ports(1)[0]}"  # one image is not worth joining a cluster
        assert collection.index([], JobOptions(local_features=True, ray=nowhere)).warnings == []
        assert len(store.keypoints.missing()) == 1


def test_the_cluster_runs_an_additional_model(
    cluster, collection, other_model, tmp_path, monkeypatch, embedded
):
    root = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})
    zipped = archive(tmp_path / "z.zip", [("a.jpg", jpeg(2))])
    collection.index([root, zipped], JobOptions(local_features=False))
    collection.add(jpeg(3), "upload.jpg")
    monkeypatch.setattr(DescriptorStage, "cluster_from", 2)
    embedded.clear()
    assert collection.models.add(other_model, ray=cluster.address).embedded == {"other": 4}
    assert embedded == [1]  # only the upload, in this process
    for seed, name in enumerate(["p/a.jpg", "p/b.jpg", "z/a.jpg", "upload.jpg"]):
        best = collection.search(jpeg(seed), SearchOptions(rerank=False, model="other"))[0]
        assert (best.image.name, best.score) == (name, pytest.approx(1, abs=1e-4))


def test_the_replaced_functions_are_still_those_that_ray_calls(monkeypatch):
    from ray._private import node, ray_constants, services

    from indexer.ingest.ray.confinement import confined

    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    before = dict(os.environ), node.Node.start_api_server
    with socket.create_server((HOST, 0)) as own, confined("given.invalid"):
        # If the replacement had lapsed, Ray would look for the route to this socket of ours.
        assert services.get_node_ip_address(f"{HOST}:{own.getsockname()[1]}") == "given.invalid"
        assert node.Node.start_api_server is not before[1]
        os.environ["SET_BY_RAY"] = "1"
    assert (dict(os.environ), node.Node.start_api_server) == before
    assert "start_api_server" in node.Node.start_head_processes.__code__.co_names
    assert Path(node.__file__).read_text().count("services.start_api_server(") == 1


def test_only_the_tested_series_of_ray_is_admitted():
    import ray

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    major, minor = map(int, ray.__version__.split(".")[:2])
    bounds = f">={major}.{minor},<{major}.{minor + 1}"
    assert project["optional-dependencies"]["ray"] == [f"ray[data]{bounds}"]


def test_a_worker_that_cannot_see_the_source(cluster, tmp_path, small_model):
    """Only the driver has the share mounted; the workers see a bare mount point."""
    photos = write(tmp_path / "photos", {"a.jpg": 0})
    share = tmp_path / "share"
    share.mkdir()
    start = in_namespace("--mount", f"mount --bind '{photos}' '{share}'")
    if not start:
        pytest.skip("needs the right to make a mount namespace with unshare")
    done = index_command(
        start, share, "--ray", cluster.address, collection=tmp_path / "c", model=small_model
    )
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr
    assert re.search(f"worker .* cannot see {share}/a.jpg. Mount it", done.stderr)


def test_a_job_stops_resumes_and_keeps_to_its_roots(cluster, collection, tmp_path, monkeypatch):
    from indexer.ingest.ray import pipeline
    from indexer.ingest.scan import scan

    monkeypatch.setattr(scan, "COMMIT_FILES", 16)
    root = write(tmp_path / "p", {f"{n:02}.jpg": distinct(n) for n in range(48)})
    outside = write(tmp_path / "outside", {"far.jpg": 50}) / "far.jpg"
    options = JobOptions(ray=cluster.address, allowed=lambda path: path.is_relative_to(root))

    def stop(progress):
        if progress.stage == "indexing":
            raise Cancelled

    def meddle(progress):
        """After the scan, and after the hashes that the collection has were gathered."""
        if progress.stage == "starting the workers":
            for name in ("gone.jpg", "link.jpg"):
                (root / name).unlink()
            (root / "link.jpg").symlink_to(outside)
            collection.delete(kept.id)

    with pytest.raises(Cancelled):
        collection.index([root], options, stop)
    assert collection.count() == 16
    kept = collection.get(1)
    write(root, {"gone.jpg": 51, "link.jpg": 52, "twin.jpg": collection.original(1)})
    monkeypatch.setattr(pipeline, "ROUND_UNITS", 2)
    result = collection.index([root], options, meddle)
    assert counts(result) == (33, 0, 16, 0)
    assert "vanished" in failures(result)["p/gone.jpg"]
    assert "outside the configured roots" in failures(result)["p/link.jpg"]
    assert collection.named("p/twin.jpg").sha256 == kept.sha256


@needs_s3
def test_workers_read_from_s3(cluster, s3_server, relay, collection, tmp_path, embedded):
    bucket = s3_server.bucket.emptied()
    members = [(f"{n}.jpg", padded(n, 10**6)) for n in range(12)]
    tar = archive(tmp_path / "t.tar.gz", members).read_bytes()
    zipped = archive(tmp_path / "z.zip", [("a.jpg", jpeg(20))]).read_bytes()
    put(bucket, {"t.tar.gz": tar, "z.zip": zipped, "p/a b?.jpg": 21, "q/one.jpg": 22})
    sources = [f"{bucket.url}/{key}" for key in ("t.tar.gz", "z.zip", "p", "q/one.jpg")]
    result = collection.index(sources, JobOptions(ray=cluster.address, local_features=False))
    assert (result.added, result.failed, embedded) == (15, [], [])
    assert relay.sent < 1.5 * len(tar)  # read once, by its actor
    assert collection.search(jpeg(21))[0].image.name == "p/a b?.jpg"
    assert counts(collection.index(sources)) == (0, 0, 15, 0)


def test_a_local_instance_addresses_nothing_but_loopback(tmp_path, small_model):
    """It also starts in a folder whose own model.py must not reach the workers."""
    root = write(tmp_path / "p", {"a.jpg": 0, "model.py": b"raise SystemExit('not ours')"})
    trace = tmp_path / "trace"
    strace = f"strace -f --seccomp-bpf -e trace=connect,sendto -o '{trace}'"
    start = in_namespace(
        "--net", f'ip link set lo up; set -- {strace} env -u ORT_DISABLE_TELEMETRY "$@"'
    )
    with ray_settings():
        done = index_command(
            start,
            root,
            "--ray",
            "local",
            "--json",
            cwd=root,
            collection=tmp_path / "c",
            model=small_model,
        )
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["added"] == 1
    if not start:
        pytest.skip("it ran, but to trace it needs strace, ip and a network namespace")
    found = re.findall(r'(?:inet_addr\(|AF_INET6, )"(?:::ffff:)?([^"]+)"', trace.read_text())
    assert set(found) - {"::1"} == {HOST}


def test_no_cluster_is_needed_until_a_picture_is_new(collection, tmp_path):
    nowhere = JobOptions(prune=True, ray=f"{HOST}:{free_ports(1)[0]}")
    root = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1, "c.jpg": 2, "bad.jpg": b"x"})
    sources = [root, archive(tmp_path / "t.tar.gz", [("a.jpg", jpeg(3)), ("bad.jpg", b"x")])]
    collection.index(sources)
    (root / "b.jpg").rename(root / "moved.jpg")
    result = collection.index(sources, nowhere)
    assert (counts(result), list(failures(result))) == ((0, 1, 3, 0), ["p/bad.jpg", "t/bad.jpg"])
    (write(root, {"new.jpg": 4}) / "c.jpg").unlink()
    with pytest.raises(ClusterError, match=f"No Ray cluster answers at {nowhere.ray}"):
        collection.index(sources, nowhere)
    assert collection.count() == 4


@pytest.mark.parametrize("address", ["", "auto", "head", "ray://head:10001", "head:99999"])
def test_what_is_not_an_address(address):
    with pytest.raises(InvalidInput, match="HOST:PORT"):
        check_options(JobOptions(ray=address), 1)


def test_a_tar_is_one_unit_and_a_folder_many(tmp_path):
    with closing(Backlog([Tar(tmp_path / "t.tar"), Folder(tmp_path)])) as backlog:
        for work, place in [(0, 1), (0, 4), *((1, n) for n in range(5))]:
            backlog.add(work, place, Entry(b"%d.jpg" % place, 1, 0, bytes))
        tar, *others = backlog.units(2)
    assert (list(tar.wanted), [len(unit.files) for unit in others]) == ([0, 1, 0, 0, 1], [2, 2, 1])


@pytest.mark.parametrize(
    ("nodes", "compute", "expected"),
    [
        ([(0, 0), (64, 0), (16, 0)], Compute(), (10, 8, 0, "cpu")),
        ([(6, 0), (4, 0)], Compute(), (5, 2, 0, "cpu")),
        ([(8, 0), (48, 4), (64, 1)], Compute(), (5, 12, 1, "auto")),
        ([(2, 4)], Compute(), (2, 1, 1, "auto")),
        ([(12, 1)], Compute(device="cpu"), (2, 6, 0, "cpu")),
        ([(12, 1)], Compute(runtime="onnx"), (2, 6, 0, "cpu")),
        ([(12, 1)], Compute(device="cpu", ray_device="cuda"), (1, 12, 1, "cuda")),
        ([(12, 1)], Compute(ray_device="cpu"), (2, 6, 0, "cpu")),
    ],
)
def test_actors_fill_the_cluster(nodes, compute, expected):
    shape = shape_for([{"CPU": cpus, "GPU": gpus} for cpus, gpus in nodes], compute)
    assert (shape.actors, shape.cpus, shape.gpus, shape.compute.actor_device) == expected


def test_cuda_is_asked_of_the_cluster_and_not_of_the_driver(cluster, tmp_path, small_model):
    root = write(tmp_path / "p", {"a.jpg": 0})
    flags = "--ray", cluster.address, "--device", "cuda"
    done = ticnn("index", root, *flags, status=1, collection=tmp_path / "c", model=small_model)
    assert "Error: The Ray cluster has no GPUs." in done.stderr


@pytest.mark.skipif(gpu_works(), reason="needs a machine without a GPU")
def test_an_actor_that_was_told_cuda_does_not_fall_back(small_model):
    from indexer.ingest.reader import worker_embedder

    embedder = worker_embedder(load_model(small_model), Compute(ray_device="cuda"))
    with pytest.raises(ModelError, match="needs an NVIDIA GPU"):
        embedder.embed_bulk([np.zeros((64, 64, 3), np.uint8)])


def test_a_cluster_without_cpus():
    with pytest.raises(ClusterError, match="Start a worker"):
        shape_for([{"memory": 1e9}], Compute())
