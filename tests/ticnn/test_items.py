"""Items through `Collection` and `Client`, and as a shopper sees them."""

import json
from dataclasses import asdict

import pytest

import ticnn
from tests.support.pictures import jpeg, view, write
from ticnn.types.errors import Forbidden, InvalidInput, NotFound

ODD_IDS = ["a/b//c/", "..", "50% off? #1 + more", "line\nbreak\n", "Größe 写真", "x" * 1024]


def test_the_verbs_of_items(photos):
    mug, hat = photos.named("photos/mug.jpg"), photos.named("photos/hat.jpg")
    variants = [{"size": "S", "price": 14, "in_stock": False}, {"size": "L", "price": 9.5}]
    made = photos.put_item("mug", [hat, mug.name], title="Große Tasse", variants=variants)
    try:
        assert (made.price, made.in_stock, made.fields) == (9.5, False, {"size": ["S", "L"]})
        assert photos.put_item("mug", title="Große Tasse", variants=variants) == made
        for item_id in ODD_IDS:
            photos.put_item(item_id, [hat.id], url="https://shop.example/hat")
            assert photos.item(item_id).id == item_id
        assert [item.id for item in photos.items()] == ["mug", *ODD_IDS]
        assert [item.id for item in photos.items(contains="TASSE groß")] == ["mug"]
        assert [item.pictures for item in photos.items(filter="size=L")] == [[hat.id, mug.id]]
        page = photos.item_page(image=hat, limit=4)
        assert (page.total, len(photos.item_page(after=page.next).items)) == (7, 3)

        (first,) = photos.search(jpeg(21), 1, rerank=False, filter="price<10")
        assert (first.id, first.item.title) == (mug.id, "Große Tasse")
        assert {each.name: each.public for each in photos.set_public("size")}["size"]
        assert not photos.set_public("size", False)[-1].public
        for wrong in [("sise",), ("price", False)]:
            with pytest.raises(InvalidInput):
                photos.set_public(*wrong)
        with pytest.raises(NotFound, match="no image"):
            photos.put_item("mug", ["nowhere.jpg"])
    finally:
        for item in list(photos.items()):
            photos.remove_item(item)
    with pytest.raises(NotFound, match="no item 'mug'"):
        photos.item("mug")
    assert len(photos) == 10


@pytest.fixture(scope="module")
def shop(tmp_path_factory, small_model):
    """A boot, a draft that shares one of its pictures, and an image outside any item."""
    with ticnn.Collection(tmp_path_factory.mktemp("shop"), model=small_model, warn=False) as shop:
        ids = [
            shop.add(data, f"secret-{n}.jpg", {"price": 1, "note": "secret"}).id
            for n, data in enumerate([view(1, 0), view(1, 1), jpeg(2), jpeg(3)])
        ]
        fields = {"cost": "secret", "brand": "Acme"}
        variants = [{"sku": "secret", "title": "secret"}]
        shop.put_item("boot", ids[:2], title="Boot", price=80, fields=fields, variants=variants)
        shop.put_item("secret", ids[1:3], price=5, published=False, fields={"brand": "Next"})
        yield shop


def test_a_shopper_finds_only_what_is_published(shop):
    public = shop.public()
    for query in view(1, 1), jpeg(2), jpeg(3):
        results = public.search(query)
        assert [(each.item.id, each.item.fields) for each in results] == [("boot", {})]
        assert "secret" not in json.dumps(asdict(results[0]))
    # Neither the draft's price nor an image's own counts for the boot.
    for condition in "price<50", "title=secret":
        results = public.search(jpeg(2), rerank=False, filter=condition)
        assert (results, results.warning) == ([], None)
    assert [public.shows(image.id) for image in shop] == [True, True, False, False]
    with pytest.raises(NotFound):
        public.item("secret")


def test_a_shopper_can_name_only_public_fields(shop):
    def refusal(**options):
        with pytest.raises(Forbidden) as raised:
            shop.public().search(jpeg(2), rerank=False, **options)
        return str(raised.value)

    fields = "cost", "brand", "note", "file.taken", "item.published", "nothing"
    messages = {refusal(filter=f"{field}!=1") for field in fields}
    messages |= {refusal(group_by=field) for field in fields}
    assert len(messages) == 1
    for option in "prefix", "contains", "model":
        assert option in refusal(**{option: "secret"})

    shop.set_public("brand")
    (result,) = shop.public().search(jpeg(2), rerank=False, filter="brand=Acme", group_by="brand")
    assert result.item.fields == {"brand": "Acme"}
    shop.set_public("brand", False)


def test_without_items_a_shopper_sees_bare_pictures(public):
    for seed in 1, 2:
        public.add(jpeg(seed), f"secret-{seed}.jpg", {"title": "secret", "price": 1})
    results = public.public().search(jpeg(1), rerank=False, group_by="title")
    assert [each.id for each in results] == [1, 2]
    assert "secret" not in json.dumps(list(map(asdict, results)))
    assert public.public().search(jpeg(1), rerank=False, filter="price=1") == []

    public.put_item("draft", [1], published=False)
    public.remove_item("draft")
    assert (public.public().search(jpeg(1)), public.public().shows(1)) == ([], False)


def test_a_shopper_sees_no_picture_before_its_job_has_made_the_items(public, tmp_path):
    seen = []

    def look(_):
        seen.extend(public.public().search(jpeg(1), rerank=False))

    (tmp_path / "a.csv").write_text("SKU,Status\nnew,draft\n")
    photos = write(tmp_path / "photos", {"new.jpg": 1})
    public.index(photos, metadata=tmp_path / "a.csv", key_column="SKU", progress=look)
    assert (seen, public.item("new").pictures) == ([], [1])
