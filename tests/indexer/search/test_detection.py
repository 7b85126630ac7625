"""Naming every stored object in one picture."""

import numpy as np
import pytest
from PIL import Image

from indexer.collection import Collection
from tests.support.pictures import drawing, encode, jpeg
from ticnn.types.filters import Filter
from ticnn.types.search_options import SearchOptions

PLACES = {seed: (40 + seed % 4 * 340, 30 + seed // 4 * 300) for seed in range(12)}


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    with Collection(tmp_path_factory.mktemp("gallery")) as collection:
        for seed in range(16):
            collection.add(jpeg(seed), str(seed), {"room": seed % 2, "work": seed})
        collection.add(
            encode(drawing(0).rotate(8).crop((15, 15, 305, 225))), "0 again", {"work": 0}
        )
        yield collection


@pytest.fixture(scope="module")
def wall():
    """Twelve stored pictures, and one that is not stored."""
    image = Image.new("RGB", (1400, 1200), "#b8b0a0")
    for seed, corner in (PLACES | {99: (40, 930)}).items():
        image.paste(drawing(seed).resize((280, 210)), corner)
    return encode(image)


def test_each_object_is_named_once_with_its_outline(gallery, wall):
    found = gallery.detect(wall)
    assert sorted(one.hits[0].image.metadata["work"] for one in found) == list(PLACES)
    for one in found:
        x, y = PLACES[one.hits[0].image.metadata["work"]]
        # An outline leaves out a plain margin, which a drawing may have.
        left, top = np.min(one.outline, axis=0) - (x, y)
        right, bottom = (x + 280, y + 210) - np.max(one.outline, axis=0)
        assert all(-5 < margin < 45 for margin in (left, top, right, bottom))
    confidences = [one.hits[0].confidence for one in found]
    assert confidences == sorted(confidences, reverse=True)


def test_other_views_are_results_of_one_object_unless_grouped(gallery, wall):
    def longest(**options):
        found = gallery.detect(wall, SearchOptions(**options))
        return len(found), sorted(
            hit.image.name for hit in max((one.hits for one in found), key=len)
        )

    assert longest() == (12, ["0", "0 again"])
    for options in {"k": 1}, {"group_by": "work"}:
        objects, names = longest(**options)
        assert (objects, len(names)) == (12, 1)


def test_a_filter_chooses_the_objects(gallery, wall):
    found = gallery.detect(wall, SearchOptions(filter=Filter.parse(["room=1"])))
    assert sorted(int(one.hits[0].image.name) for one in found) == [1, 3, 5, 7, 9, 11]


def test_nothing_is_found_where_nothing_is_stored(gallery, collection):
    assert gallery.detect(jpeg(50)) == collection.detect(jpeg(0)) == []
