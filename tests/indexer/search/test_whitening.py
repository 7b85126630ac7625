"""Whitening on a collection's own descriptors, and comparing patches."""

from types import SimpleNamespace

import numpy as np
import pytest

from indexer.search.score.whitening import Whitening, WhiteningCache
from model.descriptor import describe
from model.features import patches
from model.features.siglip_statistics import shipped


def photos(count, seed=0):
    """Descriptors that are spread as those of ordinary photos."""
    factors = shipped().factors
    amounts = np.random.default_rng(seed).normal(size=(count, len(factors)))
    return describe(shipped().mean + amounts @ factors, root=False)


@pytest.mark.parametrize(("sample", "images"), [(0, 0), (1, 1), (10, 10), (2000, 1_000_000)])
def test_strangers_stay_apart_and_views_together_at_any_size(sample, images):
    stored = photos(2000)
    whiten = Whitening.fit(stored[:sample], images)
    views = describe(stored[:10] + 0.4 * (photos(10, seed=1) - shipped().mean), root=False)
    cosines = whiten(views) @ whiten(stored[:10]).T
    assert np.diag(cosines).min() > 0.8
    assert np.abs(cosines - np.diag(np.diag(cosines))).max() < 0.45


def test_what_a_whole_collection_shares_stops_counting():
    shoes = describe(photos(1000) + 2 * (photos(1, seed=1) - shipped().mean), root=False)

    def usual_cosine(images):
        whitened = Whitening.fit(shoes[:images], images * 20)(shoes[:50])
        return np.median(whitened @ whitened.T)

    assert usual_cosine(0) > 0.6
    assert abs(usual_cosine(1000)) < 0.1


def test_it_is_fitted_a_few_times_as_a_collection_grows_and_on_a_bounded_sample():
    fetched = []

    def fetch(ids):
        fetched.append(len(ids))
        return ids, photos(min(len(ids), 5))

    cache = WhiteningCache(SimpleNamespace(fetch=fetch))
    for count in (*range(1000, 1200), 1_000_000):
        cache.of(np.arange(1, count + 1))
    assert 2 <= len(fetched) - 1 <= 3
    assert fetched[-1] == 4096


def test_patches_tell_a_shared_object_from_a_shared_scene():
    rng = np.random.default_rng(0)
    tokens, strangers = rng.normal(0, 3, (2, 196, 768)).astype(np.float32)
    codes = patches.encode(tokens)
    assert len(codes) <= 10_000

    def compared(others):
        return patches.compare(patches.decode(codes), patches.decode(patches.encode(others)))

    scene = compared(rng.permutation(tokens))
    thing = compared(np.vstack([strangers[:160], tokens[:36]]))
    assert (scene.best, thing.best) == pytest.approx((1, 1), abs=1e-4)
    assert scene.shared > 2 * thing.shared > 2 * compared(strangers).shared
    assert compared(strangers).best < 0.5
