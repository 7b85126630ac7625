"""Adding, editing and deleting images on the page, and what a read-only key is offered."""

import json

import pytest
from playwright.sync_api import expect

from benchmarks.harness.processes import wait_for
from tests.support.hosting import hosted
from tests.support.http import KEY
from tests.support.page import (
    choose,
    drop_from_disk,
    expect_drawn,
    first_name,
    follow,
    hand_over,
    heading,
    press,
    sign_in,
    unreachable,
)
from tests.support.pictures import drawing, encode, jpeg, write


@pytest.fixture(scope="module")
def server(tmp_path_factory, small_model):
    folder = tmp_path_factory.mktemp("collection")
    with hosted(folder, model=small_model, api_key=KEY, read_key="reader") as client:
        yield client


def open_collection(page, server, prefix, key=KEY):
    """Each test has the images whose names start with its own prefix."""
    page.goto(f"{server.base_url}/#collection?prefix={prefix}")
    sign_in(page, key)
    expect(page.locator("main h1")).to_contain_text("image")


def stored(server, prefix):
    images = server.get("/v1/images", params={"prefix": prefix}).json()["images"]
    return {image["name"]: image for image in images}


def upload_status(page):
    return page.get_by_label("Uploads").get_by_role("status")


def test_stopped_uploads_are_counted_and_can_be_sent_later(page, server):
    open_collection(page, server, "stop")
    held = []
    page.route("**/v1/images", lambda route: held.append(route))
    files = {f"stop{seed}.jpg": encode(drawing(seed, (48, 48))) for seed in range(10)}
    choose(page, "Add photos", **files)
    press(page, "Stop")
    wait_for(lambda: page.evaluate("true") and len(held) == 3)
    held.pop().abort()
    for route in held:
        route.continue_()
    page.unroute("**/v1/images")
    expect(upload_status(page)).to_have_text("2 of 10 files added, 1 failed, 7 not sent.")
    press(page, "Send the rest")
    expect(upload_status(page)).to_have_text("10 of 10 files added.")
    expect(heading(page, "10 images")).to_be_visible()


def test_dropped_folders_with_their_problems_which_outlast_a_reload(page, server, tmp_path):
    album = {"a.jpg": 1, "deep/er/cut.jpg": jpeg(2)[:-3000], ".DS_Store": b"x"}
    write(tmp_path / "dropped", album)
    write(tmp_path / "letters", {"a.txt": b"words"})
    (tmp_path / "nothing").mkdir()
    open_collection(page, server, "dropped")
    drop_from_disk(page, tmp_path / "dropped", tmp_path / "letters", tmp_path / "nothing")
    expect(upload_status(page)).to_have_text("2 of 3 files added, 1 failed.")
    assert stored(server, "dropped").keys() == {"dropped/a.jpg", "dropped/deep/er/cut.jpg"}
    page.reload()
    page.get_by_text("3 warnings").click()
    warnings = page.locator("details[open] li")
    expect(warnings).to_contain_text(["cut short", "letters No pictures", "nothing No pictures"])
    page.get_by_text("1 file failed").click()
    expect(warnings.first).to_contain_text("letters/a.txt")


def test_a_taken_name_is_kept_replaced_or_skipped(page, server):
    first = server.upload(jpeg(1), "IMG_0001.JPG").json()
    open_collection(page, server, "IMG")
    for seed, choice, outcome in (
        (2, "Skip", "0 of 1 file added, 1 skipped."),
        (3, "Replace", "0 of 1 file added, 1 replaced."),
    ):
        hand_over(page, "drop", "IMG_0001.JPG", jpeg(seed))
        expect(upload_status(page)).to_contain_text("1 waiting for your choice")
        expect_drawn(page.locator(".clash img").nth(1))
        press(page, choice)
        expect(upload_status(page)).to_have_text(outcome)
    assert server.get(first["file_url"]).content == jpeg(3)
    hand_over(page, "drop", "IMG_0001.JPG", jpeg(4))
    expect_drawn(page.locator(".clash img").nth(1))
    server.upload(jpeg(2), "IMG_0001.JPG", replace=True)
    with page.expect_request("**/v1/preview"):  # it asks again, about the other picture
        press(page, "Replace")
    expect(upload_status(page)).to_contain_text("1 waiting for your choice")
    hand_over(page, "drop", "IMG_0001.JPG", jpeg(5))
    page.get_by_label("Do the same with 1 more file").check()
    press(page, "Keep both")
    expect(upload_status(page)).to_have_text("2 of 2 files added.")
    assert stored(server, "IMG").keys() == {"IMG_0001.JPG", "IMG_0001 (2).JPG", "IMG_0001 (3).JPG"}
    assert server.get(first["file_url"]).content == jpeg(2)


