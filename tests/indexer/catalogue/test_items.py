"""Items made from folders, and from a table with a key column."""

import shutil

import pytest

from indexer.catalogue.items_from_cells import draft_of
from indexer.maintenance.removal import exclude_images
from indexer.records import ItemDraft
from tests.support.jobs import small
from tests.support.pictures import write
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions

FILES = ["boot/1.jpg", "boot/2.jpg", "2024/boot/3.jpg", "hat/1.jpg", "stray.jpg"]


@pytest.fixture
def photos(tmp_path):
    return write(tmp_path / "p", {name: small(number) for number, name in enumerate(FILES)})


def index(collection, *sources, **options):
    return collection.index(sources, JobOptions(local_features=False, **options))


def sizes(collection):
    """The number of pictures of each item."""
    items = collection.store.items.select("TRUE", [])
    pictures = collection.store.items.pictures(item.number for item in items)
    return {item.id: len(pictures[item.number].own) for item in items}


def test_items_follow_their_folders(either, photos):
    (warning,) = index(either, photos, item_by="folder").warnings
    assert (sizes(either), "belong to no item" in warning.reason) == ({"boot": 3, "hat": 1}, True)
    either.store.item_edits.put(ItemDraft("hat", "Sun hat"))
    before = either.store.state()
    assert (index(either, photos).warnings, either.store.state()) == ([], before)

    exclude_images(either.store, Filter.parse(["title=Sun hat"]))
    index(either, photos)
    assert sizes(either) == {"boot": 3, "hat": 0}
    either.restore(Filter.parse(["title=Sun hat"]))
    (photos / "boot").rename(photos / "shoe")
    shutil.rmtree(photos / "2024")
    index(either, photos, prune=True)
    assert sizes(either) == {"shoe": 2, "hat": 1}
    either.remove_source("p")
    assert (sizes(either), either.check().problems) == ({}, [])


def test_a_source_without_folders_is_one_item_until_that_is_stopped(collection, photos):
    index(collection, photos / "boot", photos / "hat", item_by="folder")
    assert sizes(collection) == {"boot": 2, "hat": 1}
    index(collection, photos / "boot", item_by="none")
    assert sizes(collection) == {"hat": 1}


def test_tables_with_a_key_make_items(either, photos, tmp_path):
    def apply(name, text, **options):
        (tmp_path / name).write_text(text)
        index(either, photos, metadata=tmp_path / name, key_column="sku", **options)
        return either.store.items.get("boot")

    boot = apply("a.csv", "sku,Name,Price,Size\nboot,Boot,€80,41\nboot,,€70,42\nhat,Hat,€9,\n")
    assert (boot.title, boot.price, boot.currency) == ("Boot", 70, "EUR")
    assert boot.as_item().fields == {"sku": "boot", "Size": ["41", "42"]}
    assert sizes(either) == {"boot": 3, "hat": 1}

    boot = apply("b.csv", "sku,Brand\nboot,Acme\n")
    assert (boot.title, boot.fields["Brand"]) == ("Boot", "Acme")
    boot = apply("a.csv", "sku,Price\nboot,60\n", replace_metadata=True)
    assert (boot.title, boot.price, boot.fields) == ("boot", 60, {"sku": "boot", "Brand": "Acme"})
    assert sizes(either) == {"boot": 3}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ({"Availability": "Out_of_stock"}, {"in_stock": False}),
        ({"Status": "Draft"}, {"published": False, "fields": {}}),
        ({"Published": "1", "post_status": "pending"}, {"published": False}),
        ({"Is active?": "0.0"}, {"published": False}),
        ({"Status": "Inactive"}, {"published": False}),
        ({"Hidden": "WAHR"}, {"published": False}),
        ({"Draft": "no", "In stock": "3"}, {"published": True, "in_stock": True}),
        ({"Published": "1999"}, {"published": True, "fields": {"Published": "1999"}}),
        ({"Price": "1.234,50 kr", "Currency": "SEK"}, {"price": 1234.5, "currency": "SEK"}),
        ({"Price": "$5", "Link": "/p/1"}, {"currency": "$", "url": "/p/1"}),
        ({"Price": "on request"}, {"price": None, "fields": {"Price": "on request"}}),
    ],
)
def test_standard_columns_are_recognised(cells, expected):
    draft = vars(draft_of("key", [cells], []))
    assert {name: draft[name] for name in expected} == expected


def test_a_row_that_is_a_draft_is_never_offered():
    first = {"Status": "draft", "Price": "1"}
    assert not draft_of("key", [first, {"Status": "", "Price": "2"}], []).published
    mixed = draft_of("key", [first, {"Status": "active", "Price": "2"}], [])
    assert (mixed.published, mixed.price, mixed.variants) == (True, 2, [])
