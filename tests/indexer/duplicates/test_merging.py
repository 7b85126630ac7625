"""A keeper gives back the metadata of copies that are restored."""

import random

import pytest

from indexer.duplicates.merging import gained
from tests.support.pictures import drawing, encode
from ticnn.types.filters import Filter

PICTURE = encode(drawing(1, (48, 48)))


def add_copies(collection, metadata):
    return [collection.add(PICTURE, str(n), each).image for n, each in enumerate(metadata)]


def test_edits_by_a_person_outlast_a_restore(either):
    keeper, first, second = add_copies(
        either,
        [
            {"tags": ["own"], "note": ""},
            {"tags": ["a"], "note": "first", "sku": "1", "shelf": 1, "year": 2001},
            {"tags": ["b", "unwanted"], "sku": "2", "shelf": 2, "year": 2002},
        ],
    )
    either.copies.remove(keeper.id, [first.id, second.id])
    edits = {"tags": ["own", "a", "b", "mine"], "shelf": 9, "year": None}
    either.update_metadata(keeper.id, edits)
    either.restore(Filter(name=first.name))
    expected = {"tags": ["own", "mine", "b"], "note": "", "shelf": 9, "sku": "2"}
    assert either.get(keeper.id).metadata == expected
    either.restore()
    assert either.get(keeper.id).metadata == {"tags": ["own", "mine"], "note": "", "shelf": 9}


@pytest.mark.parametrize("seed", range(3))
def test_a_keeper_always_has_its_own_and_that_of_the_removed_copies(collection, seed):
    chance = random.Random(seed)

    def invented():
        values = {"tags": chance.sample("abcd", 2), "sku": "1", "shelf": 4}
        return dict(chance.sample(sorted(values.items()), chance.randint(0, 3)))

    def unordered(metadata):
        return metadata | {"tags": sorted(metadata.get("tags", ["none"]))}

    keeper, *copies = add_copies(collection, [invented() for _ in range(4)])
    removed = []
    for copy in chance.choices(copies, k=10):
        if copy in removed:
            removed.remove(copy)
            collection.restore(Filter(name=copy.name))
        else:
            removed.append(copy)
            collection.copies.remove(keeper.id, [copy.id])
        expected = keeper.metadata | gained(keeper.metadata, [each.metadata for each in removed])
        assert unordered(collection.get(keeper.id).metadata) == unordered(expected)


def test_an_item_whose_picture_is_removed_as_a_copy_gets_the_keeper(public):
    keeper, copy = (public.add(PICTURE, name) for name in "ab")
    public.put_item("mug", [copy])
    public.remove_copies(keeper, [copy])
    assert public.item("mug").pictures == [keeper.id]
