"""Feeds as sources: first syncs, resyncs, and feeds that must change nothing."""

import gzip
import logging
import shutil

import pytest

import ticnn
from tests.support.feeds import PUBLIC, fake_network, shopify, table
from tests.support.jobs import counts, edited, failures
from tests.support.pictures import jpeg, view, write
from ticnn.types.errors import Conflict, InvalidInput, NotFound, SourceError
from ticnn.types.job_options import JobOptions

FEED = "http://shop.example/products.csv"
CDN = "http://cdn.example"


@pytest.fixture
def network():
    with fake_network() as network:
        network.server.files |= {f"/{number}.jpg": jpeg(number) for number in range(5)}
        yield network


@pytest.fixture
def web(network):
    network.server.files["/products.csv"] = shopify(
        boot=[f"{CDN}/0.jpg?v=1", f"{CDN}/1.jpg"], clog=[f"{CDN}/2.jpg", f"{CDN}/1.jpg"]
    )
    return network.server


@pytest.fixture
def shop(public):
    public.index([], local_features=False)
    return public


def names(collection):
    return sorted(image.name.removeprefix("products/") for image in collection.images())


def test_a_feed_is_indexed_and_follows_the_shop(place, small_model, web, embedded):
    with ticnn.Collection(place, model=small_model) as shop:
        first = shop.index(FEED)
        assert (counts(first), first.items_added, first.failed) == ((3, 0, 0, 0), 2, [])
        assert names(shop) == [f"cdn.example/{number}.jpg" for number in range(3)]
        best = shop.search(view(0, 1))[0]
        assert best.verified
        assert (best.item.title, best.item.price) == ("Boot", 10)
        assert best.item.url == "http://shop.example/products/boot"
        assert shop.original(best) == jpeg(0)
        assert sorted(web.sent) == ["/0.jpg?v=1", "/1.jpg", "/2.jpg", "/products.csv"]

        web.sent.clear()
        embedded.clear()
        assert counts(shop.index()) == (0, 0, 3, 0)
        assert web.sent == []

        web.files["/products.csv"] = shopify(boot=[f"{CDN}/0.jpg?v=2", f"{CDN}/1.jpg"]).replace(
            b"10.00", b"7.50"
        )
        later = shop.index(FEED)
        assert (counts(later), later.items_updated, later.items_removed) == ((0, 0, 2, 1), 1, 1)
        assert embedded == []
        results = shop.search(jpeg(2))
        assert [(each.item.id, each.item.price) for each in results] == [("boot", 7.5)]
        assert shop.named("products/cdn.example/0.jpg").id == best.id
        assert shop.check(originals=True).ok

        shop.remove_source("products")
        assert (shop.feeds(), shop.count()) == ([], 0)


def test_pictures_that_change_or_move_keep_their_ids(shop, web, embedded):
    shop.index(FEED)
    ids = [image.id for image in shop.images()]
    embedded.clear()
    web.files |= {"/1.jpg": edited(1), "/moved": jpeg(2)}
    web.files["/products.csv"] = web.files["/products.csv"].replace(b"/2.jpg", b"/moved")
    result = shop.index(FEED)
    assert (counts(result), result.moved, embedded) == ((0, 2, 1, 0), 1, [1])
    assert [image.id for image in shop.images()] == ids
    assert shop.search(jpeg(2), rerank=False)[0].item.id == "clog"


def test_a_product_returns_whole_and_a_removed_picture_stays_out(shop, web):
    whole = web.files["/products.csv"]
    shop.index(FEED)
    pictures = shop.item("clog").pictures
    shop.remove(["products/cdn.example/0.jpg"])
    web.files["/moved.jpg"] = jpeg(0)
    for feed in shopify(hat=[f"{CDN}/3.jpg"]), whole, whole.replace(b"/0.jpg", b"/moved.jpg"):
        web.files["/products.csv"] = feed
        shop.index()
        assert shop.check().ok
    assert (shop.item("clog").pictures, shop.item("boot").pictures) == (pictures, pictures[1:])


def test_a_sync_that_is_interrupted_shows_no_draft_and_is_finished_by_the_next(shop, web):
    def interrupt(progress):
        if progress.stage == "indexing" and progress.done:
            raise KeyboardInterrupt

    row = {"Handle": "boot", "Title": "Boot", "Image Src": "/0.jpg", "Status": "active"}
    draft = row | {"Handle": "new", "Image Src": "/1.jpg", "Status": "draft"}
    web.files["/products.csv"] = table(draft, row)
    with pytest.raises(KeyboardInterrupt):
        shop.index(FEED, progress=interrupt)
    assert {each.item.id for each in shop.public().search(jpeg(1))} <= {"boot"}
    shop._engine.index([], JobOptions(feed="products", routine=True))
    assert (shop.count(), shop.feeds()[0].products, shop.check().ok) == (2, 2, True)


