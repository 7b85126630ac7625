"""The web page's main flows in headless Chromium, against a real server."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.harness.processes import ticnn, wait_for
from indexer.store.removals import KEEP_DAYS
from tests.support.hosting import hosted
from tests.support.media import pdf, video
from tests.support.page import (
    choose,
    expect_drawn,
    first_name,
    follow,
    hand_over,
    heading,
    press,
    sign_in,
)
from tests.support.pictures import drawing, encode, jpeg, view, write
from tests.support.scenes import side_by_side
from ticnn import Collection

HOSTILE = '<img src=x onerror="document.title=1"><script>alert(1)<\\script>.jpg'


def test_search_compare_and_go_back(page, server):
    query = encode(drawing(21).crop((60, 40, 260, 200)))
    best = server.query(query, rerank=True, k=24).json()["results"][0]
    page.goto(str(server.base_url))
    choose(page, "Choose a photo", query=query)
    expect(first_name(page)).to_have_text("photos/im1.jpg")
    expect(page.locator(".card").first).to_contain_text("Verified")
    expect_drawn(page.locator(".card img").first)
    cards = page.get_by_label("Results").locator(".card")
    expect(cards.first).to_contain_text(f"{int(100 * best['confidence'])}% confidence")
    expect(heading(page, "1 likely match")).to_be_visible()
    expect(page.locator(".card.weak")).to_have_count(13)
    expect(cards.first).to_have_css("border-top-style", "solid")
    expect(cards.last).to_have_css("border-top-style", "dashed")

    address = page.url
    press(page, "Compare")
    outline = page.locator("dialog polygon").last.get_attribute("points")
    assert [float(n) for n in re.split("[ ,]", outline)] == pytest.approx(
        [60, 40, 260, 40, 260, 200, 60, 200], abs=3
    )
    page.go_back()
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert page.url == address
    press(page, "Compare")
    page.keyboard.press("Escape")
    page.go_back()  # which a dialog that has been closed does not hold up
    expect(page.get_by_text("Drop or paste")).to_be_visible()
    page.go_forward()

    page.get_by_label("Search from photos/ukbench00004.jpg").focus()
    page.keyboard.press("Enter")
    expect(first_name(page)).to_have_text(re.compile("ukbench0000[567]"))
    page.go_back()
    expect(first_name(page)).to_have_text("photos/im1.jpg")

    page.get_by_label("Minimum confidence").select_option("0.5")
    expect(cards).to_have_count(1)
    page.get_by_label("Minimum confidence").select_option("")
    expect(cards).to_have_count(14)
    page.get_by_label("Verify the best matches").uncheck()
    expect(heading(page, "14 results")).to_be_visible()
    expect(page.locator(".confidence")).to_have_count(0)
    page.get_by_text("More options").click()
    page.get_by_label("Lowest score").fill("1")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="No match")).to_be_visible()


def test_what_a_result_is_called_and_shows_first(page, server):
    """The server's answer is given other confidences, and an item."""
    answer = server.get("/v1/images/1/similar", params={"k": 3}).json()
    first, second, third = answer["results"]
    item = {"id": "7", "title": "<b>Mug</b>", "url": "https://shop.example/mug", "price": 12.5}
    first["item"] = item | {"currency": "EUR", "in_stock": False, "fields": {"brand": "Acme"}}
    second["item"] = item | {"url": "javascript:alert(1)", "currency": "$", "fields": {}}
    third["metadata"] = {"size": "L", "Title": "Hat"}
    page.route("**/similar?*", lambda route: route.fulfill(json=answer))
    for image_id, (confidence, title, badges) in enumerate(
        [(0.9, "1 likely match", 1), (0.89, "1 possible match", 1), (0.49, "No match", 0)], start=1
    ):
        first["confidence"], second["confidence"], third["confidence"] = confidence, 0.2, 0.1
        page.goto(f"{server.base_url}/#search?id={image_id}")
        expect(heading(page, title)).to_be_visible()
        expect(page.locator(".badge")).to_have_count(badges)

    texts = page.locator(".card .text")
    expect(texts.nth(0)).to_have_text(re.compile("^<b>Mug</b>€12.50Out of stock.*brand: Acme"))
    expect(texts.nth(1)).to_have_text(re.compile(r"^<b>Mug</b>\$12.50photos"))
    expect(texts.nth(2)).to_have_text(re.compile("^Hatphotos.*size: L"))
    expect(page.locator(".card a")).to_have_attribute("href", item["url"])  # and there is no other


