"""The projection that confirmed searches give, on made descriptors."""

import numpy as np

from indexer.search.score.projection import Projections
from indexer.search.score.whitening import Whitening
from model.descriptor import describe
from tests.support.pictures import jpeg

PRODUCTS = 8
DIMENSIONS = 64


def test_views_stop_attracting_other_products_photos_and_count_only_while_present(public):
    rng = np.random.default_rng(0)
    own = describe(rng.normal(size=(PRODUCTS, DIMENSIONS)), root=False)
    at_home = describe(rng.normal(size=(1, DIMENSIONS)), root=False)
    photos = describe(
        own + 1.5 * at_home, root=False
    )  # each is more like another than like its own
    confirmed = PRODUCTS // 2
    vectors = np.vstack([own, photos[:confirmed]])
    images = [public.add(jpeg(seed), f"{seed}.jpg") for seed in range(len(vectors))]
    public.import_descriptors([image.name for image in images], vectors, "made")
    store = public._engine.store
    for number, image in enumerate(images[:PRODUCTS]):
        public.put_item(str(number), [image])
    for number, image in enumerate(images[PRODUCTS:]):
        store.item_edits.add_view(str(number), image.id)

    ids = np.array([image.id for image in images])
    plain = Whitening(np.zeros(DIMENSIONS), np.eye(DIMENSIONS))
    projections = Projections(store, store.descriptors(public._engine.loaded.named("made")))

    def firsts(whitening):
        """Of the photos of the products that have no view: by the index, and by the rerank."""
        queries = photos[confirmed:]
        probes = np.array(list(map(whitening.probe, queries)))
        cosines = whitening(queries) @ whitening(vectors).T
        return [set(scores.argmax(axis=1).tolist()) for scores in (probes @ vectors.T, cosines)]

    right = set(range(confirmed, PRODUCTS))
    assert all(right.isdisjoint(found) for found in firsts(plain))
    fitted = projections.after(plain, ids)
    assert firsts(fitted) == [right, right]
    without_view, with_view, view = fitted.discounted(ids[[PRODUCTS - 1, 0, -1]], np.full(3, 0.5))
    assert view < with_view < without_view == 0.5
    assert fitted.discounted(ids, np.ones(len(ids))).min() == 1  # a copy stays one

    assert projections.after(plain, ids[:PRODUCTS]) is plain
    left_out = projections.after(plain, ids[:-1])
    store.item_edits.remove_view(str(confirmed - 1), images[-1].id)
    assert np.array_equal(projections.after(plain, ids).matrix, left_out.matrix)
    assert not np.allclose(left_out.matrix, fitted.matrix)
