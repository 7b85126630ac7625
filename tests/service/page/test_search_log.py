"""The views Search log and Camera box."""

import pytest
from playwright.sync_api import expect

import ticnn
from tests.support.hosting import hosted
from tests.support.page import choose, expect_drawn, follow, heading, press, watched_page
from tests.support.pictures import jpeg, view
from tests.support.shops import BOOT, UNKNOWN, stock


@pytest.fixture
def server(public, tmp_path):
    stock(public)
    with hosted(tmp_path / "collection") as client:
        yield client


def test_from_a_repeated_miss_to_a_threshold(page, server, public):
    page.goto(f"{server.base_url}/#searches")
    press(page, "Turn the log on")
    expect(heading(page, "No searches yet")).to_be_visible()
    found = public.search(view(BOOT, 1), k=2).search_id
    public.feedback(found, "boot", approved=False)
    for number in range(2):
        public.search(view(UNKNOWN, number), k=1)

    press(page, "Turn the log off")
    first = page.locator(".search-log > li").first
    expect(first).to_contain_text("2 people looked for this")
    expect_drawn(first.get_by_alt_text("The photo that was sent"))
    follow(page, "Show all 2")
    expect(heading(page, "2 people looked for this")).to_be_hidden()
    press(page, "Another product…")
    page.get_by_label("Title or id").fill("hat")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 of 1 product")).to_be_visible()
    page.get_by_role("dialog").get_by_label("This is the right product: <b>Hat</b>").click()
    expect(page.locator(".search-log > li")).to_have_count(1)
    press(page, "Delete")

    press(page, "To approve (1)")
    press(page, "Approve")
    press(page, "Confirmed (2)")
    assert [len(public.item(name).views) for name in ("boot", "hat")] == [1, 1]
    press(page, "Take back")
    expect(page.get_by_role("button", name="Confirmed (1)")).to_be_visible()
    assert public.item("hat").views == []

    press(page, "Evaluate on confirmed searches")
    expect(page.get_by_text("comes first for 100% of 1 photo")).to_be_visible()
    press(page, "Clear the log")
    press(page, "Erase")
    expect(page.get_by_role("button", name="All (1)")).to_be_visible()


def test_the_preview_is_live_and_the_snippet_gets_a_key(browser, server):
    with watched_page(browser, permissions=["clipboard-read", "clipboard-write"]) as page:
        page.goto(f"{server.base_url}/#camera-box?threshold=0.3")
        page.get_by_label("Your shop's address").fill("https://boots.example/all")
        press(page, "Make a search key")
        expect(heading(page, "Your own key")).to_be_visible()
        page.keyboard.press("Escape")
        expect(page.locator(".snippet")).not_to_contain_text("YOUR_SEARCH_KEY")
        press(page, "Copy the snippet")
        expect(page.get_by_text("Copied.")).to_be_visible()
        script, element = page.evaluate("navigator.clipboard.readText()").splitlines()
        assert f'src="{server.base_url}/widget.js"' in script
        assert 'threshold="0.3"' in element

        choose(page, "Choose a photo", **{"boot.jpg": jpeg(BOOT)})
        expect(page.locator("[part~=title]")).to_have_text(["Boot", "<b>Hat</b>"])
        expect_drawn(page.locator("[part~=picture]").first)
    with ticnn.Client(str(server.base_url), element.split('"')[1]) as shopper:
        assert shopper.search(jpeg(BOOT), rerank=False)[0].item.fields == {}
