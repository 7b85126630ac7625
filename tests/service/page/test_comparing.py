"""Groups and matches on the page."""

import pytest
from playwright.sync_api import expect

from indexer.grouping import matcher
from tests.support.hosting import hosted
from tests.support.page import downloaded, expect_drawn, heading, press
from tests.support.pictures import view, write


@pytest.fixture(scope="module")
def server(tmp_path_factory, small_model):
    home = tmp_path_factory.mktemp("comparing")
    ours = write(home / "ours", {"a.jpg": 1, "b.jpg": 2, "c.jpg": 3})
    partner = write(home / "partner", {f"{n}.jpg": view(n, 2) for n in (1, 2, 3)})
    with hosted(home / "c", ours, partner, model=small_model) as client:
        yield client


def select(page, *names):
    for name in names:
        press(page, f"{name}.jpg")


def test_merging_splitting_and_naming(page, server):
    page.goto(f"{server.base_url}/#groups")
    expect(heading(page, "3 groups")).to_be_visible()
    select(page, "ours/a", "partner/2")
    press(page, "Merge")
    expect(heading(page, "4 images")).to_be_visible()
    select(page, "ours/b")
    press(page, "Split off")
    page.get_by_role("region").filter(has=heading(page, "3 images")).get_by_role("textbox").fill(
        "<i>"
    )
    page.keyboard.press("Enter")
    expect(heading(page, "<i>")).to_be_visible()
    (item,) = server.get("/v1/items").json()["items"]
    assert (item["id"], len(item["pictures"])) == ("<i>", 3)

    page.get_by_label("Show images that stand alone").check()
    expect(heading(page, "1 image")).to_be_visible()
    press(page, "Undo merges and splits")
    expect(page.get_by_role("button", name="Undo merges and splits")).to_have_count(0)


def test_reviewing_the_maybes_by_keyboard(page, server, monkeypatch):
    monkeypatch.setattr(matcher, "HELD", 1.1)
    page.goto(f"{server.base_url}/#matching")
    page.get_by_label("Pictures of").select_option("partner")
    press(page, "Match")
    expect(page.get_by_text("1 of 3 to review")).to_be_visible()
    expect_drawn(page.locator(".matched img").last)
    page.locator("main").focus()
    for key in "ArrowRight", "n", "u", "y", "n":
        page.keyboard.press(key)
    expect(page.get_by_role("button", name="Decided 2")).to_be_visible()
    table = downloaded(page, page.get_by_role("button", name="Download the table")).read_text()
    rows = [line.split(",") for line in table.splitlines()[1:]]
    assert [(row[1], row[4]) for row in rows] == [
        ("maybe", ""),
        ("held", "confirmed"),
        ("new", "rejected"),
    ]
    press(page, "New 1")
    press(page, "Take the decision back")
    expect(page.get_by_role("button", name="Maybe 2")).to_be_visible()
