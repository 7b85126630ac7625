"""Adding a feed on the page, and following its syncs."""

from playwright.sync_api import expect

from tests.support.feeds import table, web_server
from tests.support.hosting import hosted
from tests.support.page import press
from tests.support.pictures import jpeg


def test_a_feed_is_added_and_synced(page, tmp_path, small_model, monkeypatch):
    rows = [{"SKU": number, "Photo": "/0.jpg"} for number in range(30)]
    monkeypatch.setenv("TICNN_FEED_HOSTS", "127.0.0.1")
    with web_server() as web, hosted(tmp_path, model=small_model) as server:
        web.files["/0.jpg"] = jpeg(0)
        web.files["/stock.csv"] = table(*rows, {"SKU": "x", "Photo": "/<b>.jpg"})
        page.goto(f"{server.base_url}/#collection")
        press(page, "Add a feed")
        page.get_by_label("The feed's URL").fill(f"{web.url}/stock.csv")
        press(page, "Add")
        expect(page.get_by_role("dialog")).to_contain_text("These columns name pictures")
        page.get_by_label("Columns of pictures").fill("Photo")
        press(page, "Add")

        feed = page.get_by_label("Feeds").get_by_label("stock")
        expect(feed).to_contain_text("31 products")
        feed.get_by_text("1 problem").click()
        expect(feed).to_contain_text("<b>.jpg 127.0.0.1 answered 404")

        web.files["/stock.csv"] = table(rows[0])
        press(page, "Sync now")
        expect(feed).to_contain_text("The latest attempt changed nothing. It looks cut off")
        press(page, "Sync anyway")
        expect(feed.get_by_text("Synced", exact=True)).to_be_visible()
        expect(feed).to_contain_text("1 product ")
        page.goto("about:blank")
