"""The web page's main flows in headless Chromium, against a real server. `page/` has the rest."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.harness.processes import serving, ticnn
from indexer.backends.connecting import open_store
from indexer.records import Content
from indexer.store.removals import KEEP_DAYS
from model.catalogue import load_model
from tests.support.media import pdf, video
from tests.support.page import choose, expect_drawn, first_name, follow, hand_over, press
from tests.support.pictures import drawing, encode, jpeg, view, write
from tests.support.scenes import side_by_side

HOSTILE = '<img src=x onerror="document.title=1"><script>alert(1)<\\script>.jpg'


def test_search_compare_and_go_back(page, server):
    page.goto(str(server.base_url))
    choose(page, "Choose a photo", query=encode(drawing(21).crop((60, 40, 260, 200))))
    expect(first_name(page)).to_have_text("photos/im1.jpg")
    expect(page.locator(".card").first).to_contain_text("Verified")
    expect_drawn(page.locator(".card img").first)

    press(page, "Compare")
    outline = page.locator("dialog polygon").last.get_attribute("points")
    assert [float(n) for n in re.split("[ ,]", outline)] == pytest.approx(
        [60, 40, 260, 40, 260, 200, 60, 200], abs=3
    )
    page.keyboard.press("Escape")

    page.get_by_label("Search from photos/ukbench00004.jpg").focus()
    page.keyboard.press("Enter")
    expect(first_name(page)).to_have_text(re.compile("ukbench0000[567]"))
    page.go_back()
    expect(first_name(page)).to_have_text("photos/im1.jpg")

    page.get_by_text("More options").click()
    page.get_by_label("Lowest score").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="No match")).to_be_visible()


def test_drop_paste_and_drag_a_box(page, server):
    page.goto(str(server.base_url))
    expect(page.get_by_text("Drop or paste")).to_be_visible()
    hand_over(page, "paste", "a.jpg", b"words")
    expect(page.get_by_text("not an image in a known format")).to_be_visible()
    hand_over(page, "drop", "both.jpg", encode(side_by_side(21, 22)))
    for start, end, name in (0.01, 0.49, "im1"), (0.99, 0.51, "im2"):
        expect(first_name(page)).to_be_visible()
        expect_drawn(page.get_by_alt_text("The query"))
        box = page.locator(".selectable").bounding_box()
        page.mouse.move(box["x"] + start * box["width"], box["y"] + 2)
        page.mouse.down()
        page.mouse.move(box["x"] + end * box["width"], box["y"] + box["height"] + 30)
        page.mouse.up()
        expect(page.get_by_label("Results").locator(".card:has(.badge) .name")).to_have_text(
            [f"photos/{name}.jpg"]
        )


def test_confidence_and_its_minimum(page, server):
    query = encode(drawing(21).crop((60, 40, 260, 200)))
    best = server.query(query, rerank=True, k=24).json()["results"][0]
    page.goto(str(server.base_url))
    choose(page, "Choose a photo", query=query)
    cards = page.get_by_label("Results").locator(".card")
    expect(cards.first).to_contain_text(f"{int(100 * best['confidence'])}% confidence")
    expect(page.get_by_role("heading", name="1 likely match")).to_be_visible()
    expect(page.locator(".card.weak")).to_have_count(13)
    expect(cards.first).to_have_css("border-top-style", "solid")
    expect(cards.last).to_have_css("border-top-style", "dashed")

    page.get_by_label("Minimum confidence").select_option("0.5")
    expect(cards).to_have_count(1)
    page.get_by_label("Minimum confidence").select_option("")
    expect(cards).to_have_count(14)
    page.get_by_label("Verify the best matches").uncheck()
    expect(page.get_by_role("heading", name="14 results")).to_be_visible()
    expect(page.locator(".confidence")).to_have_count(0)


def test_detect_by_mouse_and_keyboard(page, server):
    width = 360
    page.set_viewport_size({"width": width, "height": 740})
    photo = encode(side_by_side(21, 22))
    objects = server.post("/v1/detect", files={"image": photo}).json()["objects"]
    names = [each["results"][0]["name"] for each in objects]
    page.goto(str(server.base_url))
    choose(page, "Choose a photo", query=photo)
    press(page, "Detect objects")
    expect(page.get_by_role("heading", name="2 objects")).to_be_visible()
    expect(first_name(page)).to_have_text(names[0])
    expect(page.get_by_label("Object 2", exact=True)).to_be_visible()

    # The drawing of im1.jpg is on the left. Each click is inside an outline, away from its number.
    picture = page.get_by_label("Query").locator(".frame")
    box = picture.bounding_box()
    for across, name in (0.85, "im2"), (0.15, "im1"), (0.85, "im2"):
        picture.click(position={"x": across * box["width"], "y": 0.3 * box["height"]})
        expect(first_name(page)).to_have_text(f"photos/{name}.jpg")
    for number, name in enumerate(names, start=1):
        marker = page.get_by_label(f"Object {number}", exact=True)
        marker.press("Enter")
        expect(first_name(page)).to_have_text(name)
        expect(marker).to_have_attribute("aria-pressed", "true")
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    hand_over(page, "drop", "other.jpg", jpeg(77))
    expect(page.get_by_role("heading", name="No object found")).to_be_visible()


def test_warnings_are_shown(page, server):
    for view_name in "search?id=1&", "collection?":
        page.goto(f"{server.base_url}/#{view_name}filter=color%3Dred")
        expect(page.get_by_text("No image has the metadata field 'color'")).to_be_visible()
    page.goto(f"{server.base_url}/")
    choose(page, "Choose a photo", query=jpeg(21)[:-3000])
    expect(page.locator(".warning")).to_contain_text("cut short")


def test_delete_restore_and_a_job_that_moves(page, tmp_path):
    album = write(tmp_path / "album", {"a.jpg": 1, "b.jpg": 1, "c.jpg": 1, "d.jpg": 2, "e.jpg": 3})
    with serving(tmp_path / "c", album) as server:
        server.finished("/v1/jobs/1")
        last_copy = server.get("/v1/images", params={"name": "album/c.jpg"}).json()["images"][0]
        page.goto(f"{server.base_url}/#search?id={last_copy['id']}&k=2")
        copies = page.get_by_label("Results").locator(".card .name")
        expect(copies).to_have_count(2)
        assert sorted(copies.all_inner_texts()) == ["album/a.jpg", "album/b.jpg"]

        def delete():
            page.get_by_label("Open album/d.jpg").click()
            press(page, "Delete")
            expect(page.get_by_label("Confirm")).to_contain_text("later scans of its folder leave")
            press(page, "Delete it")
            expect(page.get_by_role("heading", name="4 images")).to_be_visible()

        page.get_by_role("link", name="Collection").click()
        delete()
        press(page, "Restore")
        expect(page.get_by_role("heading", name="5 images")).to_be_visible()
        delete()
        assert server.run("/v1/jobs", path=str(album))["result"]["added"] == 0
        page.get_by_role("link", name="Deleted images").click()
        press(page, "Restore album/d.jpg")
        expect(page.get_by_role("heading", name="Nothing to restore")).to_be_visible()

        (album / "e.jpg").unlink()
        assert server.run("/v1/jobs", path=str(album), prune=True)["result"]["removed"] == 1
        write(album, {"e.jpg": 3})
        (album / "d.jpg").rename(album / "renamed.jpg")
        server.run("/v1/jobs", prune=True)
        follow(page, "Images")
        expect(page.get_by_text(re.compile("1 moved or renamed.* 1 restored"))).to_be_visible()


def test_a_note_until_the_local_features_are_made(page, tmp_path):
    album = write(tmp_path / "album", {"a.jpg": 1, "b.jpg": 2})
    ticnn("index", album, "--no-local-features", collection=tmp_path / "c")
    with serving(tmp_path / "c", roots=album) as server:
        page.goto(f"{server.base_url}/#search?id=1")
        note = page.get_by_role("status")
        expect(note).to_contain_text("2 of 2 images lack local features")
        # The server runs one task at a time, so the job waits for this one.
        evaluation = server.post("/v1/evaluations", json={"protocol": "transforms", "rerank": True})
        press(page, "Make them")
        expect(note).to_contain_text("still being made: 0 of 2 images")
        server.delete(evaluation.headers["location"])
        press(page, "Search again")
        expect(first_name(page)).to_have_text("album/b.jpg")
        expect(page.locator(".note:visible")).to_have_count(0)


def test_an_evaluation_with_absent_queries(page, tmp_path):
    write(tmp_path / "shop", {"mug/1.jpg": 1, "hat/1.jpg": 2})
    write(tmp_path / "snapshots", {"mug/a.jpg": view(1, 1), "vase/a.jpg": 3})
    with serving(tmp_path / "c", tmp_path / "shop", roots=tmp_path) as server:
        page.goto(f"{server.base_url}/#evaluation")
        page.get_by_label("Protocol").select_option("folders")
        page.get_by_label("Server folder of query photos").fill("snapshots")
        page.get_by_label("Rerank").check()
        press(page, "Start")
        expect(page.get_by_text("1 more whose object is absent")).to_be_visible()
        thresholds = page.locator("section", has_text="Choosing a threshold")
        expect(thresholds.locator("th").first).to_have_text("Minimum confidence")
        row = thresholds.locator("tr", has=page.get_by_role("cell", name="0.5", exact=True))
        expect(row.locator("td")).to_have_text(["0.5", "100.0%", "100.0%", "0.0%"])


def test_from_an_empty_collection_behind_a_key(page, tmp_path):
    folder = write(tmp_path / "album", {"sub/a.jpg": 1, "copy.jpg": 1, ".DS_Store": b"x"})
    write(tmp_path / "root/shelf", {"b.jpg": 2, "bad.jpg": b""})
    with serving(tmp_path / "c", api_key="secret", roots=tmp_path / "root") as server:
        page.goto(str(server.base_url))
        for key, prompt in ("guess", "needs one"), ("secret", "is wrong"):
            expect(page.get_by_role("dialog")).to_contain_text(prompt)
            page.locator("input[name=key]").fill(key)
            page.keyboard.press("Enter")
        page.get_by_role("link", name="Add photos").click()
        expect(page.get_by_text("Add your first photos")).to_be_visible()

        with page.expect_file_chooser() as chooser:
            press(page, "Add a folder")
        chooser.value.set_files(folder)
        expect(page.get_by_role("heading", name="2 images")).to_be_visible()
        expect(page.get_by_label("Open album/sub/a.jpg")).to_be_visible()
        hand_over(page, "drop", HOSTILE, jpeg(3))
        expect(page.locator(".card .name").first).to_have_text(HOSTILE)
        expect_drawn(page.locator(".card img").first)

        page.locator(".card button").first.click()
        press(page, "Delete")
        expect(page.get_by_label("Confirm")).to_contain_text(f"kept for {KEEP_DAYS} days")
        press(page, "Keep it")
        press(page, "Add a field")
        page.keyboard.type("note")
        page.keyboard.press("Tab")
        page.keyboard.type("<b>007</b>\n")
        expect(page.get_by_role("dialog")).to_have_count(0)
        stored = server.get("/v1/images/3", headers={"X-API-Key": "secret"}).json()
        assert (stored["name"], stored["metadata"]) == (HOSTILE, {"note": "<b>007</b>"})

        press(page, "Index a server folder")
        for path in ("/elsewhere", "shelf"):
            page.locator("input[name=path]").fill(path)
            press(page, "Start")
            if path != "shelf":
                expect(page.get_by_text("outside the server's roots")).to_be_visible()
        page.get_by_text("1 file failed").click()
        expect(page.get_by_text("The file is empty")).to_be_visible()
        expect(page.get_by_role("heading", name="4 images")).to_be_visible()

        follow(page, "Organise")
        expect(page.get_by_text("2 identical files")).to_be_visible()
        press(page, "Remove 1 other")
        press(page, "Remove them")
        expect(page.get_by_text("None of the 3 images")).to_be_visible()


def test_a_long_collection_keeps_few_cards(page, tmp_path, small_model):
    store = open_store(tmp_path / "c", lambda: load_model(small_model))
    content = Content(1, "", 4, 3, "", jpeg(0)[:2000], np.eye(1, 256, dtype=np.float32)[0])
    with store.transaction():
        for number in range(5000):
            store.edits.put(f"{number}.jpg", content, b"x", 1)
    store.close()
    with serving(tmp_path / "c") as server:
        page.goto(f"{server.base_url}/#collection")
        expect(page.get_by_label("Open 4999.jpg")).to_be_in_viewport()
        page.keyboard.press("End")
        expect(page.get_by_label("Open 0.jpg")).to_be_in_viewport()
        assert page.locator(".card").count() < 100


def test_evaluations_on_a_phone_in_the_dark(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.base_url}/#evaluation")
    page.get_by_label("Protocol").select_option("holidays")
    press(page, "Start")
    expect(page.get_by_text("no ground truth")).to_be_visible()
    page.get_by_label("Protocol").select_option("ukbench")
    press(page, "Start")
    expect(page.locator(".figure").first).to_contain_text("4.000")
    expect(page.get_by_text("Not comparable: this run has 12")).to_be_visible()
    expect(page.locator("section", has_text="All runs").locator("tbody tr")).to_have_count(2)
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 24)")
    for section in ("evaluation", "collection", "duplicates", "search?id=1"):
        page.goto(f"{server.base_url}/#{section}")
        expect(page.locator("main h1")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_report_is_one_file(page, tmp_path):
    files = {f"ukbench0000{n}.jpg": view(0, n) for n in range(3)} | {"ukbench00003.jpg": 1}
    ticnn(
        "index",
        write(tmp_path / "p", files | {f"x<!--<script></script>{HOSTILE}": view(0, 1)}),
        collection=tmp_path / "c",
    )
    ticnn("evaluate", "--report", tmp_path / "report.html", collection=tmp_path / "c")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".figure").nth(1)).to_contain_text("4.000")
    expect(page.locator(".wrong").first).to_contain_text(HOSTILE)
    expect_drawn(page.locator(".wrong img").first)


def test_words_a_choice_of_model_and_more_of_a_kind(page, data, tmp_path, small_model):
    kinds = "airplanes", "sunflower"
    photos = [sorted((data / "caltech101" / kind).iterdir())[:2] for kind in kinds]
    files = {
        f"{p.parent.name}/{n}.jpg": p.read_bytes() for each in photos for n, p in enumerate(each)
    }
    with serving(tmp_path / "c", write(tmp_path / "p", files), model=small_model) as server:
        server.finished("/v1/jobs/1")
        page.goto(str(server.base_url))
        expect(page.get_by_text("ticnn models add siglip2")).to_be_visible()
        assert server.run("/v1/models", name="siglip2")["result"]["embedded"] == {"siglip2": 4}
        page.reload()
        for words, kind in ("Sonnenblume", "sunflower"), ("飛行機 <b>", "airplanes"):
            page.get_by_label("Search by words").fill(words)
            page.keyboard.press("Enter")
            expect(first_name(page)).to_contain_text(kind)
        expect(page.get_by_label("Search by words")).to_have_value("飛行機 <b>")
        press(page, "More of this kind")
        expect(page.get_by_label("Model")).to_have_value("siglip2")
        expect(page.get_by_role("heading", name="3 results")).to_be_visible()
        expect(first_name(page)).to_contain_text("airplanes")
        with page.expect_request(lambda request: "/similar" in request.url) as asked:
            page.get_by_label("Model").select_option(label="small")
        assert "model=" not in asked.value.url


@pytest.mark.parametrize("key", ["", "secret"])
def test_a_result_opens_its_file_at_the_page_or_time(page, tmp_path, small_model, key):
    clip = video((4, 1), (5, 1.5), (6, 1), kind="webm", codec="libvpx")
    folder = write(tmp_path / "p", {"book.pdf": pdf(1, 2, 3), "clip.webm": clip, "a.txt": b"a"})
    with serving(tmp_path / "c", folder, model=small_model, api_key=key) as server:
        server.headers["X-API-Key"] = key
        server.finished("/v1/jobs/1")
        page.goto(f"{server.base_url}/#collection?name_has=PAGE%3D3")
        if key:
            page.locator("dialog input").fill(key)
            page.keyboard.press("Enter")
        expect(page.get_by_text("Skipped, as no picture, PDF or video: 1 .txt")).to_be_visible()
        press(page, "Open p/book.pdf#page=3")
        expect_drawn(page.locator("dialog img"))
        expect(page.locator("dialog .facts")).to_contain_text("file.caption Pictures")
        with page.expect_popup() as opened:
            press(page, "Open page 3")
        opened.value.wait_for_url(re.compile("#page=3$"), wait_until="commit")
        press(page, "Close")

        page.get_by_role("link", name="Search").click()
        choose(page, "Choose a photo", screenshot=view(6, 1))
        expect(first_name(page)).to_have_text("p/clip.webm#t=2.5")
        press(page, "Play from 0:02")
        expect(page.locator("dialog video")).to_have_js_property("currentTime", 2.5)
