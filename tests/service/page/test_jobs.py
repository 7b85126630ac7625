"""Jobs on the page: true counts, a history, and a list that stays in place meanwhile."""

import csv

import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.harness.processes import serving, ticnn, wait_for
from indexer.backends.connecting import open_store
from indexer.records import Content
from model.catalogue import load_model
from tests.support.hosting import hosted
from tests.support.page import downloaded, follow, heading, press, unreachable
from tests.support.pictures import jpeg, write

STORED = 600


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def server(tmp_path_factory, root, small_model):
    """Its collection has the images stored/0.jpg and so on, without the cost of indexing them."""
    folder = tmp_path_factory.mktemp("collection")
    store = open_store(folder, lambda: load_model(small_model))
    content = Content(1, "", 4, 3, "", jpeg(0)[:2000], np.eye(1, 256, dtype=np.float32)[0])
    with store.transaction():
        for number in range(STORED):
            store.edits.put(f"stored/{number}.jpg", content, b"x", 1)
    store.close()
    with hosted(folder, roots=root) as client:
        yield client


def start_job(server, path, **options):
    return server.post("/v1/jobs", json={"path": path, "local_features": False} | options).json()


def panel_of(page, job):
    return page.get_by_label(f"Job {job['id']}", exact=True)


def numbers_on_screen(page):
    """Of the stored images, in the order of their cards."""
    names = page.locator(".card .name").all_inner_texts()
    return [int(name.removeprefix("stored/").removesuffix(".jpg")) for name in names]


def scroll_to(page, number):
    """Halfway down the list, where that image's card is."""
    expect(page.locator(".card").first).to_be_visible()
    page.evaluate(
        """(share) => {
            const list = document.querySelector(".window");
            scrollTo(0, list.offsetTop + share * list.offsetHeight - 300);
        }""",
        1 - number / STORED,
    )
    card = page.get_by_label(f"Open stored/{number}.jpg")
    expect(card).to_be_in_viewport()
    return card


def test_a_long_list_keeps_few_cards_and_back_returns_to_the_same_place(page, server):
    page.goto(f"{server.base_url}/#collection?prefix=stored/")
    card = scroll_to(page, 300)
    place = card.bounding_box()
    card.click()
    press(page, "Find similar")
    expect(page.get_by_label("Query")).to_contain_text("stored/300.jpg")
    for come_back in page.go_back, page.reload:
        come_back()
        expect(card).to_be_in_viewport()
        assert card.bounding_box() == pytest.approx(place, abs=1)
    page.keyboard.press("End")
    expect(page.get_by_label("Open stored/0.jpg")).to_be_in_viewport()
    assert page.locator(".card").count() < 100


def test_a_job_moves_no_picture_and_the_count_stays_true(page, server, root):
    write(root / "stored", {f"new{seed}.jpg": seed for seed in range(7)} | {"bad.jpg": b""})
    page.goto(f"{server.base_url}/#collection?prefix=stored/")
    card = scroll_to(page, 420)
    place = card.bounding_box()
    start_job(server, "stored")
    expect(page.get_by_role("button", name="Show 7 new images")).to_be_visible()
    expect(page.get_by_text("1 file failed")).to_be_visible()
    expect(heading(page, f"{STORED + 7} images")).to_be_visible()
    assert card.bounding_box() == pytest.approx(place, abs=1)

    scroll_to(page, 360)  # where two of the API's pages meet
    numbers = numbers_on_screen(page)
    assert numbers == list(range(numbers[0], numbers[0] - len(numbers), -1))
    press(page, "Show 7 new images")
    expect(page.locator(".card .name").first).to_contain_text("stored/new")
    server.delete("/v1/sources/stored")
    expect(heading(page, f"{STORED} images")).to_be_visible()


def test_every_failure_can_be_paged_and_downloaded(page, server, root):
    names = ["=1+1.jpg", *(f"{number:03}.jpg" for number in range(599))]
    write(root / "=broken", dict.fromkeys(names, b""))
    page.goto(f"{server.base_url}/#collection")
    panel = panel_of(page, start_job(server, "=broken"))
    expect(panel).to_contain_text("0 images added")
    panel.get_by_text("600 files failed").click()
    for last in range(200, 601, 100):
        press(page, "Next")
        expect(panel).to_contain_text(f"{last - 99} to {last} of 600")
    expect(panel.locator(".failures li").last).to_contain_text("=broken/=1+1.jpg The file is empty")

    file = downloaded(page, panel.get_by_role("button", name="Download the list"))
    rows = list(csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines()))
    assert [row["name"] for row in rows] == [f"'=broken/{name}" for name in sorted(names)]


