"""Evaluations on the page: what a result shows, and the list of all runs."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.hosting import hosted
from tests.support.page import (
    downloaded,
    expect_drawn,
    press,
    unreachable,
)
from tests.support.pictures import view, write


@pytest.fixture(scope="module")
def server(tmp_path_factory, small_model):
    """An untrained model, which loses some edited copies."""
    folder = tmp_path_factory.mktemp("home")
    write(folder / "p", {f"ukbench{n:05}.jpg": view(n // 4, n % 4) for n in range(8)})
    with hosted(folder / "c", folder / "p", model=small_model) as client:
        yield client


def runs(page):
    return page.locator(".runs tbody tr")


def test_the_edited_query_is_shown_on_the_page_and_in_the_report(page, server, tmp_path):
    run = server.run("/v1/evaluations", protocol="transforms", sample=1, rerank=False)
    worst = run["result"]["worst_queries"][0]
    page.goto(f"{server.base_url}/#evaluation")
    report = downloaded(page, page.get_by_role("button", name="Download the report"))
    (tmp_path / "report.html").write_bytes(report.read_bytes())
    for address in page.url, (tmp_path / "report.html").as_uri():
        page.goto(address)
        query = page.locator(".ranking .query img").first
        expect(query).to_have_attribute("src", f"data:image/jpeg;base64,{worst['thumbnail']}")
        expect_drawn(query)
        expect_drawn(page.locator(".ranking .original img").first)
        expect(page.get_by_text(f"Edit: {worst['edit']}")).to_be_visible()
        expect(page.locator(".figure p")).to_contain_text(["first result is right", "Mean average"])


def test_a_double_click_starts_one_run_which_outlasts_a_failed_poll(page, server):
    before = server.get("/v1/evaluations").json()["total"]
    # It keeps the queue busy, so that the page has a run to follow.
    earlier = server.post("/v1/evaluations", json={"protocol": "transforms", "rerank": True})
    page.goto(f"{server.base_url}/#evaluation")
    page.get_by_label("Protocol").select_option("ukbench")
    page.get_by_label("Rerank").uncheck()
    page.get_by_role("button", name="Start").dblclick()
    expect(page.get_by_text("Waiting for earlier work")).to_be_visible()
    with unreachable(page, "**/v1/evaluations/*"):
        expect(page.get_by_text("The server does not answer")).to_be_visible()
        server.delete(earlier.headers["location"])
    expect(page.locator(".figure").first).to_contain_text("NS-score")
    expect(runs(page)).to_have_count(before + 2)


def test_all_runs_are_listed_with_their_queries_and_reports(page, server):
    for _ in range(22):
        server.run("/v1/evaluations", protocol="ukbench")
    total = server.get("/v1/evaluations").json()["total"]
    page.goto(f"{server.base_url}/#evaluation")
    expect(runs(page)).to_have_count(20)
    column = page.locator(".runs th").all_inner_texts().index("Queries")
    expect(runs(page).first.locator("td").nth(column)).to_have_text("8")
    press(page, "Next")
    expect(runs(page)).to_have_count(total - 20)
    report = downloaded(page, runs(page).first.get_by_role("button", name="Report"))
    assert '"protocol":"ukbench"' in report.read_text(encoding="utf-8")
    runs(page).first.get_by_role("link").click()
    expect(page).to_have_url(re.compile("id="))
    expect(runs(page)).to_have_count(20)
    page.go_back()
    expect(page.get_by_text(f"21 to {total} of {total}")).to_be_visible()
