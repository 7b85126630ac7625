import http.server
import threading
from contextlib import closing

import numpy as np
import pytest
from fastapi.testclient import TestClient

from benchmarks.harness.processes import ticnn, ticnn_json
from benchmarks.harness.servers import (
    HOST,
    KEY,
    SECRET,
    Relay,
    free_ports,
)
from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.sources import natural_name
from indexer.sources.locations import locate
from indexer.sources.originals import Originals
from service.api.app import create_app
from service.settings import Settings
from tests.support.archives import damaged_tars, tar_bytes, zip_bytes
from tests.support.jobs import PRUNE, archive, counts, failures, names
from tests.support.pictures import jpeg, view, write
from tests.support.servers import needs_s3, padded, put
from ticnn.types.errors import Conflict, Forbidden, InvalidInput, NotFound, SourceError
from ticnn.types.job_options import JobOptions
from ticnn.types.limits import Limits
from ticnn.types.search_options import SearchOptions

pytestmark = needs_s3

PLAIN = JobOptions(local_features=False)


@pytest.fixture
def bucket(s3_server, monkeypatch):
    s3_server.use(monkeypatch)
    return s3_server.bucket.emptied()


@pytest.fixture
def relay(s3_server, bucket, monkeypatch):
    with Relay(s3_server.port) as started:
        monkeypatch.setenv("AWS_ENDPOINT_URL", started.url)
        yield started


@pytest.mark.parametrize(
    ("given", "stored", "name"),
    [
        ("s3://b", "s3://b/", "b"),
        ("S3://b/x/p", "s3://b/x/p/", "p"),
        ("s3://b/p.zip/", "s3://b/p.zip/", "p.zip"),
        ("s3://b/x/set.tar.gz", "s3://b/x/set.tar.gz", "set"),
        ("s3://b/x/a #1?.JPG", "s3://b/x/a #1?.JPG", "x"),
        ("s3://b/a.jpg", "s3://b/a.jpg", "b"),
    ],
)
def test_urls_and_their_names(given, stored, name):
    assert (str(locate(given)), natural_name(given)) == (stored, name)


def test_odd_keys_are_taken_to_the_letter(collection, bucket):
    odd = ["a b.jpg", "*.jpg", "[ab].jpg", "a.jpg", "#1.jpg", "why?.jpg", "é/猫.JPG", "a+%20.jpg"]
    root = "my [set]* #?"
    put(bucket, {f"{root}/{key}": seed for seed, key in enumerate(odd)})
    passed_over = ["/marker.jpg/", "/@eaDir/a.jpg", "/._a.jpg", "/notes.txt", "-2/a.jpg"]
    put(bucket, {root + key: b"" for key in passed_over})
    put(bucket, {f"{root}/empty.jpg": b"", f"{root}/a.jpg?versionId=1.jpg": 3})
    result = collection.index([f"{bucket.url}/{root}"])
    assert names(collection) == sorted(f"{root}/{key}" for key in odd)
    assert list(failures(result)) == [f"{root}/a.jpg?versionId=1.jpg", f"{root}/empty.jpg"]
    for seed, key in enumerate(odd):
        assert collection.original(collection.named(f"{root}/{key}").id) == jpeg(seed)


def test_a_rescan_sees_every_change_and_fetches_nothing_else(collection, bucket, relay, embedded):
    size = 100_000
    first, second = (padded(1, size) + end for end in (b"1", b"2"))
    put(bucket, {"p/same.jpg": padded(0, size), "p/moved.jpg": 2, "p/gone.jpg": 3})
    put(bucket, {"p/edited.jpg": first})
    url = f"{bucket.url}/p"
    collection.index([url])
    moved = collection.named("p/moved.jpg").id
    put(bucket, {"p/edited.jpg": second, "p/sub/renamed.jpg": 2, "p/new.jpg": 4})
    bucket.delete("p/moved.jpg", "p/gone.jpg")
    embedded.clear()
    assert counts(collection.index([f"{url}/"], PRUNE)) == (1, 2, 1, 1)
    assert (sum(embedded), collection.get(moved).name) == (2, "p/sub/renamed.jpg")
    relay.sent = 0
    assert counts(collection.index([url])) == (0, 0, 4, 0)
    assert counts(collection.index([f"{url}/same.jpg"], PRUNE)) == (0, 0, 1, 0)
    assert 0 < relay.sent < size