def test_drop_paste_and_drag_a_box_with_their_warnings(page, server):
    for view_name in "search?id=1&rerank=off&", "collection?":
        page.goto(f"{server.base_url}/#{view_name}filter=color%3Dred")
        expect(page.get_by_text("No image has the metadata field 'color'")).to_be_visible()
    follow(page, "Search")
    choose(page, "Choose a photo", query=jpeg(21)[:-3000])
    expect(page.locator(".warning")).to_contain_text("cut short")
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


def test_delete_restore_and_a_job_that_moves(page, tmp_path, small_model):
    album = write(tmp_path / "album", {"a.jpg": 1, "b.jpg": 1, "c.jpg": 1, "d.jpg": 2, "e.jpg": 3})
    with hosted(tmp_path / "c", album, model=small_model) as server:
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


def test_a_note_until_the_local_features_are_made(page, tmp_path, small_model):
    album = write(tmp_path / "album", {"a.jpg": 1, "b.jpg": 2})
    with Collection(tmp_path / "c", model=small_model) as collection:
        collection.index(album, local_features=False)
    with hosted(tmp_path / "c", roots=album) as server:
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
    with hosted(tmp_path / "c", tmp_path / "shop", roots=tmp_path) as server:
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


def test_from_an_empty_collection_behind_a_key(page, tmp_path, small_model):
    folder = write(tmp_path / "album", {"sub/a.jpg": 1, "copy.jpg": 1, ".DS_Store": b"x"})
    write(tmp_path / "root/shelf", {"b.jpg": 2, "bad.jpg": b""})
    settings = {"model": small_model, "api_key": "secret", "roots": tmp_path / "root"}
    with hosted(tmp_path / "c", **settings) as server:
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
        stored = server.get("/v1/images/3").json()
        assert (stored["name"], stored["metadata"]) == (HOSTILE, {"note": "<b>007</b>"})

        press(page, "Index a server folder")
        for path in ("/elsewhere", " shelf "):
            page.locator("input[name=path]").fill(path)
            press(page, "Start")
            if path == "/elsewhere":
                expect(page.get_by_text("outside the server's roots")).to_be_visible()
        page.get_by_text("1 file failed").click()
        expect(page.get_by_text("The file is empty")).to_be_visible()
        expect(page.get_by_role("heading", name="4 images")).to_be_visible()

        follow(page, "Organise")
        expect(page.get_by_text("2 identical files")).to_be_visible()
        press(page, "Remove 1 other")
        press(page, "Remove them")
        expect(page.get_by_text("None of the 3 images")).to_be_visible()


