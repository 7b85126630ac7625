"""The fitted score, and what its confidence means."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from indexer.collection import Collection
from indexer.search.score.confidence import NAMES, ScoreModel, shipped
from indexer.search.score.evidence import AGAINST, Evidence
from tests.support.pictures import drawing, encode, jpeg
from ticnn.types.search_options import SearchOptions

SURE = SearchOptions(min_confidence=0.9)


@given(st.lists(st.floats(0, 4), min_size=len(NAMES), max_size=len(NAMES)), st.sampled_from(NAMES))
def test_evidence_only_ever_moves_the_score_its_own_way(values, name):
    before = Evidence(*values)
    after = replace(before, **{name: getattr(before, name) + 0.3})
    change = np.diff(shipped().log_odds([before, after]))[0]
    assert (-change if name in AGAINST else change) >= -1e-9


def test_a_saved_model_scores_the_same(tmp_path):
    shipped().save(tmp_path / "copy.json")
    rows = np.random.default_rng(0).random((5, len(NAMES)))
    assert ScoreModel.load(tmp_path / "copy.json").of_rows(rows) == pytest.approx(
        shipped().of_rows(rows)
    )


@pytest.mark.parametrize("stored", [1, 12])
def test_only_a_stored_thing_passes_in_a_collection_of_any_size(tmp_path, stored):
    with Collection(tmp_path) as collection:
        for seed in range(stored):
            collection.add(jpeg(seed), str(seed))
        turned = encode(drawing(0).rotate(20, Image.Resampling.BICUBIC))
        assert [hit.image.name for hit in collection.search(turned, SURE)] == ["0"]
        assert [collection.search(jpeg(seed), SURE) for seed in range(100, 104)] == [[]] * 4


def test_a_shared_template_is_no_match(tmp_path, data):
    paths = sorted((data / "cases/documents").glob("*.png"))
    with Collection(tmp_path) as collection:
        collection.index(paths[::2])
        for number, path in enumerate(paths):
            names = [hit.image.name for hit in collection.search(path.read_bytes(), SURE)]
            assert names == ([] if number % 2 else [f"documents/{path.name}"])