def test_a_failed_picture_is_listed_and_tried_again(shop, web):
    web.files["/products.csv"] = shopify(boot=["/0.jpg", "/late.jpg", "/page", "ftp://a/b.jpg"])
    web.files["/page"] = b"<html>Sorry</html>"
    failed = failures(shop.index(FEED))
    assert "404" in failed["products/shop.example/late.jpg"]
    assert "http and https" in failed["products/ftp://a/b.jpg"]
    (feed,) = shop.feeds()
    assert {problem.name for problem in feed.problems} == set(failed)
    assert feed.problem_count == 3

    web.files |= {"/late.jpg": jpeg(1), "/page": jpeg(2)}
    routine = JobOptions(feed="products", routine=True)
    web.asked.clear()
    assert shop._engine.index([], routine).added == 2
    assert "/0.jpg" not in dict(web.asked)

    del web.files["/0.jpg"]
    assert "earlier version stays" in failures(shop.index())["products/shop.example/0.jpg"]
    assert shop.count() == 3
    assert shop.feeds()[0].problem_count == 2
    assert "products/shop.example/0.jpg" in failures(shop._engine.index([], routine))


def cut_off(request):
    request.close_connection = True
    request.answer(200, shopify(boot=["/0.jpg"]), {"Content-Length": 5000})


def test_a_broken_feed_changes_nothing_and_says_so(shop, web):
    whole = web.files["/products.csv"]
    shop.index(FEED)
    before = shop._engine.store.state()
    broken = [
        (b"", "empty"),
        (whole.splitlines(keepends=True)[0], "no products"),
        (b"<!DOCTYPE html><html>Maintenance</html>", "web page"),
        (b"Service unavailable", "no products"),
        (b'{"error": "Not signed in"}', "not those of Shopify"),
        (whole[: whole.index(b"Clog") + 2], "cut off"),
        (whole[: whole.index(b"clog") - 5], "cut off"),
        (whole[: whole.index(b"clog")] + b"<br />\n<b>Fatal error</b>: out of memory\n", "cut off"),
        (whole[:-6], "cut off"),
        (gzip.compress(whole)[:-12], "cut off"),
        (cut_off, "cut off"),
        (None, "404"),
        (lambda request: request.answer(503), "503"),
    ]
    for content, cause in broken:
        web.files["/products.csv"] = content
        with pytest.raises(SourceError, match=f"nothing has changed.*{cause}"):
            shop.index(FEED)
        assert cause in shop.feeds()[0].error
        assert shop._engine.store.state() == before
    assert "503" in failures(shop.index())["products"]
    web.files["/products.csv"] = gzip.compress(whole)
    assert shop.sync_feed("products").unchanged == 3
    assert shop.feeds()[0].error is None


def test_a_feed_that_loses_most_products_waits_for_force(shop, web):
    web.files["/products.csv"] = shopify(**{f"p{number}": ["/0.jpg"] for number in range(30)})
    shop.index(FEED)
    web.files["/products.csv"] = shopify(p0=["/0.jpg"])
    with pytest.raises(SourceError, match="from 30 to 1"):
        shop.sync_feed("products")
    assert shop.feeds()[0].looks_cut_off
    assert shop.sync_feed("products", force=True).items_removed == 29


def test_links_lead_to_the_shop(shop, network, web):
    network.hosts["cdn.shopify.com"] = PUBLIC
    shop.index("http://cdn.shopify.com/products.csv")
    assert shop.item("boot").url == "/products/boot"
    shop.index("http://cdn.shopify.com/products.csv", shop_url="https://boots.example/de/")
    shop.index()
    assert shop.item("boot").url == "https://boots.example/de/products/boot"


def test_a_dry_run_changes_nothing(shop, web, tmp_path):
    result = shop.index(FEED, dry_run=True)
    assert (result.added, result.items_added) == (3, 2)
    assert (shop.sources(), shop.feeds()) == ([], [])
    assert not (tmp_path / "collection/cache/feeds").exists()


def test_originals_outlive_the_cache_and_stay_guarded(shop, network, web, tmp_path, monkeypatch):
    monkeypatch.setenv("TICNN_FEED_CACHE_BYTES", str(len(jpeg(0)) + len(jpeg(1))))
    shop.index(FEED)
    cache = tmp_path / "collection/cache/feeds"
    assert 0 < len(list(cache.glob("*/*"))) < 4
    image = shop.named("products/cdn.example/0.jpg")
    shutil.rmtree(cache)
    assert shop.original(image) == jpeg(0)

    shutil.rmtree(cache)
    network.hosts["cdn.example"] = "10.0.0.5"
    with pytest.raises(NotFound, match="not at a public address"):
        shop.original(image)
    assert set(network.connected) == {PUBLIC}