def test_no_edit_is_lost(page, server):
    server.upload(jpeg(6), "edit.jpg", metadata=json.dumps({"colour": "red", "size": 3}))
    open_collection(page, server, "edit")
    press(page, "Open edit.jpg")
    press(page, "Add a field")
    page.keyboard.type("colour")
    page.keyboard.press("Tab")
    page.keyboard.type("blue\n")
    expect(page.get_by_text("Two rows have the field colour")).to_be_visible()
    page.get_by_label("Field", exact=True).nth(2).fill("trim")
    page.get_by_label("Field", exact=True).nth(1).fill("width")
    for questions in 1, 0, 1, 0:
        page.keyboard.press("Escape")
        expect(page.get_by_label("Unsaved edits")).to_have_count(questions)
    page.evaluate("location.hash = 'deleted'")
    press(page, "Keep editing")
    page.go_back()
    press(page, "Keep editing")
    press(page, "Find similar")
    press(page, "Save them")
    expect(page.get_by_label("Query")).to_contain_text("edit.jpg")
    expected = {"colour": "red", "width": 3, "trim": "blue"}
    assert stored(server, "edit")["edit.jpg"]["metadata"] == expected


def test_a_double_click_deletes_once_and_hits_nothing_underneath(page, server):
    for seed in range(8):
        server.upload(encode(drawing(seed, (48, 48))), f"twice{seed}.jpg")
    open_collection(page, server, "twice")
    sent = []
    page.route("**/v1/images/*?exclude=true", lambda route: sent.append(route) or route.continue_())
    press(page, "Open twice0.jpg")
    press(page, "Delete")
    page.get_by_role("button", name="Delete it").click()
    expect(heading(page, "7 images")).to_be_visible()
    # The second click of the pair, after a server that was quicker than the finger.
    page.get_by_label("Open twice1.jpg").dispatch_event("click", {"detail": 2})
    expect(page.get_by_role("dialog")).to_have_count(0)

    press(page, "Open twice1.jpg")
    press(page, "Delete")
    page.get_by_role("button", name="Delete it").evaluate("(it) => it.click() || it.click()")
    expect(heading(page, "6 images")).to_be_visible()
    expect(page.locator("#notices")).to_contain_text("Deleted twice1.jpg.")
    assert len(sent) == 2


def test_many_images_are_edited_deleted_and_restored(page, server):
    for seed in range(5):
        server.upload(encode(drawing(seed, (48, 48))), f"many{seed}.jpg", metadata='{"kept": 1}')
    open_collection(page, server, "many")
    press(page, "Select")
    press(page, "Select many4.jpg")
    page.get_by_label("Select many2.jpg").click(modifiers=["Shift"])
    expect(page.get_by_text("3 selected")).to_be_visible()
    press(page, "Edit metadata")
    page.get_by_label("Field", exact=True).fill("shelf")
    page.get_by_label("Value", exact=True).fill("top")
    press(page, "Apply")
    expect(page.get_by_text("Edited 3 images.")).to_be_visible()
    metadata = [image["metadata"] for image in stored(server, "many").values()]
    assert metadata == 2 * [{"kept": 1}] + 3 * [{"kept": 1, "shelf": "top"}]

    press(page, "Select all 5")
    expect(page.get_by_text("5 selected")).to_be_visible()
    press(page, "Select many0.jpg")
    press(page, "Delete")
    expect(heading(page, "Delete 4 images?")).to_be_visible()
    with unreachable(page, "**/v1/remove"):
        press(page, "Delete them")
        expect(page.get_by_text("Deleted 0 of 4 images. The server cannot be")).to_be_visible()
    press(page, "Delete")
    press(page, "Delete them")
    expect(heading(page, "1 image")).to_be_visible()
    assert list(stored(server, "many")) == ["many0.jpg"]
    press(page, "Restore")
    expect(heading(page, "5 images")).to_be_visible()
    assert [image["metadata"] for image in stored(server, "many").values()] == metadata