def test_a_listing_of_several_pages(bucket):
    from indexer.sources import s3

    keys = [f"pages/{n // 3}/é {n}+.jpg" for n in range(8)]
    put(bucket, dict.fromkeys(keys, b"x"))
    assert (
        sorted(facts["Key"] for facts in s3.listing(locate(f"{bucket.url}/pages"), page=3)) == keys
    )


def test_prune_refuses_a_prefix_that_lost_everything(collection, bucket):
    put(bucket, {"a.jpg": 0, "b.jpg": 1})
    collection.index([bucket.url])
    bucket.delete("a.jpg", "b.jpg")
    with pytest.raises(Conflict, match="none of its images"):
        collection.index([bucket.url], PRUNE)
    assert collection.index([bucket.url], JobOptions(prune=True, force=True)).removed == 2


def test_prune_keeps_an_object_that_the_listing_left_out(collection, bucket):
    put(bucket, {"p/a.jpg": 0, "p/back.jpg": 1, "p/gone.jpg": 2})
    collection.index([f"{bucket.url}/p"])
    bucket.delete("p/back.jpg", "p/gone.jpg")
    result = collection.index([f"{bucket.url}/p"], PRUNE, lambda _: put(bucket, {"p/back.jpg": 1}))
    assert names(collection) == ["p/a.jpg", "p/back.jpg"]
    assert [problem.name for problem in result.warnings] == ["p/back.jpg"]


def test_objects_that_change_during_a_job_or_are_too_large(tmp_path, small_model, bucket):
    put(bucket, {"p/a.jpg": 0, "p/huge.jpg": bytes(200_000)})
    with Engine(tmp_path / "c", model=small_model, limits=Limits(max_file_bytes=10**5)) as c:
        assert "100,000" in failures(c.index([f"{bucket.url}/p"]))["p/huge.jpg"]
        put(bucket, {"p/a.jpg": jpeg(0) + b"more"})
        with pytest.raises(NotFound, match="changed"):
            c.original(1)
        bucket.delete("p/a.jpg")
        with pytest.raises(NotFound, match="is gone"):
            c.original(1)


@pytest.mark.parametrize("ending", ["zip", "tar.gz"])
def test_archives(collection, bucket, relay, tmp_path, ending):
    def upload(seeds):
        members = [(f"{n}.jpg", padded(seed, 10**6)) for n, seed in enumerate(seeds)]
        data = archive(tmp_path / f"set.{ending}", [*members, ("bad.jpg", b"x")]).read_bytes()
        put(bucket, {f"x/set.{ending}": data})
        return len(data)

    size = upload(range(6))
    url = f"{bucket.url}/x/set.{ending}"
    result = collection.index([url], PLAIN)
    assert (result.added, list(failures(result))) == (6, ["set/bad.jpg"])
    assert relay.sent < 2.5 * size  # the scan and the read, and a look at the start of a tar
    assert [collection.original(n + 1) for n in (5, 0, 2)] == [padded(n, 10**6) for n in (5, 0, 2)]
    upload([9, 1])
    assert counts(collection.index([url], PRUNE)) == (1, 0, 1, 5)
    assert collection.original(7) == padded(9, 10**6)


