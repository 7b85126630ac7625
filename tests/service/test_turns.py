"""A batch shares the server with other searches, and stops when its client leaves."""

import socket
import threading

import httpx
import pytest
import uvicorn

import ticnn
from benchmarks.harness.processes import wait_for
from service.api.app import create_app
from service.settings import Settings
from tests.support.pictures import jpeg


@pytest.fixture
def held(tmp_path, small_model, monkeypatch):
    """A server on two cores, whose searches for 1,000 results wait until they are released."""
    monkeypatch.setattr("ticnn.hosting.turns.thread_count", lambda: 2)
    begun = []
    release = threading.Event()
    search = ticnn.Collection.search

    def held_search(self, data, **options):
        if options.get("k") == 1000:
            begun.append(data)
            release.wait(60)
        return search(self, data, **options)

    monkeypatch.setattr(ticnn.Collection, "search", held_search)
    with (
        ticnn.Collection(tmp_path / "c", model=small_model) as collection,
        socket.create_server(("127.0.0.1", 0)) as listener,
        httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", timeout=60) as http,
    ):
        collection.add(jpeg(0), "a.jpg")
        server = uvicorn.Server(uvicorn.Config(create_app(collection, Settings()), log_config=None))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield http, begun, release, server
        release.set()
        server.should_exit = True
        thread.join()


def test_a_query_passes_a_batch_and_the_batch_stops_with_its_client(held):
    http, begun, release, server = held
    files = [("image", jpeg(seed)) for seed in range(8)]
    request = http.build_request("POST", "/v1/query/batch?k=1000", files=files)
    head = "".join(f"{name}: {value}\r\n" for name, value in request.headers.items())
    with socket.create_connection((request.url.host, request.url.port)) as connection:
        start = f"POST /v1/query/batch?k=1000 HTTP/1.1\r\n{head}\r\n"
        connection.sendall(start.encode() + request.read())
        wait_for(lambda: begun)
        for params in {}, {"rerank": False}:
            answer = http.post("/v1/query", files={"image": jpeg(0)}, params=params).json()
            assert answer["results"][0]["name"] == "a.jpg"
    wait_for(lambda: len(server.server_state.connections) == 1)  # only our own is left
    release.set()
    wait_for(lambda: 'status="499"' in http.get("/metrics").text, 20)
    assert begun == [jpeg(0)]