def test_a_read_key_is_offered_no_writes_and_a_mistyped_key_is_not_kept(page, server):
    server.upload(jpeg(7), "read.jpg", metadata='{"colour": "red"}')
    open_collection(page, server, "read", key="reader")
    expect(page.get_by_role("banner")).to_contain_text("Read-only key")
    expect(page.locator("main").get_by_role("button")).to_have_text(
        ["Find", "\N{MULTIPLICATION SIGN}", "Add a filter", ""]
    )
    hand_over(page, "drop", "new.jpg", jpeg(8))
    expect(page.get_by_text("This key is read-only, so it cannot add")).to_be_visible()
    press(page, "Open read.jpg")
    buttons = page.get_by_role("dialog").get_by_role("button")
    expect(buttons).to_have_text(["Download the original", "Find similar", "Close"])
    expect(page.get_by_role("dialog")).to_contain_text("colour red")
    press(page, "Close")
    expect(page.locator("#tabs a")).to_have_text(["Images", "Items", "Jobs"])
    follow(page, "Evaluation")
    expect(heading(page, "How well does search work here?")).to_be_visible()
    expect(page.get_by_role("button", name="Start")).to_have_count(0)
    hand_over(page, "drop", "private.jpg", jpeg(7))
    expect(first_name(page)).to_be_visible()

    press(page, "Sign out")
    sign_in(page, KEY)
    expect(page.get_by_role("banner")).to_contain_text("Read-write key")
    expect(page.get_by_label("Search from read.jpg")).to_be_visible()
    expect(page.get_by_text("private.jpg")).to_have_count(0)

    press(page, "Change key")
    sign_in(page, "mistyped")
    expect(page.get_by_role("dialog")).to_contain_text("That key is wrong")
    assert page.evaluate("sessionStorage.getItem('ticnn-key')") == KEY


def test_the_api_reference_works_offline_and_its_key_can_be_changed(page, server):
    server.upload(jpeg(9), "reference.jpg")
    page.goto(f"{server.base_url}/healthz")
    page.evaluate("sessionStorage.setItem('ticnn-key', 'reader')")  # as the page keeps it
    policy = page.goto(f"{server.base_url}/docs").headers["content-security-policy"]
    assert policy.startswith("default-src 'none'; script-src 'self'; style-src 'self';")

    def try_route(name, data):
        route = page.locator(f"[id$='-{name}']")
        route.locator(".opblock-summary-control").click()
        file = {"name": "tried.jpg", "mimeType": "image/jpeg", "buffer": data}
        route.locator("input[type=file]").set_input_files(file)
        route.get_by_role("button", name="Execute").click()
        return route

    search = try_route("query", jpeg(9))
    expect(search.locator(".live-responses-table")).to_contain_text("reference.jpg")
    expect(search.locator(".curl")).to_contain_text("Authorization: Bearer reader")
    expect(search.locator(".responses-table").last).to_contain_text("The cosine of the two")

    press(page, "Authorize")
    press(page, "Remove authorization")
    page.locator("#auth-bearer-value").fill(KEY)
    press(page, "Apply credentials")
    press(page, "Close")
    expect(try_route("add_image", jpeg(10)).locator(".live-responses-table")).to_contain_text("201")
    assert stored(server, "tried")["tried.jpg"]["metadata"] == {}
    job = page.locator("[id$='-start_job']")
    job.locator(".opblock-summary-control").click()
    assert json.loads(job.locator("textarea").input_value()) == {"path": "/photos/2024"}