def test_a_prune_removes_nothing_from_a_damaged_archive(collection, bucket):
    pictures = {f"{n}.jpg": jpeg(n) for n in range(4)}
    zipped = zip_bytes(pictures)
    renamed = b"3.jpf".join(zipped.rsplit(b"3.jpg", 1))
    for key, whole, damaged in (
        ("a.tar", tar_bytes(pictures), damaged_tars(pictures).values()),
        ("b.zip", zipped, [renamed, zipped[:-10]]),
    ):
        put(bucket, {key: whole})
        collection.index([f"{bucket.url}/{key}"], PLAIN)
        before = names(collection)
        for data in damaged:
            put(bucket, {key: data})
            with pytest.raises((Conflict, SourceError)):
                collection.index([f"{bucket.url}/{key}"], PRUNE)
            assert names(collection) == before


def test_local_features_and_streams_outlast_a_dead_server(collection, bucket, relay, tmp_path):
    large = padded(0, 5 << 20)
    put(bucket, {"p/large.jpg": large, "p/b.jpg": 1, "t.tar": tar_bytes({"a.jpg": jpeg(2)})})
    collection.index([f"{bucket.url}/p", f"{bucket.url}/t.tar"], PLAIN)
    with closing(open_store(tmp_path / "collection", None)) as store:
        options = JobOptions(local_features=True)
        relay.allowance = 0
        assert [warning.name for warning in collection.index([], options).warnings] == ["p", "t"]
        asked = relay.connections
        assert (collection.index([], options).warnings, relay.connections) == ([], asked)
        relay.allowance = float("inf")
        assert collection.rescan().warnings == []
        assert len(store.keypoints.missing()) == 0
        with Originals(store).open(collection.named("p/large.jpg")) as file:
            assert file.read() == large


def test_originals_serve_rerank_check_and_reindex(collection, bucket, other_model, tmp_path):
    put(bucket, {f"p/{n}.jpg": n for n in range(3)})
    collection.index([f"{bucket.url}/p"])
    best = collection.search(view(1, 2), SearchOptions(verified_only=True))[0]
    assert best.image.name == "p/1.jpg"
    assert collection.check(originals=True).warnings == []
    assert collection.reindex(other_model).embedded == 3


def test_the_api_serves_originals_but_indexes_no_bucket(
    public, collection, bucket, relay, tmp_path
):
    put(bucket, {"p/a.jpg": 0, "private/b.jpg": 1})
    collection.index([f"{bucket.url}/p"])
    app = create_app(public, Settings(roots=[write(tmp_path / "root", {"c.jpg": 2})]))
    with TestClient(app, base_url=f"http://{HOST}") as client:
        assert client.get("/v1/images/1/file").content == jpeg(0)
        relay.sent = 0
        for scheme in ("s3://", "S3://", "s3:/"):
            path = f"{scheme}{bucket.name}/private"
            assert client.post("/v1/jobs", json={"path": path}).status_code == 422
    with pytest.raises(Forbidden, match="roots"):
        collection.index([f"{bucket.url}/private"], JobOptions(allowed=lambda _: True))
    assert relay.sent == 0


@pytest.mark.parametrize("kind", ["prefix", "zip", "tar"])
def test_a_server_that_dies_mid_job_loses_nothing(collection, bucket, relay, tmp_path, kind):
    def upload(seeds):
        members = [(f"{seed}.jpg", padded(seed, 500_000)) for seed in seeds]
        if kind == "prefix":
            bucket.delete("p/0.jpg")
            return put(bucket, {f"p/{name}": data for name, data in members})
        return put(bucket, {f"p.{kind}": archive(tmp_path / f"p.{kind}", members).read_bytes()})

    def die_soon(progress):
        if progress.stage == "scanning":
            relay.allowance = relay.sent + 3_000_000

    url = f"{bucket.url}/p" + ("" if kind == "prefix" else f".{kind}")
    upload([0, 1])
    collection.index([url])
    upload(range(1, 12))
    with pytest.raises(SourceError, match="cannot be reached"):
        collection.index([url], JobOptions(prune=True, force=True), die_soon)
    assert {"p/0.jpg", "p/1.jpg"} <= set(names(collection))
    relay.allowance = float("inf")
    result = collection.index([url], PRUNE)
    assert (result.failed, result.removed, collection.count()) == ([], 1, 11)


