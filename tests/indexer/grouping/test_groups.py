"""Sorting a collection, keeping that current, and deciding about groups."""

import shutil

import pytest

import ticnn
from benchmarks.groups import pairwise
from tests.support.pictures import drawing, encode, jpeg, view, write
from ticnn.collection.groups import Sorting
from ticnn.types.progress import silent

PHOTOS = {f"{thing}{n}.jpg": view(seed, n) for seed, thing in enumerate("ab") for n in range(3)}


@pytest.fixture
def photos(place, small_model, tmp_path):
    with ticnn.Collection(place, model=small_model) as collection:
        collection.index(write(tmp_path / "p", PHOTOS | {"x.jpg": 21, "y.jpg": 22}))
        yield collection


def listed(collection):
    return [
        " ".join(image.name[2:-4] for image in group.images) + f" = {group.name}" * bool(group.name)
        for group in collection.groups()
    ]


def images(collection, names):
    return [collection.named(f"p/{name}.jpg") for name in names.split()]


def pictures(collection, item_id):
    return [collection.get(key).name[2:-4] for key in collection.item(item_id).pictures]


def test_a_later_run_follows_changes_and_does_only_those(photos, tmp_path):
    shutil.move(tmp_path / "p", tmp_path / "away")
    assert listed(photos) == ["a0 a1 a2", "b0 b1 b2"]
    assert Sorting(photos).work(silent) == 0

    shutil.move(tmp_path / "away", tmp_path / "p")
    photos.index(write(tmp_path / "p", {"x1.jpg": view(21, 1), "y1.jpg": 22}))
    assert 2 <= Sorting(photos).work(silent) <= 3  # x1, and the neighbours that it names
    assert listed(photos) == ["a0 a1 a2", "b0 b1 b2", "x x1", "y y1"]

    (tmp_path / "p/x.jpg").unlink()
    photos.index(write(tmp_path / "p", {"a2.jpg": 23}))
    photos.remove(["p/b0.jpg"])
    assert listed(photos) == ["a0 a1", "b1 b2", "y y1"]
    photos.index(write(tmp_path / "p", {"x.jpg": 21}))
    assert "x x1" in listed(photos)


def test_decisions_last_and_a_named_group_is_an_item(photos, tmp_path):
    photos.groups()
    photos.split_group(images(photos, "a2"))
    photos.merge_groups(images(photos, "b1 x"))
    (a0, a2, b0, x) = images(photos, "a0 a2 b0 x")
    photos.name_group(b0, " Bee ")
    assert listed(photos) == ["a0 a1", "b0 b1 b2 x = Bee"]

    photos.index(write(tmp_path / "p", {"b3.jpg": view(1, 3)}))
    assert listed(photos) == ["a0 a1", "b0 b1 b2 x b3 = Bee"]
    assert photos.search(jpeg(21), 1)[0].item.id == "Bee"
    photos.split_group([x])
    photos.name_group(b0, "Wasp")
    assert pictures(photos, "Wasp") == ["b0", "b1", "b2", "b3"]

    photos.put_item("Ant", [x], price=5)
    photos.name_group(a0, "Ant")
    assert (sorted(pictures(photos, "Ant")), photos.item("Ant").price) == (["a0", "a1", "x"], 5)
    for refused, error, cause in [
        (lambda: photos.merge_groups([a0, b0]), ticnn.Conflict, "two items"),
        (lambda: photos.name_group(a2, "Wasp"), ticnn.Conflict, "Another group"),
        (lambda: photos.reset_groups([b0]), ticnn.Conflict, "name off"),
        (lambda: photos.split_group([a0, b0]), ticnn.InvalidInput, "one group"),
        (lambda: photos.merge_groups([a0]), ticnn.InvalidInput, "two or more"),
        (lambda: photos.merge_groups([a0, 999]), ticnn.NotFound, "999"),
    ]:
        with pytest.raises(error, match=cause):
            refused()

    photos.name_group(a0, None)
    photos.reset_groups()
    assert listed(photos) == ["a0 a1 a2", "b0 b1 b2 b3 = Wasp"]
    assert pictures(photos, "Ant") == ["x"]
    photos.split_group(images(photos, "a0 a1 a2"))
    assert listed(photos) == ["b0 b1 b2 b3 = Wasp"]


def test_many_views_and_a_pile_of_copies(public, tmp_path):
    small = drawing(1, (200, 150))
    views = {f"v{n}.jpg": encode(small.rotate(12 * n).crop((20, 10, 180, 140))) for n in range(14)}
    copies = {f"c{n}.jpg": encode(drawing(2, (200, 150)), quality=60 + 3 * n) for n in range(8)}
    public.index(write(tmp_path / "p", views | copies | {f"s{n}.jpg": 3 for n in range(20)}))
    found = [[image.name[2] for image in group.images] for group in public.groups()]
    assert found == [["c"] * 8, ["s"] * 20, ["v"] * 14]


def test_real_photos(data, tmp_path):
    """Near twins and things on one backdrop stay apart. `benchmarks.groups` has whole sets."""
    with ticnn.Collection(tmp_path) as collection:
        collection.index(sorted((data / "ukbench").iterdir())[:16])
        collection.index([p for p in (data / "holidays").iterdir() if int(p.stem[:4]) < 1006])
        for case in "backdrop", "labels":
            collection.index(sorted((data / "cases" / case / "collection").iterdir())[:4])
        precision, recall = pairwise(collection.groups(alone=True))
    assert precision == 1
    assert recall >= 0.85
