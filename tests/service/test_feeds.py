"""Feeds through the API, the client, the command and a server's schedule."""

import json
import logging
import time
from dataclasses import replace

import pytest
from fastapi.testclient import TestClient

import ticnn
from benchmarks.harness.processes import serving, ticnn_json, wait_for
from service.api.app import create_app
from service.settings import Settings
from tests.support.feeds import PUBLIC, fake_network, shopify, web_server
from tests.support.http import refused
from tests.support.pictures import jpeg, write
from ticnn.hosting.resyncs import submit_due_resyncs

WRITE = {"X-API-Key": "write"}
READ = {"X-API-Key": "read"}


def finished(client, response):
    assert response.status_code == 202, response.text
    route = response.headers["Location"]
    wait_for(lambda: client.get(route).json()["finished_at"])
    return client.get(route).json()


def test_a_feed_from_the_api_must_be_public_and_stay_so(public, caplog, monkeypatch):
    caplog.set_level(logging.INFO)
    app = create_app(public, Settings(api_key="write", read_key="read"))
    with fake_network() as network, TestClient(app, headers=WRITE) as client:
        files = network.server.files
        files |= {"/0.jpg": jpeg(0), "/feed.csv": shopify(boot=["/0.jpg", "http://intranet/0.jpg"])}

        def add(url, **options):
            return client.post("/v1/jobs", json={"path": url, "local_features": False}, **options)

        url = "http://me:hunter2@shop.example/feed.csv?token=s3cret"
        assert refused(add(url, headers=READ), 403, "read-only")
        assert refused(add("http://intranet/feed.csv"), 403, "TICNN_FEED_HOSTS")
        assert refused(add("http://nowhere.example/feed.csv"), 422, "not found")
        job = finished(client, add(url))
        assert (job["result"]["added"], len(job["result"]["failed"])) == (1, 1)

        (feed,) = client.get("/v1/feeds").json()["feeds"]
        assert (feed["name"], feed["format"], feed["problem_count"]) == ("feed", "Shopify", 1)
        (feed,) = client.get("/v1/feeds", headers=READ).json()["feeds"]
        assert (feed["location"], feed["problems"], feed["products"]) == ("", [], 1)
        assert refused(client.post("/v1/feeds/feed/sync", headers=READ), 403, "read-only")
        assert refused(client.post("/v1/feeds/other/sync"), 404, "The feeds are: feed")

        network.hosts["shop.example"] = "10.0.0.5"
        job = finished(client, client.post("/v1/feeds/feed/sync"))
        assert "not at a public address" in job["error"]
        assert "not at a public address" in public.index().failed[0].reason
        assert set(network.connected) == {PUBLIC}
        monkeypatch.setenv("TICNN_FEED_HOSTS", "shop.example, intranet")
        assert finished(client, client.post("/v1/feeds/feed/sync"))["result"]["added"] == 1

        routes = ["jobs", "feeds", "sources", "collection", "images", "items"]
        shown = json.dumps([client.get(f"/v1/{route}").json() for route in routes]) + caplog.text
        assert "hunter2" not in shown
        assert "s3cret" not in shown


class Queue:
    def __init__(self):
        self.submitted = []

    def submit_job(self, _paths, options):
        self.submitted.append(options)


def test_one_replica_resyncs_a_feed_that_is_due(place, small_model, tmp_path, monkeypatch):
    write(tmp_path / "shop", {"0.jpg": 0, "feed.csv": shopify(boot=["0.jpg"])})
    queue = Queue()
    with ticnn.Collection(place, model=small_model) as first, ticnn.Collection(place) as second:
        first.index(tmp_path / "shop/feed.csv", local_features=False)
        feeds = first._engine.store.feeds

        def submitted_after(seconds):
            feed = feeds.named("feed")
            earlier = {
                name: getattr(feed, name) - seconds for name in ("attempted_at", "synced_at")
            }
            feeds.save(replace(feed, **earlier))
            queue.submitted.clear()
            for replica in (first, second):
                submit_due_resyncs(replica, queue)
            return [options.feed for options in queue.submitted]

        assert submitted_after(3000) == []
        assert submitted_after(700) == ["feed"]
        assert submitted_after(800) == []
        assert submitted_after(200) == ["feed"]  # that job never ended
        assert second._engine.index([], queue.submitted[0]).unchanged == 1
        assert first.feeds()[0].next_sync_at.timestamp() == pytest.approx(
            time.time() + 3600, abs=99
        )
        monkeypatch.setenv("TICNN_FEED_SYNC_SECONDS", "0")
        assert submitted_after(10**6) == []


def test_the_command_adds_a_feed_and_a_server_keeps_it(tmp_path, small_model):
    collection = tmp_path / "collection"
    with web_server() as web:
        web.files |= {"/0.jpg": jpeg(0), "/1.jpg": jpeg(1), "/feed.csv": shopify(boot=["/0.jpg"])}
        flags = "--model", small_model, "--no-local-features", "--currency", "EUR"
        result = ticnn_json("index", f"{web.url}/feed.csv", *flags, collection=collection)
        assert result["items_added"] == 1
        web.files["/feed.csv"] = shopify(clog=["/1.jpg"])
        time.sleep(1)  # it is then due at the server's first round of chores, not a minute later
        with (
            serving(collection, feed_sync_seconds=1) as server,
            ticnn.Client(str(server.base_url)) as client,
        ):
            wait_for(lambda: [job for job in client.jobs() if job.status == "done"])
            assert [(each.item.id, each.item.currency) for each in client.search(jpeg(0))] == [
                ("clog", "EUR")
            ]
            assert client.sync_feed("feed").unchanged == 1
            assert client.feeds()[0].products == 1
    (feed,) = ticnn_json("feeds", collection=collection)["feeds"]
    assert (feed["name"], feed["error"]) == ("feed", None)


def test_a_server_follows_the_file_of_its_feed(tmp_path, small_model):
    shop = write(tmp_path / "shop", {"0.jpg": 0, "feed.csv": b"SKU,Photo,Price\nA,0.jpg,4\n"})
    flags = "--image-column", "Photo", "--no-local-features"
    with serving(tmp_path / "collection", shop / "feed.csv", *flags, model=small_model) as server:
        assert server.finished("/v1/jobs/1")["result"]["items_added"] == 1
        (shop / "feed.csv").write_bytes(b"SKU,Photo,Price\nA,0.jpg,3.5\n")
        wait_for(lambda: server.get("/v1/items/A").json()["price"] == 3.5)
