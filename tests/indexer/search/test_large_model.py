"""The default search with SigLIP 2, on real photos."""

import pytest

from indexer.engine import Engine
from indexer.store.patches import PatchTable
from model.embedder import Embedder
from tests.support.encoders import MeanColour
from tests.support.pictures import jpeg
from ticnn.types.errors import ModelError
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions

SCENES = ("1001", "1003")


@pytest.fixture(scope="module")
def stocked(data, tmp_path_factory):
    """Some toys, two covers, a carton with its near twins, and a view of each of some scenes."""
    toys = sorted((data / "toys/catalogue").iterdir())[::2]
    others = [
        *sorted((data / "covers/catalogue").iterdir())[:2],
        *(data / "groceries/catalogue").glob("Tropicana*"),
        *(data / f"holidays/{scene}01.jpg" for scene in SCENES),
    ]
    with Engine(tmp_path_factory.mktemp("stocked")) as collection:
        collection.index([*toys, *others], JobOptions(light=False))
        yield collection


@pytest.fixture
def runs(monkeypatch):
    """Lists each run of the large model."""
    made = []
    original = Embedder.embed_with_patches

    def counting(self, pictures, **options):
        made.append(len(pictures))
        return original(self, pictures, **options)

    monkeypatch.setattr(Embedder, "embed_with_patches", counting)
    return made


def toy(data, name):
    return min((data / "toys/snapshots" / name).iterdir()).read_bytes()


def confidences(collection, query, **options):
    hits = collection.search(query, SearchOptions(**options))
    return {hit.image.name.rpartition("/")[2]: hit.confidence for hit in hits}


def test_things_without_print_are_found_and_absent_ones_are_not(stocked, data):
    names = sorted(path.name for path in (data / "toys/snapshots").iterdir())[::6]
    firsts = [stocked.search(toy(data, name))[0] for name in names]
    assert [first.image.name for first in firsts] == [f"catalogue/{name}.jpg" for name in names]
    assert sum(first.confidence >= 0.9 for first in firsts) >= len(names) / 2
    for stranger in "ukbench/ukbench00000.jpg", "mirflickr/im1.jpg":
        assert stocked.search((data / stranger).read_bytes())[0].confidence < 0.2


def test_a_filter_raises_no_confidence(stocked, data):
    query = (data / "groceries/snapshots/Tropicana-Juice-Smooth/001.jpg").read_bytes()
    everything = confidences(stocked, query, k=50)
    for twin in (data / "groceries/catalogue").glob("Tropicana*"):
        alone = confidences(stocked, query, filter=Filter(contains=twin.name))
        assert alone == {twin.name: everything[twin.name]}


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        *((f"holidays/{scene}00.jpg", f"{scene}01.jpg") for scene in SCENES),
        ("toys/snapshots/backpack/00.jpg", "backpack.jpg"),
    ],
)
def test_a_copy_of_the_query_lowers_no_confidence(stocked, data, path, answer):
    query = (data / path).read_bytes()
    before = confidences(stocked, query)[answer]
    copy = stocked.add(query, "copy").image
    after = confidences(stocked, query)
    stocked.delete(copy.id)
    assert list(after)[:2] == ["copy", answer]
    assert after[answer] >= before - 0.02


def test_a_query_that_local_features_settle_does_not_wait_for_the_model(stocked, data, runs):
    cover = min((data / "covers/catalogue").iterdir())
    snapshot = min((data / "covers/snapshots" / cover.stem).iterdir())
    first = stocked.search(snapshot.read_bytes())[0]
    assert (first.image.name.endswith(cover.name), first.confidence > 0.9, runs) == (True, True, [])
    assert (stocked.search(cover.read_bytes(), SearchOptions(1))[0].image, runs) == (
        first.image,
        [],
    )
    stocked.search(toy(data, "backpack"))
    assert runs == [1]


def test_an_image_that_the_model_has_not_reached_is_not_ranked_down(stocked, data, monkeypatch):
    query = toy(data, "monster_toy")
    monster = stocked.named("catalogue/monster_toy.jpg")
    fetch = PatchTable.fetch
    monkeypatch.setattr(PatchTable, "fetch", lambda self, ids: fetch(self, {*ids} - {monster.id}))
    assert stocked.search(query)[0].image == monster


def test_a_model_that_cannot_run_is_left_out_with_a_warning(collection, monkeypatch):
    for seed in range(3):
        collection.add(jpeg(seed), str(seed))
    broken = MeanColour()
    collection.models.add(broken)
    calls = []

    def fail(images):
        calls.append(images)
        raise ModelError("Its files are gone.")

    monkeypatch.setattr(broken, "encode", fail)
    warnings = []
    firsts = [collection.search(jpeg(seed), warn=warnings.append)[0] for seed in (1, 2)]
    assert [first.image.name for first in firsts] == ["1", "2"]
    assert [broken.name in each and "files are gone" in each for each in warnings] == [True, True]
    assert len(calls) == 1