def test_a_dead_server_is_not_asked_for_each_original(collection, bucket, relay, monkeypatch):
    from indexer.sources import originals

    monkeypatch.setattr(originals, "OUTAGE_SECONDS", 3600)
    put(bucket, {f"p/{n}.jpg": n for n in range(3)})
    collection.index([f"{bucket.url}/p"])
    relay.allowance = 0
    with pytest.raises(NotFound, match="cannot be reached"):
        collection.original(1)
    asked = relay.connections
    assert len(collection.check(originals=True).warnings) == 3
    assert relay.connections == asked


def test_mistakes_are_named_and_show_no_secret(collection, bucket, monkeypatch):
    put(bucket, {"p/a.jpg": 0, "broken.zip": b"x", "broken.tar": b"x"})
    dead = f"http://user:{SECRET}@{HOST}:{free_ports(1)[0]}"
    for url, settings, cause in (
        (f"{bucket.url}/q", {}, "does not exist"),
        (f"{bucket.url}/p/b.jpg", {}, "does not exist"),
        (f"{bucket.url}/broken.zip", {}, "whole archive"),
        (f"{bucket.url}/broken.tar", {}, "whole archive"),
        ("s3://no-such-bucket/p", {}, "bucket that does not exist"),
        (bucket.url, {"AWS_SECRET_ACCESS_KEY": f"{SECRET}!"}, "refused.*AWS_SECRET_ACCESS_KEY"),
        (f"{bucket.url}/p/a.jpg", {"AWS_ACCESS_KEY_ID": "other"}, "refused"),
        (bucket.url, {"AWS_ENDPOINT_URL": dead}, "cannot be reached.*AWS_ENDPOINT_URL"),
        (f"s3://{KEY}:{SECRET}@{bucket.name}/p", {}, "Credentials go in"),
    ):
        with monkeypatch.context() as patch:
            for name, value in settings.items():
                patch.setenv(name, value)
            with pytest.raises((SourceError, InvalidInput), match=cause) as raised:
                collection.index([url])
        assert SECRET not in str(raised.value)
    assert collection.describe().sources == []


def test_instance_metadata_is_asked_only_on_request(collection, bucket, monkeypatch):
    asked = []

    class Metadata(http.server.BaseHTTPRequestHandler):
        def do_PUT(self):
            asked.append(self.path)
            self.send_error(404)

        do_GET = do_PUT  # noqa: N815

    with http.server.HTTPServer((HOST, 0), Metadata) as stand_in:
        threading.Thread(target=stand_in.serve_forever, args=[0.02], daemon=True).start()
        monkeypatch.setenv(
            "AWS_EC2_METADATA_SERVICE_ENDPOINT", f"http://{HOST}:{stand_in.server_port}"
        )
        monkeypatch.delenv("AWS_ACCESS_KEY_ID")
        monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
        for wanted in (False, True):
            if wanted:
                monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false")
            with pytest.raises(SourceError, match="needs credentials"):
                collection.index([bucket.url])
            assert bool(asked) == wanted
        stand_in.shutdown()


def test_the_commands(bucket, tmp_path, small_model):
    put(bucket, {"p/a.jpg": 0, "p/b.jpg": 1})
    url = f"{bucket.url}/p"
    directory = tmp_path / "c"
    out = tmp_path / "out.npz"
    assert ticnn_json("index", url, collection=directory, model=small_model)["added"] == 2
    ticnn("embed", url, write(tmp_path / "q", {"b.jpg": 1}), "--out", out, model=small_model)
    with np.load(out) as arrays:
        assert arrays["names"].tolist() == ["p/a.jpg", "p/b.jpg", "q/b.jpg"]
        np.testing.assert_allclose(*arrays["descriptors"][1:], atol=1e-6)
    stored = b"".join(path.read_bytes() for path in directory.rglob("*") if path.is_file())
    assert [text in stored for text in map(str.encode, (url, KEY, SECRET))] == [True, False, False]
