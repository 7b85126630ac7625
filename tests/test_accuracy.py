"""A light collection's scores on fixed subsets of real photos. `benchmarks.accuracy` has them all.

tests/indexer/search/test_large_model.py does the same for SigLIP 2.
"""

import numpy as np
import pytest

import ticnn
from benchmarks.accuracy import ask, fill, snapshots_of


@pytest.fixture(scope="module")
def stocked(data, tmp_path_factory):
    """Both catalogues, ten UK-Bench groups, twelve Holidays scenes and a hundred distractors."""
    with ticnn.Collection(tmp_path_factory.mktemp("accuracy")) as collection:
        fill(collection, data, ("covers", "groceries"), (), light=True)
        collection.index(sorted((data / "ukbench").iterdir())[:40])
        collection.index(sorted((data / "mirflickr").iterdir())[:100])
        collection.index([p for p in (data / "holidays").iterdir() if int(p.stem[:4]) < 1012])
        yield collection


@pytest.mark.parametrize(
    ("name", "plain", "first", "sure"),
    [("covers", 0.64, 0.95, 0.9), ("groceries", 0.67, 0.78, 0.15)],
)
def test_real_snapshots(stocked, data, name, plain, first, sure):
    """The bounds allow for one or two snapshots."""
    snapshots = snapshots_of(data, name)
    right, confidences = ask(stocked, snapshots[::9])
    assert right.mean() >= first
    assert np.mean(confidences >= 0.9) >= sure
    assert right[confidences >= 0.9].all()
    assert ask(stocked, snapshots[::3], rerank=False)[0].mean() >= plain


@pytest.mark.parametrize(
    ("rerank", "ns_score", "scenes"), [(False, 3.95, 0.86), (True, 3.95, 0.95)]
)
def test_published_protocols(stocked, rerank, ns_score, scenes):
    assert stocked.evaluate("ukbench", rerank=rerank).ns_score >= ns_score
    assert stocked.evaluate("holidays", rerank=rerank).map >= scenes
