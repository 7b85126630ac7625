"""Items in the store: syncs, links to images, and filters."""

import numpy as np
import pytest

from indexer.maintenance.removal import exclude_images
from indexer.records import ItemDraft
from indexer.store.items import Wanted
from tests.support.pictures import jpeg, write
from ticnn.types.errors import Conflict, NotFound
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions

QUICK = JobOptions(local_features=False)


def feed(store, name="feed"):
    return store.sources.save(name, name.encode(), whole=True).id


def pictures(store, item_id):
    number = store.items.get(item_id).number
    return store.items.pictures([number])[number]


def counts(changes):
    return changes.added, changes.updated, changes.unchanged, changes.removed


def test_a_sync_changes_only_what_differs(either):
    store = either.store
    source = feed(store)
    variants = [{"price": 80.0, "in_stock": False}, {"price": 70.0, "in_stock": True}]
    boot = ItemDraft("boot", "Boot", variants=variants, pictures=["a"])
    drafts = [boot, ItemDraft("sock", price=3), ItemDraft("lace", url="javascript:alert(1)")]
    assert counts(store.item_edits.sync(source, drafts, dry_run=True)) == (3, 0, 0, 0)
    assert not store.items.any()
    assert counts(store.item_edits.sync(source, drafts)) == (3, 0, 0, 0)
    assert (store.items.get("boot").price, store.items.get("boot").in_stock) == (70, True)
    assert store.items.get("lace").url is None

    before = store.state()
    assert counts(store.item_edits.sync(source, drafts)) == (0, 0, 3, 0)
    assert store.state() == before

    faulty = [ItemDraft("sock", price=float("nan")), ItemDraft(" "), ItemDraft("\ud800")]
    changes = store.item_edits.sync(source, [ItemDraft("boot", "New"), boot, *faulty])
    assert (counts(changes), len(changes.problems)) == ((0, 1, 0, 1), 4)
    assert (store.items.get("boot").title, store.items.get("sock").price) == ("New", 3)
    assert store.items.find("lace") is None
    with pytest.raises(Conflict, match="feed"):
        store.item_edits.put(ItemDraft("boot"))
    assert store.faults() == []


def test_two_feeds_with_the_same_ids_stay_apart(either):
    store = either.store
    first, second = feed(store, "first"), feed(store, "second")
    store.item_edits.sync(first, [ItemDraft("1", "Boot")])
    changes = store.item_edits.sync(second, [ItemDraft("1", "Hat"), ItemDraft("2", "Cap")])
    assert "'1' is 'second/1'" in changes.problems[0].reason
    store.item_edits.sync(second, [ItemDraft("1", "Hat")])
    assert [store.items.get(each).title for each in ("1", "second/1")] == ["Boot", "Hat"]

    store.item_edits.forget_source(first)
    store.item_edits.sync(second, [ItemDraft("1", "Hat")])
    assert (store.items.get("1").title, store.items.count(Wanted())) == ("Hat", 1)


def test_links_wait_for_their_pictures_and_outlast_changes(either, tmp_path, other_model):
    store = either.store
    source = feed(store)
    store.item_edits.sync(source, [ItemDraft("boot", pictures=["shop/b.jpg", "shop/a.jpg"])])
    shop = write(tmp_path / "shop", {"a.jpg": 1, "b.jpg": 2})
    either.index([shop], QUICK)
    assert pictures(store, "boot").own == [2, 1]

    exclude_images(either.store, Filter(name="shop/b.jpg"))
    assert pictures(store, "boot").own == [1]
    either.restore()
    write(shop, {"a.jpg": 3})
    (shop / "b.jpg").rename(shop / "c.jpg")
    either.index([shop], QUICK)
    either.reindex(other_model)
    assert pictures(store, "boot").own == [2, either.named("shop/a.jpg").id]
    assert store.faults() == []