def test_evaluations_on_a_phone_in_the_dark(page, server):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{server.base_url}/#evaluation")
    folder = page.get_by_label("Server folder of query photos")
    expect(page.get_by_label("Photos to edit")).to_have_value("100")
    expect(page.get_by_label("Rerank")).to_be_checked()  # as Search is
    expect(folder).to_be_hidden()
    page.get_by_label("Protocol").select_option("holidays")
    expect(folder).to_be_visible()
    press(page, "Start")
    expect(page.get_by_text("no ground truth")).to_be_visible()
    page.get_by_label("Protocol").select_option("ukbench")
    press(page, "Start")
    expect(page.locator(".figure").first).to_contain_text("4.000")
    expect(page.get_by_text("Not comparable: this run has 12")).to_be_visible()
    expect(page.locator("section", has_text="All runs").locator("tbody tr")).to_have_count(2)
    expect(page.locator(".runs")).to_contain_text("Without distractors")
    expect(page.locator("body")).to_have_css("background-color", "rgb(17, 21, 24)")
    for section, title in (
        ("Collection", "14 images"),
        ("Organise", "uplicates"),
        ("Search", "Find"),
    ):
        follow(page, section)
        expect(page.locator("main h1")).to_contain_text(title)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_report_is_one_file(page, tmp_path):
    files = {f"ukbench0000{n}.jpg": view(0, n) for n in range(3)} | {"ukbench00003.jpg": 1}
    with Collection(tmp_path / "c") as collection:
        hostile = {f"x<!--<script></script>{HOSTILE}": view(0, 1)}
        collection.index(write(tmp_path / "p", files | hostile), local_features=False)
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
    with hosted(tmp_path / "c", write(tmp_path / "p", files), model=small_model) as server:
        page.goto(str(server.base_url))
        expect(page.get_by_text("ticnn models add siglip2")).to_be_visible()
        assert server.run("/v1/models", name="siglip2")["result"]["embedded"] == {"siglip2": 4}
        follow(page, "Search")
        weak = page.locator(".card.weak .name")
        page.get_by_label("Search by words").fill("a chest of drawers")
        page.keyboard.press("Enter")
        expect(heading(page, "No match")).to_be_visible()
        expect(weak).to_have_count(4)
        for words, kind in ("飛行機 <b>", "airplanes"), ("Sonnenblume", "sunflower"):
            page.get_by_label("Search by words").fill(words)
            page.keyboard.press("Enter")
            expect(first_name(page)).to_contain_text(kind)
            expect(page.get_by_label("Search by words")).to_have_value(words)
        expect(weak).to_contain_text(["airplanes", "airplanes"])
        expect(heading(page, "2 results")).to_be_visible()
        press(page, "More of this kind")
        expect(page.get_by_label("Model")).to_have_value("siglip2")
        expect(page.get_by_role("heading", name="3 results")).to_be_visible()
        expect(first_name(page)).to_contain_text("sunflower")
        with page.expect_request(lambda request: "/similar" in request.url) as asked:
            page.get_by_label("Model").select_option(label="small")
        assert "model=" not in asked.value.url


def test_pages_and_frames_open_in_place_and_are_counted(page, tmp_path, small_model):
    clip = video((4, 1), (5, 1.5), (6, 1), kind="webm", codec="libvpx")
    folder = write(tmp_path / "p", {"book.pdf": pdf(1, 2, 3), "clip.webm": clip, "a.txt": b"a"})

    def open_page_and_play(has_key):
        press(page, "Open p/book.pdf#page=3")
        expect_drawn(page.locator("dialog img"))
        expect(page.locator("dialog .facts")).to_contain_text("file.caption Pictures")
        page.evaluate("void (open = () => (window.opened = {}))")  # this browser shows no PDF
        press(page, "Open page 3")
        address = wait_for(lambda: page.evaluate("opened.location?.href"), 60)
        assert address.endswith("#page=3")
        assert (
            address.startswith("blob:") if has_key else server.get(address).content[:4] == b"%PDF"
        )
        press(page, "Close")

        follow(page, "Search")
        choose(page, "Choose a photo", screenshot=view(6, 1))
        expect(first_name(page)).to_have_text("p/clip.webm#t=2.5")
        press(page, "Play from 0:02")
        player = page.locator("dialog video")
        wait_for(lambda: player.evaluate("(player) => player.played.length"), 60)
        assert player.evaluate("(player) => player.played.start(0)") == pytest.approx(2.5)

    with hosted(tmp_path / "c", folder, model=small_model) as server:
        page.goto(f"{server.base_url}/#collection?name_has=book")
        expect(page.get_by_text("Skipped, as no picture, PDF or video: 1 .txt")).to_be_visible()
        for name in "Select", "Select p/book.pdf", "Delete":
            press(page, name)
        expect(heading(page, "Delete 3 images?")).to_be_visible()
        press(page, "Delete them")
        expect(page.get_by_text("Deleted 3 images.")).to_be_visible()
        follow(page, "Deleted images")
        expect(heading(page, "3 deleted images")).to_be_visible()
        expect(page.locator(".deleted li")).to_contain_text("With 2 later pages or frames")
        press(page, "Restore p/book.pdf")
        expect(page.get_by_text("Restored 3 images.")).to_be_visible()
        follow(page, "Images")
        open_page_and_play(has_key=False)
    with hosted(tmp_path / "c", api_key="secret", watch=False) as server:
        page.goto(f"{server.base_url}/#collection")
        sign_in(page, "secret")
        open_page_and_play(has_key=True)
