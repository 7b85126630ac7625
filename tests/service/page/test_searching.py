"""Searching on the page: filters, the way back to a search, odd files, and a phone."""

import pytest
from playwright.sync_api import expect

from tests.support.hosting import hosted
from tests.support.page import (
    box_in_address,
    chips,
    choose,
    drag_box,
    expect_drawn,
    first_name,
    follow,
    hand_over,
    heading,
    press,
    unreachable,
    watched_page,
)
from tests.support.pictures import drawing, encode, jpeg, oriented
from tests.support.scenes import side_by_side

LONG_NAME = "holidays/a rather long name of a folder/IMG_20240531_140310_007.jpg"
METADATA = {
    "photos/im1.jpg": {"colour": "blue", "note": "a;b|c", "price": 12},
    "photos/im2.jpg": {"colour": "Blue ", "price": 30},
    "photos/ukbench00000.jpg": {"colour": "red", "sku": "first"},
    "photos/ukbench00001.jpg": {"sku": "first"},
}
PHONE = {"viewport": {"width": 390, "height": 720}, "has_touch": True, "is_mobile": True}


@pytest.fixture(scope="module")
def ids(server):
    """By name. It also adds the metadata, a tall picture, and a WebP that is stored on its side."""
    server.upload(encode(drawing(31, (300, 640))), LONG_NAME)
    server.upload(oriented(drawing(32), 6, "WEBP"), "turned.webp")
    by_name = {image["name"]: image["id"] for image in server.get("/v1/images").json()["images"]}
    for name, metadata in METADATA.items():
        server.patch(f"/v1/images/{by_name[name]}", json={"metadata": metadata})
    return by_name


@pytest.fixture(scope="module")
def phone(browser):
    with watched_page(browser, **PHONE) as page:
        yield page


def result_names(page):
    return page.get_by_label("Results").locator(".card .name")


def begin_filter(page, field):
    press(page, "Add a filter")
    choice = page.get_by_role("dialog").get_by_label("Field")
    choice.select_option(choice.locator("option", has_text=field).get_attribute("value"))


def test_filters_come_from_the_collection_and_show_as_chips(page, server, ids):
    page.goto(f"{server.base_url}/#search?id={ids['turned.webp']}&rerank=off")
    begin_filter(page, "colour")
    page.get_by_label("Value", exact=True).fill(" BLUE")
    press(page, "Add")
    expect(chips(page)).to_have_text(["colour is “Blue ” or blue"])
    expect(result_names(page)).to_have_count(2)

    begin_filter(page, "note")
    page.get_by_label("a;b|c").check()
    press(page, "Add")
    expect(result_names(page)).to_have_text(["photos/im1.jpg"])

    begin_filter(page, "price")
    page.get_by_label("Comparison").select_option("is over")
    for value, outcome in ("much", "needs a number"), ("20", "Nothing passes all the filters"):
        page.get_by_label("Value", exact=True).fill(value)
        press(page, "Add")
        expect(page.get_by_text(outcome)).to_be_visible()
    press(page, "Remove: note is a;b|c")
    expect(result_names(page)).to_have_text(["photos/im2.jpg"])


def test_options_from_an_address_and_what_does_not_carry_over(page, server, ids):
    search = f"{server.base_url}/#search?rerank=off"
    for condition, hint in ("Colour=red", "'colour'"), ("colour = red", "'red'"):
        page.goto(f"{search}&id=1&filter={condition}")
        expect(page.locator(".empty")).to_contain_text(f"Did you mean {hint}?")

    # The query image takes no result's place.
    page.goto(f"{search}&id={ids['photos/ukbench00000.jpg']}&k=1&group_by=sku&where=sku%3Dfirst")
    expect(result_names(page)).to_have_text(["photos/ukbench00001.jpg"])

    page.goto(f"{search}&id=1&of_kind=yes&k=3")  # as "More of this kind" leaves it
    expect(result_names(page)).to_have_count(3)
    page.get_by_label("Results").locator(".card .picture").first.click()
    expect(page.locator(".confidence")).to_have_count(3)

    page.goto(f"{search}&id={ids['turned.webp']}&where=colour%3Dred")
    expect(chips(page)).to_have_text(["colour is red"])
    expect(page.locator(".selectable img")).to_have_js_property("naturalWidth", 320)  # upright
    begin_filter(page, "colour")
    page.get_by_role("checkbox", name="blue 1", exact=True).check()
    press(page, "Add")
    expect(chips(page)).to_have_text(["colour is red or blue"])
    expect(result_names(page)).to_have_count(2)
    line = page.locator(".fields", has_text="price: 12")
    line.click()
    assert line.evaluate("(line) => line.scrollWidth <= line.clientWidth")

    follow(page, "Search")
    choose(page, "Choose a photo", query=jpeg(22))
    expect(first_name(page)).to_have_text("photos/im2.jpg")
    expect(chips(page)).to_have_count(0)