def test_only_a_private_host_that_the_operator_gave_is_trusted(shop, network, web):
    web.files["/products.csv"] = shopify(boot=["/0.jpg", "http://127.0.0.1/1.jpg"])
    assert list(failures(shop.index("http://intranet/products.csv"))) == [
        "products/127.0.0.1/1.jpg"
    ]
    assert shop.sync_feed("products").unchanged == 1
    assert set(network.connected) == {"10.0.0.5"}

    # A public name that turns private after it has served the feed, and stays so.
    network.connected.clear()
    answers = iter([PUBLIC])
    network.hosts["shop.example"] = lambda: next(answers, "10.0.0.5")
    assert len(shop.index(FEED).failed) == 2
    with pytest.raises(SourceError, match="not at a public address"):
        shop.sync_feed("products-2")
    assert set(network.connected) == {PUBLIC}


def test_credentials_go_to_the_feed_and_nowhere_else(shop, web, caplog):
    caplog.set_level(logging.DEBUG)
    token = "0a1b2c3d4e5f60718293a4b5"
    web.files[f"/{token}/products.csv"] = shopify(boot=["/0.jpg", f"{CDN}/1.jpg", "/gone.jpg"])
    result = shop.index(f"http://me:hunter2@shop.example/{token}/products.csv?key=s3cret")
    logins = {path: headers.get("Authorization") for path, headers in web.asked}
    assert (
        logins["/0.jpg"] == logins[f"/{token}/products.csv?key=s3cret"] == "Basic bWU6aHVudGVyMg=="
    )
    assert logins["/1.jpg"] is None
    assert shop.sync_feed("products").unchanged == 2
    shown = repr([result, shop.feeds(), shop.sources(), list(shop.images()), shop.item("boot")])
    assert not [secret for secret in (token, "hunter2", "s3cret") if secret in shown + caplog.text]


def test_a_local_feed_reads_only_its_own_folder(shop, tmp_path):
    folder = write(tmp_path / "shop", {"img/a b.jpg": 0, "b.jpg": 1, "../secret.jpg": 2})
    (folder / "link.jpg").symlink_to(tmp_path / "secret.jpg")
    secret = str(tmp_path / "secret.jpg")
    outside = ["../secret.jpg", secret, f"file://{secret}", "link.jpg", "img/../../secret.jpg"]
    rows = [{"SKU": "007", "Name": "Mug", "Photo": "img\\a b.jpg; b.jpg", "Price": "9,50"}]
    rows += [{"SKU": "bad", "Photo": reference} for reference in outside]
    (folder / "stock.csv").write_bytes(table(*rows, delimiter=";"))
    with pytest.raises(SourceError, match="--image-column 'Photo'"):
        shop.index(folder / "stock.csv")
    result = shop.index(folder / "stock.csv", image_columns=["Photo"], currency="eur")
    assert (result.added, len(result.failed)) == (2, 5)
    mug = shop.item("007")
    assert (mug.title, mug.price, mug.currency, len(mug.pictures)) == ("Mug", 9.5, "EUR", 2)
    assert shop.original(shop.named("stock/img/a b.jpg")) == jpeg(0)

    # It stays a source of its own inside a folder's, and remembers its options.
    (folder / "link.jpg").unlink()
    shop.index(folder)
    assert counts(shop.index()) == (0, 0, 4, 0)
    assert [source.name for source in shop.sources()] == ["stock", "shop"]
    with pytest.raises(Conflict, match="no feed"):
        shop.index(folder / "stock.csv", source_name="shop")
    with pytest.raises(Conflict, match="is a feed"):
        shop.index(folder, source_name="stock")
    with pytest.raises(InvalidInput, match="about a feed"):
        shop.index(folder, currency="EUR")


def test_a_job_on_a_cluster_says_that_its_feeds_run_here(shop, web):
    result = shop.index(FEED, ray="local")
    assert result.added == 3
    assert [each.reason for each in result.warnings] == [
        "A feed is indexed on this machine, not through Ray."
    ]


def test_items_without_a_feed_follow_later_scans(shop, tmp_path):
    photos = write(tmp_path / "photos", {"A1_front.jpg": 0})
    prices = tmp_path / "prices.csv"
    prices.write_text("SKU,Title,Price\nA1,Mug,4\nB2,Cup,5\n")
    assert shop.index(photos, metadata=prices, key_column="SKU").items_added == 1
    write(photos, {"A1_back.jpg": 1, "B2.jpg": 2})
    shop.index(photos / "A1_back.jpg")
    assert len(shop.item("A1").pictures) == 2
    prices.write_text("SKU,Title,Price\nA1,Mug,3.5\nB2,Cup,5\n")
    assert shop.index().items_added == 1
    assert shop.item("A1").price == 3.5
    assert shop.named("photos/A1_front.jpg").metadata["Price"] == "4"

    shop.index(write(tmp_path / "toys", {"bear/1.jpg": 3}), item_by="folder")
    write(tmp_path / "toys", {"fox/1.jpg": 4})
    assert shop.index(tmp_path / "toys/fox/1.jpg").items_added == 1
    assert len(shop.item("fox").pictures) == 1
