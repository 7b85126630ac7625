"""The fitted score, and what its confidence means."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from PIL import Image

from indexer.engine import Engine
from indexer.search.score.confidence import ScoreModel, as_rows, shipped
from indexer.search.score.evidence import NAMES, Evidence
from tests.support.pictures import drawing, encode, jpeg, slanted
from ticnn.types.filters import Filter
from ticnn.types.search_options import SearchOptions

SURE = SearchOptions(min_confidence=0.9)
SLANTED = encode(slanted(drawing(0)))


# Written out, so that a field that is given the wrong sign fails here.
AGAINST = {
    *("colour_gap", "print_gap", "colour_lost", "altered", "off_centre", "in_background"),
    *("has_rival", "rival_agreement", "rival_inliers", "rival_colour"),
    *("twin_fits_better", "twin_misfit", "on_backdrop", "checked"),
}
VALUES = st.lists(st.floats(0, 2), min_size=len(NAMES), max_size=len(NAMES))


@given(VALUES, st.booleans())
def test_evidence_only_ever_moves_the_score_its_own_way(values, light):
    before = Evidence(*values)
    changed = [replace(before, **{name: getattr(before, name) + 0.3}) for name in NAMES]
    first, *others = shipped(light=light)(as_rows([before, *changed]))
    signs = [-1 if name in AGAINST else 1 for name in NAMES]
    assert ((np.array(others) - first) * signs).min() >= -1e-9


@pytest.mark.parametrize("light", [True, False])
def test_a_saved_model_scores_the_same(tmp_path, light):
    shipped(light=light).save(tmp_path / "copy.json")
    rows = np.random.default_rng(0).random((5, len(NAMES)))
    assert ScoreModel.load(tmp_path / "copy.json")(rows) == pytest.approx(
        shipped(light=light)(rows)
    )


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Forty pictures, of which the first five share their left part."""
    with Engine(tmp_path_factory.mktemp("twins")) as collection:
        for seed in range(40):
            image = drawing(seed)
            if seed < 5:
                image.paste(drawing(0).crop((0, 0, 200, 240)))
            collection.add(encode(image), str(seed), {"number": seed, "half": seed % 2})
        yield collection


@pytest.fixture(scope="module")
def everything(twins):
    return {hit.image.name: hit.confidence for hit in twins.search(SLANTED, SearchOptions(40))}


@given(st.sets(st.integers(0, 39), min_size=1), st.integers(1, 40), st.booleans())
@settings(max_examples=5, phases=[Phase.generate])
def test_options_choose_what_is_shown_and_change_no_confidence(
    twins, everything, numbers, k, is_grouped
):
    keep = Filter.parse(["number=" + "|".join(map(str, numbers))])
    hits = twins.search(
        SLANTED, SearchOptions(k, filter=keep, group_by="half" if is_grouped else None)
    )
    groups = {number % 2 for number in numbers} if is_grouped else numbers
    assert len(hits) == min(k, len(groups))
    assert {int(hit.image.name) for hit in hits} <= numbers
    assert [hit.confidence for hit in hits] == [everything[hit.image.name] for hit in hits]


def test_a_twin_is_no_surer_for_being_the_only_one_left(twins):
    assert [hit.image.name for hit in twins.search(SLANTED, SURE)] == ["0"]
    assert twins.search(SLANTED, replace(SURE, filter=Filter.parse(["number!=0"]))) == []


@pytest.mark.parametrize("stored", [1, 12])
def test_only_a_stored_thing_passes_in_a_collection_of_any_size(tmp_path, stored):
    with Engine(tmp_path) as collection:
        for seed in range(stored):
            collection.add(jpeg(seed), str(seed))
        turned = encode(drawing(0).rotate(20, Image.Resampling.BICUBIC))
        assert [hit.image.name for hit in collection.search(turned, SURE)] == ["0"]
        assert [collection.search(jpeg(seed), SURE) for seed in range(100, 104)] == [[]] * 4


def test_a_shared_template_is_no_match(tmp_path, data):
    paths = sorted((data / "cases/documents").glob("*.png"))
    with Engine(tmp_path) as collection:
        collection.index(paths[::2])
        for number, path in enumerate(paths):
            names = [hit.image.name for hit in collection.search(path.read_bytes(), SURE)]
            assert names == ([] if number % 2 else [f"documents/{path.name}"])
