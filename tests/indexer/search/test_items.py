"""Searches whose answers are items."""

import numpy as np
import pytest

from indexer.engine import Engine
from indexer.records import ItemDraft
from indexer.search import pools
from tests.support.pictures import drawing, encode, jpeg, slanted, view
from ticnn.types.search_options import SearchOptions

SNAPSHOT = encode(slanted(drawing(1)))
OTHER_THING = jpeg(40)


@pytest.fixture(scope="module")
def shop(tmp_path_factory, small_model):
    """Six items of three pictures each, and two images outside any."""
    with Engine(tmp_path_factory.mktemp("shop"), model=small_model) as shop:
        for seed in range(6):
            ids = [shop.add(view(seed, n), f"{seed}/{n}.jpg").image.id for n in range(3)]
            fields = {"brand": f"brand {seed // 2}"}
            shop.store.item_edits.put(ItemDraft(f"{seed}", price=seed, fields=fields, pictures=ids))
        for seed in 10, 11:
            shop.add(jpeg(seed), f"loose-{seed}.jpg")
        yield shop


def search(shop, query=SNAPSHOT, **options):
    return shop.search(query, SearchOptions.of(**options))


def by_answer(hits):
    return {hit.item.id if hit.item else hit.image.name: hit for hit in hits}


@pytest.mark.parametrize("rerank", [True, False])
def test_each_item_comes_once_with_the_picture_that_matched(shop, rerank):
    hits = search(shop, view(2, 1), k=20, rerank=rerank)
    assert len(hits) == len(by_answer(hits)) == 8
    pictures = search(shop, view(2, 1), k=20, rerank=rerank, by_item=False)
    assert (hits[0].item.id, hits[0].image, len(pictures)) == ("2", pictures[0].image, 20)
    assert len(search(shop, k=20, rerank=rerank, group_by="brand")) == 3 + 2
    others = shop.search(hits[0].image.id, SearchOptions(k=7, rerank=rerank, exclude_self=True))
    assert by_answer(others).keys() == by_answer(hits).keys() - {"2"}


@pytest.mark.parametrize("most_fetched", [1, 1000])
def test_a_large_item_crowds_out_no_other(shop, monkeypatch, most_fetched):
    monkeypatch.setattr(pools, "PER_GROUP", 2)
    monkeypatch.setattr(pools, "MOST_FETCHED", most_fetched)
    everything = list(by_answer(search(shop, k=20, rerank=False)))
    for k in range(1, 9):
        assert list(by_answer(search(shop, k=k, rerank=False))) == everything[:k]


@pytest.mark.parametrize("query", [SNAPSHOT, OTHER_THING], ids=["stocked", "unstocked"])
def test_filters_k_and_grouping_change_no_confidence(shop, query):
    scores = {name: hit.fused_score for name, hit in by_answer(search(shop, query)).items()}
    for options in {"k": 1}, {"filter": "price>=1"}, {"contains": "/2."}, {"group_by": "brand"}:
        hits = by_answer(search(shop, query, **options))
        assert hits
        for name, hit in hits.items():
            assert hit.fused_score == pytest.approx(scores[name], abs=1e-5), options
            assert options.get("contains", "") in hit.image.name


def test_the_pictures_of_an_item_add_up_and_are_no_rivals(shop):
    pictures = search(shop, k=3, by_item=False)
    assert {hit.item.id for hit in pictures} == {"1"}
    (item,) = search(shop, k=1)
    assert item.fused_score > max(hit.fused_score for hit in pictures) + np.log(1.2)


def test_copies_of_its_pictures_count_neither_for_an_item_nor_against_it(collection):
    ids = [collection.add(view(1, n % 2), f"{n}.jpg").image.id for n in range(4)]
    scores = []
    for pictures in ids[:2], ids:
        collection.store.item_edits.put(ItemDraft("boot", pictures=pictures))
        scores.append(by_answer(search(collection))["boot"].fused_score)
    assert scores[0] == pytest.approx(scores[1], abs=1e-5)


def test_items_that_share_a_picture_are_both_found(shop):
    shop.store.item_edits.put(ItemDraft("set", price=99, pictures=[shop.named("3/0.jpg").id]))
    try:
        assert by_answer(search(shop, view(3, 0), k=2)).keys() == {"3", "set"}
        assert list(by_answer(search(shop, view(3, 0), filter="price>50"))) == ["set"]
    finally:
        shop.store.item_edits.remove("set")


@pytest.mark.parametrize("rerank", [True, False])
def test_a_view_finds_its_item_and_is_never_shown(shop, rerank):
    photo = shop.add(OTHER_THING, "shopper.jpg").image
    shop.store.item_edits.add_view("4", photo.id)
    try:
        first, *_ = hits = search(shop, OTHER_THING, k=20, rerank=rerank, filter="price=4")
        assert (first.item.id, first.image.name[:2], len(hits)) == ("4", "4/", 1)
        if rerank:
            assert (first.confidence > 0.9, first.match.outline) == (True, None)
        assert search(shop, OTHER_THING, k=1, rerank=rerank)[0].item.id == "4"
        for options in {"by_item": False}, {"prefix": "shopper"}:
            hits = search(shop, OTHER_THING, k=30, rerank=rerank, **options)
            assert photo.id not in [hit.image.id for hit in hits]
    finally:
        shop.store.item_edits.remove_view("4", photo.id)
