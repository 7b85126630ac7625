"""The page on a collection in PostgreSQL."""

from playwright.sync_api import expect

from tests.support.hosting import hosted
from tests.support.page import (
    chips,
    choose,
    drop_from_disk,
    first_name,
    follow,
    heading,
    press,
)
from tests.support.pictures import view, write


def test_from_a_dropped_folder_to_an_evaluation(page, postgres, tmp_path, small_model):
    album = write(tmp_path / "album", {"mug.jpg": 21, "deep/hat.jpg": 22})
    photos = {f"ukbench{n:05}.jpg": view(0, n) for n in range(4)}
    write(tmp_path / "root/shelf", photos | {"bad.jpg": b""})
    with hosted(postgres.database(), model=small_model, roots=tmp_path / "root") as server:
        page.goto(f"{server.base_url}/#collection")
        expect(page.get_by_text("Add your first photos")).to_be_visible()
        drop_from_disk(page, album)
        expect(heading(page, "2 images")).to_be_visible()
        press(page, "Index a server folder")
        page.keyboard.type("shelf\n")
        expect(page.get_by_label("Job 1")).to_contain_text("4 images added")
        page.get_by_text("1 file failed").click()
        expect(page.get_by_text("The file is empty")).to_be_visible()
        expect(page.locator(".card")).to_have_count(6)

        press(page, "Select")
        for name in "mug", "deep/hat":
            press(page, f"Select album/{name}.jpg")
        press(page, "Edit metadata")
        page.get_by_label("Field", exact=True).fill("colour")
        page.get_by_label("Value", exact=True).fill("Grün; hell")
        press(page, "Apply")
        expect(page.get_by_text("Edited 2 images.")).to_be_visible()
        press(page, "Select album/deep/hat.jpg")
        press(page, "Delete")
        press(page, "Delete them")
        expect(heading(page, "5 images")).to_be_visible()
        press(page, "Restore")
        expect(heading(page, "6 images")).to_be_visible()

        page.get_by_role("link", name="Search").click()
        choose(page, "Choose a photo", query=view(21, 1))
        expect(first_name(page)).to_have_text("album/mug.jpg")
        press(page, "Add a filter")
        page.get_by_label("Grün; hell").check()
        press(page, "Add")
        expect(chips(page)).to_have_text(["colour is Grün; hell"])
        expect(page.locator(".card")).to_have_count(2)

        follow(page, "Quality")
        page.get_by_label("Protocol").select_option("ukbench")
        press(page, "Start")
        expect(page.locator(".runs tbody tr")).to_contain_text("Report")
        expect(page.get_by_text("4 queries · 2 distractors")).to_be_visible()
