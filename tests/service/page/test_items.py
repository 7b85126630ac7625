"""The items view."""

from playwright.sync_api import expect

from tests.support.hosting import hosted
from tests.support.page import expect_drawn, follow, heading, press
from tests.support.pictures import jpeg

MARKUP = "<img src=x onerror=alert(1)> boot"


def test_browsing_editing_and_choosing_public_fields(page, public, tmp_path):
    ids = [public.add(jpeg(seed), f"{seed}.jpg").id for seed in range(3)]
    variants = [{"size": "41", "price": 80}, {"size": "42", "price": 70}]
    public.put_item("a/b #1", ids[:2], title=MARKUP, fields={"cost": 12}, variants=variants)
    public.put_item("hat", ids[2:], published=False)
    with hosted(tmp_path / "collection") as server:
        page.goto(f"{server.base_url}/#items")
        expect(page.locator(".card").last).to_contain_text("Unpublished")
        press(page, "Public fields")
        page.get_by_label("size").check()
        press(page, "Save")
        expect(page.get_by_text("The public fields are saved.")).to_be_visible()

        page.get_by_label("Title contains").fill("BOOT")
        page.keyboard.press("Enter")
        expect(heading(page, "1 item")).to_be_visible()
        follow(page, f"Open {MARKUP}")
        expect(heading(page, "2 variants")).to_be_visible()
        expect_drawn(page.locator(".card img").last)
        rows = page.locator(".item-fields tbody tr")
        expect(rows).to_have_text(["cost12Private", "size41, 42Public"])

        press(page, "Edit")
        page.get_by_label("Title").fill("Boot")
        press(page, "Save")
        expect(heading(page, "Boot")).to_be_visible()
        boot = public.item("a/b #1")
        assert (boot.pictures, boot.variants, boot.fields["cost"]) == (ids[:2], variants, 12)
        press(page, "Edit")
        press(page, "Remove the item")
        expect(heading(page, "1 item")).to_be_visible()
