"""Reviewing duplicates on the page, and the routes behind it."""

import csv
import os

import pytest
from playwright.sync_api import expect

from benchmarks.copies import saved
from benchmarks.harness.processes import wait_for
from tests.support.copies import photo
from tests.support.hosting import hosted
from tests.support.http import KEY
from tests.support.page import (
    downloaded,
    expect_drawn,
    heading,
    press,
    sign_in,
)
from tests.support.pictures import drawing, jpeg, write


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("photos")


@pytest.fixture(scope="module")
def running(tmp_path_factory, small_model, root):
    settings = {"model": small_model, "api_key": KEY, "read_key": "reader", "roots": root}
    with hosted(tmp_path_factory.mktemp("collection"), **settings) as client:
        yield client


@pytest.fixture
def server(running):
    yield running
    running.post("/v1/duplicates/reconsider", json={})
    for image in running.get("/v1/images", params={"limit": 1000}).json()["images"]:
        running.delete(f"/v1/images/{image['id']}")


def upload(server, **files):
    for name, data in files.items():
        server.post("/v1/images", files={"image": (name, data)}).raise_for_status()


def stored(server):
    return [image["name"] for image in server.get("/v1/images").json()["images"]]


def open_duplicates(page, server, key=KEY):
    page.goto(f"{server.base_url}/#duplicates")
    sign_in(page, key)


def tiny(seed):
    return saved(drawing(seed).resize((48, 36)))


def test_comparing_choosing_and_removing(page, server):
    large = photo(1, (1400, 1050))
    server.upload(saved(large, "TIFF"), "large", metadata='{"sku": "1"}')
    upload(server, small=saved(large.resize((700, 525))))

    def skus():
        return [image["metadata"].get("sku") for image in server.get("/v1/images").json()["images"]]

    open_duplicates(page, server)
    expect(page.get_by_text("Keep large. It has the most real detail and")).to_be_visible()
    press(page, "Compare")
    views = page.locator(".side-by-side .view")
    for place in 0, 1:
        expect_drawn(views.nth(place).locator("img"))
    press(page, "Full size")
    expect(views.first.locator("img")).to_have_js_property("width", 1400)
    views.first.hover()
    views.first.evaluate("view => view.scrollTo(0, 0)")  # a busy browser cuts a wheel short
    expect(views.last).to_have_js_property("scrollLeft", 0)
    press(page, "Keep this one")
    expect(page.locator(".duplicates")).to_be_focused()
    page.reload()
    expect(page.get_by_text("Keep small. It was chosen.")).to_be_visible()
    press(page, "Remove 1 other")
    expect(page.get_by_text("large has more detail, which the keeper lacks.")).to_be_visible()
    press(page, "Cancel")
    assert stored(server) == ["large", "small"]
    press(page, "Remove 1 other")
    press(page, "Remove them")
    expect(heading(page, "No duplicates")).to_be_visible()
    assert (stored(server), skus()) == (["small"], ["1"])
    press(page, "Restore")
    expect(heading(page, "1 group of duplicates")).to_be_visible()
    assert skus() == ["1", None]


def test_a_stale_tab_cannot_remove_the_last_copy(page, server):
    upload(server, a=jpeg(1), b=jpeg(1))
    open_duplicates(page, server)
    press(page, "Keep this one: b")
    press(page, "Keep this one: a")
    expect(page.get_by_text("Keep a.")).to_be_visible()
    first, second = (image["id"] for image in server.get("/v1/images").json()["images"])
    server.post("/v1/duplicates/remove", json={"keeper": second, "copies": [first]})
    press(page, "Remove 1 other")
    press(page, "Remove them")
    expect(heading(page, "No duplicates")).to_be_visible()
    expect(page.get_by_text("would remove the last copy")).to_be_visible()
    assert stored(server) == ["b"]


def test_long_lists(page, server):
    upload(server, **{f"many{n}": tiny(50) for n in range(30)})
    upload(server, **{f"{seed}{twin}": tiny(seed) for seed in range(20) for twin in "ab"})
    open_duplicates(page, server)
    press(page, "Show more (6 left)")
    press(page, "Not a duplicate: many29")
    expect(heading(page, "29 identical files")).to_be_visible()
    expect(page.locator(".duplicates").first).to_be_focused()
    press(page, "Next")
    expect(page.get_by_text("21 to 21 of 21")).to_be_visible()
    press(page, "Not duplicates")
    expect(page.locator(".groups > section")).to_have_count(20)
    press(page, "Show them again")
    press(page, "Show again: 19a, 19b")
    expect(page.locator(".dismissed li")).to_have_count(1)
    press(page, "Close")
    expect(heading(page, "21 groups of duplicates")).to_be_visible()
    expect(heading(page, "29 identical files")).to_be_visible()
    press(page, "Remove all identical copies")
    press(page, "Remove them")
    expect(page.get_by_text("Removed 48 images.")).to_be_visible()
    assert len(stored(server)) == 22


def test_the_screen_follows_a_job_and_apply_asks_again(page, server, root):
    folder = write(root / "album", {"a.jpg": 1, "=b.jpg": 1})
    os.mkfifo(root / "gate.csv")  # the job waits for its metadata
    open_duplicates(page, server)
    expect(heading(page, "No duplicates")).to_be_visible()
    server.post("/v1/jobs", json={"path": "album", "metadata": "gate.csv"}).raise_for_status()
    press(page, "Apply")
    expect(page.get_by_text("Indexing is still under way")).to_be_visible()
    (root / "gate.csv").write_text("name,sku\na.jpg,1\n")
    expect(heading(page, "2 identical files")).to_be_visible()
    expect(page.get_by_text("Indexing is still under way")).to_be_hidden()

    path = downloaded(page, page.get_by_role("button", name="Download the list"))
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [(row["keep"], row["path"]) for row in rows] == [
        ("yes", str(folder / "a.jpg")),
        ("no", str(folder / "=b.jpg")),
    ]
    assert (
        str(folder) not in server.get("/v1/duplicates/list", headers={"X-API-Key": "reader"}).text
    )


def test_removed_copies_are_listed_and_a_read_key_compares_thumbnails(page, server, root):
    folder = write(root / "trip", dict.fromkeys(["a.jpg", "b.jpg", "c.jpg"], 2))
    job = server.post("/v1/jobs", json={"path": "trip"}).headers["location"]
    wait_for(lambda: server.get(job).json()["finished_at"])
    first, _, last = server.get("/v1/duplicates").json()["groups"][0]["images"]
    server.post("/v1/duplicates/remove", json={"keeper": first["id"], "copies": [last["id"]]})
    *_, row = csv.DictReader(server.get("/v1/duplicates/list").text.splitlines())
    assert (row["name"], row["keep"], row["path"]) == ("trip/c.jpg", "no", str(folder / "c.jpg"))
    assert "c.jpg" not in server.get("/v1/duplicates/list", headers={"X-API-Key": "reader"}).text

    (folder / "b.jpg").unlink()
    open_duplicates(page, server, "reader")
    expect(page.locator(".duplicates button:visible")).to_have_count(3)  # all compare
    for action in "keeper", "remove", "remove-identical", "dismiss", "reconsider":
        refused = server.post(f"/v1/duplicates/{action}", headers={"X-API-Key": "reader"})
        assert refused.status_code == 403
    press(page, "Compare")
    expect(page.get_by_text("so this is its thumbnail")).to_have_count(1)
    expect_drawn(page.locator(".side-by-side img").last)
