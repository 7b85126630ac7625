"""Collections, the switcher and keys on the page."""

import re

import pytest
from playwright.sync_api import expect

import ticnn
from tests.support.hosting import hosted
from tests.support.page import choose, expect_drawn, first_name, heading, press, sign_in
from tests.support.pictures import jpeg


@pytest.fixture
def site(tmp_path, small_model):
    folder = tmp_path / "collection"
    with (
        ticnn.Collection(folder, name="boots", model=small_model, warn=False) as boots,
        hosted(folder, model=small_model, rerank=False) as server,
    ):
        boots.add(jpeg(1), name="boot.jpg")
        yield boots, server


def secret_shown(page, title):
    secret = page.get_by_role("textbox", name=title).input_value()
    page.get_by_role("dialog", name=title).get_by_role("button", name="Done").click()
    return secret


def test_an_owner_switches_makes_the_first_key_and_stays_signed_in(page, site):
    boots, server = site
    page.goto(f"{server.base_url}/#collection")
    page.get_by_label("Switch collection").select_option("boots")
    expect(page).to_have_url(re.compile(r"/\?in=boots#collection$"))
    expect_drawn(page.get_by_role("button", name="Open boot.jpg").locator("img"))
    page.goto(f"{server.base_url}/?in=boots#search")
    choose(page, "Choose a photo", **{"query.jpg": jpeg(1)})
    expect(first_name(page)).to_have_text("boot.jpg")

    page.goto(f"{server.base_url}/?in=boots#keys")
    press(page, "Make a key")
    page.get_by_label("What it is for").fill("<b>Shop</b>")
    page.get_by_label("Sites whose pages").fill("https://boots.example")
    press(page, "Make it")
    owner = boots.find_key(secret_shown(page, "Your own key"))
    secret = secret_shown(page, "The new key")
    assert (owner.role, owner.collections) == ("write", None)
    assert boots.find_key(secret).collections == ["boots"]
    expect(heading(page, "2 keys")).to_be_visible()
    press(page, "Revoke <b>Shop</b>")
    press(page, "Revoke it")
    expect(heading(page, "1 key")).to_be_visible()
    assert boots.find_key(secret) is None

    page.goto(f"{server.base_url}/?in=boots#collections")
    press(page, "Add a collection")
    page.get_by_label("Name", exact=True).fill("hats")
    press(page, "Add")
    expect(page.get_by_label("Switch collection")).to_have_value("hats")
    page.goto(f"{server.base_url}/?in=hats#collections")
    press(page, "Remove hats")
    page.get_by_label("Type its name").fill("hats")
    press(page, "Remove it")
    expect(heading(page, "2 collections")).to_be_visible()


def test_a_key_for_one_collection_opens_that_one_and_a_search_key_does_not_replace_it(page, site):
    boots, server = site
    reader, searcher = boots.add_key("read"), boots.add_key("search")
    page.goto(f"{server.base_url}/#collection")
    sign_in(page, reader.key)
    expect(page.get_by_role("button", name="Open boot.jpg")).to_be_visible()
    expect(page.get_by_label("Switch collection").locator("option")).to_have_text(["boots"])
    press(page, "Change key")
    sign_in(page, searcher.key)
    expect(page.get_by_role("dialog")).to_contain_text("may only search")
    page.reload()
    expect(page.get_by_role("banner")).to_contain_text("Read-only key")
