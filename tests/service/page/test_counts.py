"""Counting units on the page."""

import csv

from PIL import Image
from playwright.sync_api import expect

from tests.support.page import choose, downloaded, first_name, heading, press
from tests.support.pictures import encode
from tests.support.scenes import side_by_side


def test_every_unit_is_drawn_and_counted_and_both_are_exported(page, server):
    shelf = Image.new("RGB", (320, 240))
    for top, seeds in (0, (21, 21)), (120, (22, 21)):
        shelf.paste(side_by_side(*seeds).resize((320, 120)), (0, top))
    page.goto(str(server.base_url))
    choose(page, "Choose a photo", **{"=aisle.jpg": encode(shelf)})
    press(page, "Detect objects")
    expect(heading(page, "2 objects, 4 units")).to_be_visible()
    expect(page.locator("polygon.unit")).to_have_count(4)

    for name, units in ("im1", 3), ("im2", 1):
        row = page.get_by_label("Counts").get_by_role("button").filter(has_text=name)
        expect(row).to_contain_text(f"\N{MULTIPLICATION SIGN} {units}")
        row.click()
        expect(page.locator("polygon.chosen")).to_have_count(units)
        expect(first_name(page)).to_have_text(f"photos/{name}.jpg")

    table = downloaded(page, page.get_by_role("button", name="Download the counts"))
    header, *rows = csv.reader(table.read_text("utf-8-sig").splitlines())
    assert header == ["photo", "item", "units", "confidence"]
    assert sorted(row[:3] for row in rows) == [
        ["'=aisle.jpg", "photos/im1.jpg", "3"],
        ["'=aisle.jpg", "photos/im2.jpg", "1"],
    ]
    with Image.open(
        downloaded(page, page.get_by_role("button", name="Download the picture"))
    ) as drawn:
        assert (drawn.format, drawn.size) == ("JPEG", (1200, 960))  # with a line of legend