def test_a_photo_survives_a_reload_with_its_box_and_options(page, server):
    page.goto(str(server.base_url))
    choose(page, "Choose a photo", **{"both.jpg": encode(side_by_side(21, 22))})
    page.get_by_label("Minimum confidence").select_option("0.5")
    expect(chips(page)).to_have_count(1)
    drag_box(page, 0.51, 0.01, 0.99, 0.99)
    expect(result_names(page)).to_have_text(["photos/im2.jpg"])
    address = page.url
    press(page, "Search from photos/im2.jpg")
    expect(page.get_by_label("Query")).to_contain_text("photos/im2.jpg")
    page.reload()
    page.go_back()
    expect(page.get_by_label("Query").first).to_contain_text("both.jpg")
    expect(result_names(page)).to_have_text(["photos/im2.jpg"])

    page.get_by_role("link", name="Search").click()
    expect(page.get_by_label("Recent searches")).to_contain_text("at least 50% · One region")
    press(page, "Search again for both.jpg")
    expect(page).to_have_url(address)
    page.go_back()
    press(page, "Forget both.jpg")
    expect(page.get_by_label("Recent searches")).to_be_hidden()
    page.go_forward()
    expect(heading(page, "The photo of this search is not here")).to_be_visible()


def test_a_failed_search_can_be_tried_again(page, server):
    page.goto(str(server.base_url))
    with unreachable(page, "**/v1/query?*"):
        choose(page, "Choose a photo", query=jpeg(22))
        expect(heading(page, "The search failed")).to_be_visible()
    with unreachable(page, "**/v1/models"):
        press(page, "Try again")
        expect(heading(page, "This could not be loaded")).to_be_visible()
    press(page, "Try again")
    expect(first_name(page)).to_have_text("photos/im2.jpg")


def test_a_query_is_shown_upright_and_can_be_boxed(page, server):
    import pillow_heif

    pillow_heif.register_heif_opener()
    photo = side_by_side(21, 22)
    expected = [0.5 * photo.width, 0.02 * photo.height, 0.98 * photo.width, 0.98 * photo.height]
    for file in encode(photo, "HEIF"), oriented(photo, 6, "WEBP"):
        page.goto(f"{server.base_url}/#search")
        choose(page, "Choose a photo", query=file)
        expect(page.get_by_alt_text("The query")).to_have_js_property("naturalWidth", photo.width)
        drag_box(page, 0.5, 0.02, 0.98, 0.98)
        assert box_in_address(page) == pytest.approx(expected, abs=4)
        expect(page.locator(".card:has(.badge) .name")).to_have_text(["photos/im2.jpg"])


def test_pasting_a_spreadsheet_cell_leaves_the_query(page, server):
    page.goto(f"{server.base_url}/#search?id=1&rerank=off&k=3")
    paste = """(target, texts) => {
        const clipboardData = new DataTransfer();
        for (const [type, text] of Object.entries(texts)) clipboardData.setData(type, text);
        clipboardData.items.add(new File(["picture"], `${Object.keys(texts).length}.png`));
        target.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    }"""
    entries = page.evaluate("history.length")
    field = page.get_by_label("One result per")
    field.evaluate(paste, {"text/plain": "sku"})
    page.locator("body").evaluate(paste, {"text/plain": "sku", "text/html": "<table></table>"})
    field.evaluate(paste, {})  # only a picture, which is a query wherever the focus is
    expect(page.get_by_label("Query")).to_contain_text("0.png")
    assert page.evaluate("history.length") == entries + 1