def test_a_selection_is_edited_with_a_list_and_deleted_by_id(page, server):
    first = server.upload(jpeg(31), "byid1.jpg").json()
    server.upload(jpeg(32), "byid2.jpg")
    server.upload(jpeg(34), "byid3.jpg")
    open_collection(page, server, "byid")
    for name in "Select", "Select all 3", "Edit metadata":
        press(page, name)
    page.get_by_label("Value").fill('["a", "b"]')
    for field, outcome in ("a=b", "No filter could name"), ("tags", "Edited 3 images"):
        page.get_by_label("Field", exact=True).fill(field)
        press(page, "Apply")
        expect(page.get_by_text(outcome)).to_be_visible()
    assert stored(server, "byid")["byid2.jpg"]["metadata"] == {"tags": ["a", "b"]}

    press(page, "Delete")
    expect(page.get_by_label("Selected")).to_contain_text("byid1.jpg")
    server.delete(f"/v1/images/{first['id']}")
    server.upload(jpeg(33), "byid1.jpg")
    server.upload(jpeg(35), "byid3.jpg", replace=True)  # which keeps the id
    press(page, "Delete them")
    expect(page.get_by_text("Deleted 1 of 3 images. The others have changed")).to_be_visible()
    assert stored(server, "byid").keys() == {"byid1.jpg", "byid3.jpg"}

    for name in "Select", "Select all 2":
        press(page, name)
    expect(page.get_by_text("2 selected")).to_be_visible()
    page.get_by_label("Name contains", exact=True).fill("3")
    page.keyboard.press("Enter")
    expect(heading(page, "1 image")).to_be_visible()
    expect(page.get_by_label("Selection")).to_be_hidden()  # so no hidden image stays selected


def test_the_chosen_one_of_two_namesakes_is_restored(page, server):
    ids = []
    for seed in 36, 37:
        ids.append(
            server.upload(jpeg(seed), "same.jpg", metadata=f'{{"seed": {seed}}}').json()["id"]
        )
        server.delete(f"/v1/images/{ids[-1]}?exclude=true")
    open_collection(page, server, "same")
    hand_over(page, "drop", "same.jpg", jpeg(37))
    press(page, "Restore instead")
    expect(upload_status(page)).to_have_text("0 of 1 file added, 1 restored.")
    assert stored(server, "same")["same.jpg"]["id"] == ids[1]

    server.delete(f"/v1/images/{ids[1]}?exclude=true")
    page.goto(f"{server.base_url}/#deleted?name_has=same")
    for image_id, seed in zip(reversed(ids), (37, 36), strict=True):
        row = page.locator(".deleted li", has_text=f"seed: {seed}")
        expect_drawn(row.locator("img"))
        row.get_by_role("button").click()
        expect(row).to_have_count(0)
        assert stored(server, "same")["same.jpg"]["id"] == image_id
        server.delete(f"/v1/images/{image_id}")


def test_an_image_that_has_changed_is_neither_overwritten_nor_deleted_unasked(page, server):
    url = server.upload(jpeg(34), "stale.jpg", metadata='{"colour": "red"}').headers["location"]
    open_collection(page, server, "stale")
    press(page, "Open stale.jpg")
    page.get_by_label("Value").fill("blue")
    server.patch(url, json={"metadata": {"colour": "green"}})
    press(page, "Save")
    expect(page.get_by_text("Its metadata is now colour: green.")).to_be_visible()
    assert server.get(url).json()["metadata"] == {"colour": "green"}
    server.upload(jpeg(35), "stale.jpg", replace=True)
    press(page, "Delete")
    press(page, "Delete it")
    expect(page.get_by_text("Its file is now another")).to_be_visible()
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert server.get(url).json()["metadata"] == {"colour": "blue"}