def test_the_keeper_of_a_removed_duplicate_serves_its_item_too(either, tmp_path):
    store = either.store
    source = feed(store)
    either.index([write(tmp_path / "p", {"a.jpg": 1, "b.jpg": 1})], QUICK)
    keeper, duplicate = either.images()
    store.item_edits.sync(source, [ItemDraft("boot", pictures=[duplicate.name])])
    store.item_edits.stand_in(keeper.id, duplicate.id)
    either.delete(duplicate.id, exclude=True)
    for names, expected in ([duplicate.name, "c"], [keeper.id]), (["c"], []):
        store.item_edits.sync(source, [ItemDraft("boot", pictures=names)])
        assert pictures(store, "boot").own == expected


def test_a_view_goes_with_its_last_item(either):
    store = either.store
    source = feed(store)
    store.item_edits.sync(source, [ItemDraft("a"), ItemDraft("b")])
    shared, removed = (either.add(jpeg(seed)).image for seed in (1, 2))
    for item_id, image in ("a", shared), ("a", shared), ("b", shared), ("a", removed):
        store.item_edits.add_view(item_id, image.id)
    either.delete(removed.id, exclude=True)
    store.item_edits.sync(source, [ItemDraft("a", "Renamed"), ItemDraft("b")])
    assert pictures(store, "a") == ([], [shared.id])

    store.item_edits.sync(source, [ItemDraft("b")])
    assert (store.items.views().tolist(), either.excluded()) == ([shared.id], [])
    store.item_edits.remove_view("b", shared.id)
    assert either.count() == 0
    with pytest.raises(NotFound):
        store.item_edits.add_view("a", shared.id)


def test_filters_in_sql_agree_with_those_at_hand(either):
    rng = np.random.default_rng(0)
    store = either.store
    store.keypoints.set_wanted(False)
    colours = ["red", "blue", "x" * 300]

    def fields():
        return {"colour": colours[rng.integers(3)]} if rng.random() < 0.7 else {}

    images = [either.add(jpeg(0), f"{number}", fields()).image for number in range(14)]
    drafts = [
        ItemDraft(
            f"item {number}",
            published=rng.random() < 0.7,
            fields=fields(),
            variants=[
                {"price": float(rng.integers(9)), "in_stock": bool(rng.integers(2))} | fields()
                for _ in range(rng.integers(3))
            ],
            pictures=rng.integers(1, 12, 2).tolist(),
        )
        for number in range(10)
    ]
    store.item_edits.sync(feed(store), drafts)
    conditions = ["colour=red", f"colour!=blue|{colours[2]}", "price<3", "price>=5", "price=4"]
    conditions += ["in_stock=true", "in_stock!=false", "item.published=false", "item.id=item 3"]
    sizes = set()
    for _ in range(80):
        chosen = Filter.parse(rng.choice(conditions, rng.integers(4)).tolist()).conditions
        keep = Filter(chosen, public=rng.random() < 0.4)
        expected = [image.id for image in store.items.kept(keep, images)]
        assert store.images.ids(keep).tolist() == expected, keep
        items = store.items.of_source(feed(store))
        matching = {item.id for item in items if keep.matches("", item.filterable)}
        assert {item.id for item in store.items.page(Wanted(keep), 0, 0, 99)} == matching, keep
        sizes.add(len(expected))
    assert len(sizes) > 8
    summary = next(field for field in either.fields() if field.name == "colour")
    for common in summary.common:
        assert common.images == either.count(Filter.parse([f"colour={common.value}"]))
    assert "Did you mean 'in_stock'" in either.filter_warnings(Filter.parse(["instock=true"]))[0]


def test_a_cached_filter_notices_what_another_process_changes(either, place):
    image = either.add(jpeg(1)).image
    cheap = SearchOptions(filter=Filter.parse(["price<50"]))
    with type(either)(place) as other:
        for price, found in (80, 0), (40, 1), (60, 0):
            other.store.item_edits.put(ItemDraft("boot", price=price, pictures=[image.id]))
            assert len(either.search(image.id, cheap)) == found
