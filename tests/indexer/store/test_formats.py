"""A collection of every released format opens whole, in either store."""

import sqlite3
from contextlib import closing

import pytest

import ticnn
from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.store.format import FORMAT
from tests.support import formats
from tests.support.paths import FIXTURES
from tests.support.pictures import jpeg, view
from ticnn.types.filters import Filter
from ticnn.types.search_options import SearchOptions


def names(hits):
    return [hit.image.name for hit in hits]


def test_every_format_has_its_fixture():
    wanted = {f"format-{version}.zip" for version in range(1, FORMAT + 1)}
    assert {path.name for path in FIXTURES.glob("format-*")} == wanted


def test_a_collection_of_format_1_opens_whole(place, tmp_path):
    formats.put_at(place, 1, tmp_path)
    with Engine(place) as old:
        assert old.check().ok
        assert [(image.id, image.name, image.metadata) for image in old.images()] == [
            (1, "photos/a.jpg", {"sku": "00123", "price": 9.5}),
            (2, "photos/sub/é.jpg", {}),
            (4, "upload.jpg", {"new": True}),
        ]
        best = old.search(old.original(4))[0]
        assert (best.image.id, best.score) == (4, pytest.approx(1, abs=1e-3))
        assert names(old.search(2, SearchOptions(filter=Filter.parse(["price<=10"])))) == [
            "photos/a.jpg"
        ]
        assert old.search(1, SearchOptions(rerank=True))[0].match.verified
        assert old.thumbnail(2).startswith(b"\xff\xd8")
        assert old.tasks.latest("job")[0].result["added"] == 2
        assert old.add(jpeg(9)).image.id == 6
        old.delete(4, exclude=True)
        assert (old.describe().format, old.restore().restored) == (FORMAT, ["upload.jpg"])


@pytest.mark.parametrize("version", [2, 3])
def test_what_formats_2_and_3_share_opens_whole(place, tmp_path, version):
    formats.put_at(place, version, tmp_path)
    with closing(open_store(place, None)) as store:
        pruned = store.removals.get(3)
    assert (pruned.name, pruned.metadata["sku"]) == ("photos/pruned.jpg", "003")
    with Engine(place) as old:
        assert old.check().ok
        assert [(image.id, image.name) for image in old.images()] == [
            (2, "photos/kept.jpg"),
            (4, "photos/sub/é.jpg"),
            (5, "loose/single.jpg"),
            (6, "upload.jpg"),
            (8, "photos/without features.jpg"),
            (9, "papers/book.pdf"),
            (10, "papers/book.pdf#page=2"),
            (12, "copy.jpg"),
        ]
        assert old.named("upload.jpg").metadata == {"sku": "006", "price": 6.5}
        assert old.count(Filter.parse(["price>=5"])) == 2
        assert old.count(Filter.parse(["file.keywords=atlas", "tags!=b"], contains="PAGE")) == 1
        (group,) = old.duplicates(seconds=0).groups
        assert ([image.id for image in group.images], group.reason) == ([12, 6], "It was chosen.")
        assert old.original(6).startswith(b"\xff\xd8")
        assert old.tasks.latest("job")[0].result["removed"] == 1
        sources = {source.name: (source.images, source.excluded) for source in old.sources()}
        assert sources == {"photos": (3, 1), "loose": (1, 0), "papers": (2, 0)}
        features = old.describe().local_features
        assert (features.wanted, features.images) == (False, 4)
        best = old.search(view(0, 3), SearchOptions(rerank=True))[0]
        assert (best.image.name, best.match.verified) == ("photos/kept.jpg", True)
        assert [(each.name, each.images) for each in old.models.all()[1:]] == [
            ("cells", 8),
            ("mine", 1),
        ]
        assert names(old.search(jpeg(0), SearchOptions(k=1, model="cells"))) == ["photos/kept.jpg"]
        assert old.search([1, 0], SearchOptions(model="mine"))[0].score == pytest.approx(0.6)

        assert [image.name for image in old.excluded()] == [
            "photos/excluded.jpg",
            "excluded upload.jpg",
            "papers/book.pdf#page=3",
        ]
        assert old.restore(Filter(name="excluded upload.jpg")).restored == ["excluded upload.jpg"]
        assert old.get(7).metadata["sku"] == "007"
        assert old.add(jpeg(9)).image.id == 13


def test_what_format_3_adds_opens_whole(place, tmp_path):
    formats.put_at(place, 3, tmp_path)
    with closing(open_store(place, None)) as store:
        assert store.patches(store.models.active()).fetch([2, 4]) == {2: formats.PATCH_CODES}
        assert list(store.table_fields.fetch([2])[2].values()) == [{"cost": "$9.50"}]
        assert store.removals.thumbnail(1).startswith(b"\xff\xd8")
    with Engine(place) as old:
        assert [image.name for image in old.images() if image.missing] == ["photos/sub/é.jpg"]
        assert old.count(Filter.parse(["cost<10"])) == 1


def test_a_shop_of_format_3_opens_whole(place, tmp_path):
    formats.put_at(place, 3, tmp_path)
    secret = (formats.unpack(3, tmp_path / "files") / "key.txt").read_text()
    with ticnn.Collection(place) as home, home.sibling("boots") as boots:
        key = home.find_key(secret)
        assert (key.role, list(key.collections)) == ("search", ["boots"])
        assert boots.check().ok
        (found,) = boots.search(view(0, 3), filter="cost<30", log=False)
        assert (found.name, found.item.title, found.item.price) == ("own/red.jpg", "Red boot", 59)
        (search,) = boots.searches().searches
        assert (search.status, search.item) == ("confirmed", "red")
        assert boots.search_photo(search.id).startswith(b"\xff\xd8")
        assert [(feed.name, feed.format) for feed in boots.feeds()] == [("products", "Shopify")]
        (match,) = boots.match("partner", "own")
        assert (match.status, match.decision) == ("held", "confirmed")
        grouped = {image.name for group in boots.groups() for image in group.images}
        assert grouped == {"own/red.jpg", "partner/theirs.jpg"}  # the blue ones were split
        assert boots.named("own/blue.jpg").metadata == {"size": 42}
        boots.restore("blue-copy.jpg")
        assert boots.named("own/blue.jpg").metadata == {}


def test_the_prices_of_format_2_gain_their_numbers(tmp_path):
    with closing(sqlite3.connect(formats.unpack(2, tmp_path) / formats.FILE_NAME)) as db, db:
        db.execute("""UPDATE images SET metadata = '{"cost": "1.40 EUR"}' WHERE id = 2""")
    with Engine(tmp_path) as old:
        assert [image.id for image in old.images(Filter.parse(["cost<2"]))] == [2]