def test_a_running_job_among_queued_ones_and_after_cancel(page, server, root):
    # The bad files come first. Their local features keep the job busy with the others.
    write(root / "long", {f"a{number}.jpg": b"" for number in range(390)})
    write(root / "long", {f"b{number}.jpg": jpeg(1) + bytes(number) for number in range(1500)})
    (root / "empty").mkdir()
    page.goto(f"{server.base_url}/#collection?prefix=stored/")
    earlier = panel_of(page, start_job(server, "empty"))
    earlier.get_by_text("1 warning").click()
    expect(earlier).to_contain_text("No pictures were found in it.")

    running = panel_of(page, start_job(server, "long", local_features=True))
    queued = [start_job(server, "empty") for _ in range(6)]
    expect(page.get_by_text("Waiting for earlier work")).to_have_count(6)
    expect(running).to_contain_text("390 files failed")
    expect(running.get_by_role("progressbar")).to_be_visible()
    expect(earlier).to_be_visible()
    for job in queued:
        server.delete(f"/v1/jobs/{job['id']}")
    running.get_by_role("button", name="Cancel").click()
    expect(running).to_contain_text("It was cancelled on request.Until then: ")

    follow(page, "Jobs")
    expect(heading(page, f"{queued[-1]['id']} jobs")).to_be_visible()
    running.get_by_text("390 files failed").click()
    expect(running).to_contain_text("1 to 100 of 390")
    expect(earlier).to_contain_text("1 warning")
    server.delete("/v1/sources/long")


def test_jobs_outlast_a_failed_poll_start_once_and_do_not_pile_up(page, server, root):
    write(root / "later", {"a.jpg": 40})
    page.goto(f"{server.base_url}/#collection")
    expect(page.locator(".card").first).to_be_visible()
    with unreachable(page, "**/v1/jobs?*"):
        expect(page.get_by_text("The server does not answer")).to_be_visible()
        job = start_job(server, "later")
    expect(panel_of(page, job)).to_contain_text("1 image added")
    expect(page.get_by_text("The server does not answer")).to_be_hidden()

    write(root / "once", {"a.jpg": 41})
    before = server.get("/v1/jobs").json()["total"]
    press(page, "Index a server folder")
    page.get_by_label("Roots", exact=True).get_by_role("button", name=str(root)).click()
    page.keyboard.type("/once")
    page.get_by_role("button", name="Start").dblclick()
    expect(page.locator(".job", has_text="/once")).to_contain_text("1 image added")
    assert server.get("/v1/jobs").json()["total"] == before + 1
    expect(page.get_by_role("dialog")).to_have_count(0)

    expect(panel_of(page, job)).to_have_count(0)
    page.locator(".job", has_text="/once").get_by_role("button", name="Dismiss").click()
    follow(page, "Jobs")
    expect(page.locator(".job", has_text="/once")).to_be_visible()
    follow(page, "Images")
    expect(page.locator(".card").first).to_be_visible()
    expect(page.locator(".job", has_text="/once")).to_have_count(0)


def test_a_missing_file_a_lost_source_and_a_missing_model_are_shown(page, tmp_path, small_model):
    album = write(tmp_path / "album", {"a.jpg": 1, "gone.jpg": 2})
    lost = write(tmp_path / "lost", {"b.jpg": 3})
    # Offline, and with an empty cache, the job cannot add the model.
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        patch.setenv("HF_HOME", str(tmp_path / "hub"))
        with serving(tmp_path / "c", album, lost, "--no-light", model=small_model) as server:
            server.finished("/v1/jobs/1")
            (album / "gone.jpg").unlink()
            lost.rename(tmp_path / "elsewhere")
            wait_for(
                lambda: server.get("/v1/images?name=album/gone.jpg").json()["images"][0]["missing"]
            )
            wait_for(lambda: server.get("/v1/collection").json()["watch_problems"])
            printed = ticnn("info", collection=tmp_path / "c").stdout
            for words in "1 have lost their files", "not watched", "ticnn models add siglip2":
                assert words in printed

            page.goto(f"{server.base_url}/#collection")
            expect(page.locator(".card:has(.missing) .name")).to_have_text(["album/gone.jpg"])
            expect(page.get_by_text("Changes in lost are not followed")).to_be_visible()
            press(page, "Add siglip2")
            expect(heading(page, "The model siglip2")).to_be_visible()