def test_a_name_is_found_and_its_end_can_be_read(page, server, ids):
    page.goto(str(server.base_url))
    page.get_by_label("Find by name").fill("img_20240531_140310_007.jpg ")
    page.keyboard.press("Enter")
    expect(heading(page, "1 image")).to_be_visible()
    line = page.locator(".card .name").bounding_box()
    text = page.locator(".card .name bdi").bounding_box()
    assert text["width"] > line["width"]
    assert text["x"] + text["width"] == pytest.approx(line["x"] + line["width"], abs=1)


def test_results_and_a_whole_comparison_fit_a_phone(phone, server, ids):
    phone.goto(str(server.base_url))
    choose(phone, "Choose a photo", query=encode(drawing(31, (300, 640)).crop((10, 20, 290, 630))))
    expect(first_name(phone)).to_have_text(LONG_NAME)
    expect(phone.locator(".card").first).to_be_in_viewport(ratio=1)
    press(phone, "Compare")
    for side in 0, 1:
        picture = phone.locator("dialog img").nth(side)
        expect_drawn(picture)
        expect(picture).to_be_in_viewport(ratio=0.999)  # which a stage that cuts it off lowers too
        size = picture.bounding_box()
        assert size["width"] / size["height"] == pytest.approx(0.46, abs=0.02)
    expect(phone.get_by_role("button", name="Close")).to_be_in_viewport(ratio=1)


def test_a_swipe_on_the_photo_scrolls_unless_a_region_was_asked_for(phone, server):
    session = phone.context.new_cdp_session(phone)

    def swipe():
        expect_drawn(phone.locator(".selectable img"))
        box = phone.locator(".selectable").bounding_box()
        for step in range(9):
            x = box["x"] + box["width"] * (0.7 - 0.03 * step)
            y = box["y"] + box["height"] * (0.9 - 0.1 * step)
            touch = {
                "type": "touchMove" if step else "touchStart",
                "touchPoints": [{"x": x, "y": y}],
            }
            session.send("Input.dispatchTouchEvent", touch)
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    address = f"{server.base_url}/#search?id=1&rerank=off"
    phone.goto(address)
    expect(first_name(phone)).to_be_visible()
    press(phone, "Search one region")
    swipe()
    expect(chips(phone)).to_have_text(["One region"])
    phone.go_back()
    expect(chips(phone)).to_have_count(0)
    expect(first_name(phone)).to_be_visible()
    swipe()
    expect(phone.locator(".brand")).not_to_be_in_viewport()
    assert phone.url == address


def test_a_large_photo_lasts_as_long_as_its_tab(page, server):
    """After a reload it is there only as its preview, which is half its size."""
    photo = encode(side_by_side(21, 22).resize((3200, 1200)), quality=100)
    page.goto(str(server.base_url))
    choose(page, "Choose a photo", query=photo)
    drag_box(page, 0.51, 0.01, 0.99, 0.99)
    box_in_address(page)
    page.reload()
    expect(page.locator(".card:has(.badge) .name")).to_have_text(["photos/im2.jpg"])
    press(page, "Compare")
    points = page.locator("dialog polygon").first.get_attribute("points")
    assert min(float(point.split(",")[0]) for point in points.split()) == pytest.approx(
        1630, abs=99
    )

    hand_over(page, "drop", "next.jpg", jpeg(21))  # while the comparison is open
    expect(first_name(page)).to_have_text("photos/im1.jpg")
    assert page.evaluate("indexedDB.databases()") == []
    with page.expect_popup() as opened:
        page.evaluate("void open(location.href, '', 'noopener')")
    other_tab = opened.value
    expect(heading(other_tab, "The photo of this search is not here")).to_be_visible()
    other_tab.close()


def test_a_server_that_does_not_rerank_sets_the_default_of_the_page(page, server, home):
    with hosted(home / "collection", rerank=False, watch=False) as plain:
        page.goto(f"{plain.base_url}/#search?id=1")
        expect(first_name(page)).to_be_visible()
        expect(page.get_by_text("% confidence")).to_have_count(0)
        expect(page.get_by_label("Verify the best matches")).not_to_be_checked()
        page.get_by_label("Verify the best matches").check()
        expect(page.get_by_text("% confidence").first).to_be_visible()
