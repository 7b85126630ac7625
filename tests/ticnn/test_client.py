"""What only a client meets: keys, a busy or absent server, and jobs."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest

import ticnn
from benchmarks.harness.processes import environment, serving
from tests.support.http import KEY
from tests.support.pictures import jpeg, write


def test_keys(url):
    for key in None, "guess":
        with pytest.raises(ticnn.Unauthorized, match="key=") as caught:
            ticnn.Client(url, key).count()
        assert caught.value.status == 401
    reader = ticnn.Client(url.removeprefix("http://"), "reader\n")
    assert reader.search(jpeg(21))[0].name == "photos/mug.jpg"
    with pytest.raises(ticnn.Forbidden, match="read-only"):
        reader.add(jpeg(1))


@pytest.mark.parametrize(
    "url", ["", "./collection", "/data", "postgresql://a:hush@b/c", "http://a:b"]
)
def test_what_is_no_url_is_refused(url):
    with pytest.raises(ticnn.InvalidInput, match="http://localhost:8000") as caught:
        ticnn.Client(url)
    assert "hush" not in str(caught.value)


def test_a_collection_refuses_the_url_of_a_server(url):
    with pytest.raises(ticnn.InvalidInput, match=r"ticnn\.Client"):
        ticnn.Collection(url)


def test_a_server_that_is_absent_or_silent():
    with socket.socket() as own:
        own.bind(("127.0.0.1", 0))
        client = ticnn.Client(f"http://127.0.0.1:{own.getsockname()[1]}", timeout=0.2)
        with pytest.raises(ticnn.Unreachable, match="ticnn serve"):
            client.count()
        own.listen()
        with pytest.raises(ticnn.Unreachable, match="timeout"):
            client.count()


@contextmanager
def unfinished_upload(server):
    with socket.create_connection((server.base_url.host, server.base_url.port)) as connection:
        connection.sendall(
            b"POST /v1/query HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n"
            b"Content-Type: multipart/form-data; boundary=b\r\nExpect: 100-continue\r\n\r\n"
        )
        assert b"100 Continue" in connection.recv(1000)  # so it has its place in the queue
        yield connection


def test_a_busy_server_is_asked_again(tmp_path, small_model):
    with (
        serving(tmp_path / "c", model=small_model, max_queue=1) as server,
        unfinished_upload(server) as blocker,
    ):
        with pytest.raises(ticnn.Busy) as caught:
            ticnn.Client(server.base_url, retries=0).add(jpeg(1))
        assert caught.value.status == 503

        started = time.monotonic()
        threading.Timer(0.5, blocker.close).start()
        client = ticnn.Client(server.base_url)
        with (write(tmp_path, {"a.jpg": 1}) / "a.jpg").open("rb") as file:
            added = client.add(file)
        assert time.monotonic() - started >= 0.5
        assert client.original(added) == jpeg(1)


def test_jobs(remote, home):
    job = remote.start_index(home / "photos")
    assert job.wait().unchanged == 10
    assert job.status == "done"
    assert remote.jobs()[0].id == job.id
    assert remote.job(job.id).state.result.failed == []
    with pytest.raises(ticnn.Forbidden, match="roots"):
        remote.index("/elsewhere")
    with pytest.raises(ticnn.JobFailed, match="no ground truth"):
        remote.evaluate("holidays")


def test_waiting_for_a_job_that_is_then_cancelled(remote):
    long = remote.start_evaluation("transforms", rerank=True)
    queued = remote.start_index("photos")
    with pytest.raises(TimeoutError, match="still queued"):
        queued.wait(0)
    for job in queued, long:
        job.cancel()
        with pytest.raises(ticnn.Cancelled):
            job.wait()


def test_only_a_key_that_may_write_is_told_the_roots(remote, url, home):
    assert dict(remote.access()) == {
        "key": "write",
        "can_write": True,
        "roots": [str(home)],
        "collections": None,
    }
    with ticnn.Client(url, "reader") as reader:
        assert dict(reader.access()) == {
            "key": "read",
            "can_write": False,
            "roots": [],
            "collections": None,
        }


def test_no_answer_needs_the_indexer_or_the_model(url, tmp_path):
    program = """
import sys, ticnn
client = ticnn.Client(*sys.argv[1:])
job = client.index("photos", dry_run=True)
assert job["unchanged"] == job.unchanged == 10
assert client.evaluate()["worst_queries"] is not None
assert client.describe()["model"]["name"] == client.models()[0]["name"]
assert (client.sources()[0]["name"], client.fields()[0]["common"][0]["images"]) == ("photos", 1)
assert not {"model", "indexer", "service"} & set(sys.modules)
"""
    command = [sys.executable, "-c", program, url, KEY]
    done = subprocess.run(command, cwd=tmp_path, env=environment(), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
