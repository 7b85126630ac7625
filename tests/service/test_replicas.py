"""Real servers on one real PostgreSQL, each of which is killed."""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from benchmarks.harness.postgres import PASSWORD, connect, locked
from benchmarks.harness.processes import serving, ticnn, ticnn_json, wait_for
from indexer.engine import Engine
from tests.support.pictures import jpeg, view, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux signals")
FILES = 200


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Bytes after a JPEG's end make each file distinct, so that each is embedded."""
    files = {f"many/{n}.jpg": jpeg(10 + n % 20) + str(n).encode() for n in range(FILES)}
    files |= {f"many/ukbench{n:05}.jpg": view(n // 4, n % 4) for n in range(8)}
    files |= {"few/a.jpg": 0, "few/b.jpg": 1}
    return write(
        tmp_path_factory.mktemp("root"), files | {"meta.csv": b"name,sku\n7.jpg,007\na.jpg,008\n"}
    )


def test_two_replicas_serve_one_collection_and_one_finishes_the_others_job(
    postgres, small_model, root
):
    url = postgres.database()
    settings = {"model": small_model, "roots": root}
    with serving(url, **settings) as a, serving(url, **settings) as b:
        mine = a.upload(jpeg(100), "mine").json()["id"]
        assert b.query(jpeg(100), rerank=True).json()["results"][0]["verified"]
        b.patch(f"/v1/images/{mine}", json={"metadata": {"by": "b"}})
        assert a.query(jpeg(1), filter="by=b").json()["results"][0]["id"] == mine

        with locked(url, "fields"):  # so the job cannot reach its end, which is the metadata
            body = {"path": "many", "metadata": "meta.csv", "local_features": False}
            job = a.post("/v1/jobs", json=body).headers["location"]
            evaluation = a.post("/v1/evaluations", json={"exact": True}).headers["location"]
            wait_for(lambda: b.get("/v1/images").json()["total"] > 1)
            a.process.kill()
            a.process.wait()
        result = b.finished(job)["result"]
        assert (result["added"] + result["unchanged"], result["unchanged"] > 0) == (FILES + 8, True)
        assert b.finished(evaluation)["result"]["queries"] == 8

        images = b.get("/v1/images", params={"limit": 1000}).json()["images"]
        files = [f"many/{path.name}" for path in (root / "many").iterdir()]
        assert sorted(image["name"] for image in images) == sorted([*files, "mine"])
        assert b.get("/v1/images", params={"filter": "sku=007"}).json()["total"] == 1
        with connect(url) as db:  # counted, since a killed transaction uses up sequence numbers
            writes = dict(db.execute("SELECT kind, count(*) FROM changes GROUP BY kind").fetchall())
        assert writes == {"added": len(images), "edited": 2}
        facts = b.get("/v1/collection")
        assert facts.json()["images"] == len(images)
        assert "Taking over the job 1" in b.log.read_text()
        assert PASSWORD not in facts.text + a.log.read_text() + b.log.read_text()


def test_a_database_restart_gives_503_and_loses_nothing(postgres, small_model, root):
    url = postgres.database()
    stored = {}

    def upload_until_refused(writer):
        for number in count():
            data = jpeg(100 + number % 5) + f"{writer}/{number}".encode()
            answer = server.upload(data, f"{writer}/{number}")
            if answer.status_code != 201:
                return answer
            stored[answer.json()["id"]] = data

    with (
        serving(url, model=small_model, roots=root) as server,
        ThreadPoolExecutor(2) as pool,
        locked(url, "fields"),  # until the crash, so that the job cannot finish its metadata
    ):
        writers = [pool.submit(upload_until_refused, writer) for writer in range(2)]
        try:
            wait_for(lambda: len(stored) >= 5)
            server.post("/v1/jobs", json={"path": "few", "metadata": "meta.csv"})
            wait_for(lambda: server.get("/v1/images?prefix=few/").json()["total"])
            status_at_crash = server.get("/v1/jobs/1").json()["status"]
        finally:
            postgres.crash()  # nothing else stops the writers
        try:
            refusals = [writer.result() for writer in writers]
            refusals += [server.query(jpeg(0)), server.post("/v1/jobs", json={"path": "."})]
            refusals += map(server.get, ["/readyz", "/v1/collection", "/v1/jobs/1"])
            assert [server.get(path).status_code for path in ("/healthz", "/metrics")] == [200] * 2
        finally:
            postgres.start()
        assert status_at_crash == "running"
        for refusal in refusals:
            assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "2")
            assert refusal.headers["content-type"] == "application/problem+json"
            assert "cannot be reached" in refusal.json()["detail"]
        assert server.get("/readyz").status_code == 200
        assert server.finished("/v1/jobs/1")["status"] == "done"
        assert server.get("/v1/images", params={"prefix": "few/"}).json()["total"] == 2
        assert {n: server.get(f"/v1/images/{n}/file").content for n in stored} == stored
        assert PASSWORD not in "".join(r.text for r in refusals) + server.log.read_text()
    with Engine(url) as collection:
        assert collection.check().ok


def test_the_commands_take_a_url(postgres, small_model, tmp_path):
    url = postgres.database().replace("postgresql:", "postgres:")
    with Engine(tmp_path / "c", model=small_model) as collection:
        collection.add(jpeg(0), "a")
    copied = ticnn("copy", tmp_path / "c", url).stdout
    assert copied.startswith(f"1 images copied to {url.replace(f':{PASSWORD}', '')} in")
    assert ticnn_json("backup", tmp_path / "b", "--collection", url)["images"] == 1
    info = ticnn("info", collection=url).stdout
    assert ("pgvector Flat" in info, PASSWORD in info) == (True, False)
