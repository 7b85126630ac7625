"""What confirmed searches teach about SigLIP 2's descriptors.

Shoppers' photos resemble each other: floors, hands, dim light. As mere further views, they would
draw every shopper's search to the few items that have one. So the directions in which views differ
from their items' own pictures are shrunk. That also helps the items without a view.
"""

from functools import lru_cache

import numpy as np

from indexer.records import Ids
from indexer.search.score.whitening import Whitening
from indexer.store.descriptors import DescriptorTable
from indexer.store.store import Store

STRENGTH = 0.3  # chosen with benchmarks/feedback.py
MOST_PAIRS = 1000  # the newest
# Even after the projection, a view is a little too like any shopper's photo. Among few images, so
# are its item's own pictures, which the projection has moved towards it.
DISCOUNT = 0.15
FEW_IMAGES = 300

Pair = tuple[int, tuple[int, ...]]  # a view, and its item's own pictures


class Projections:
    def __init__(self, store: Store, table: DescriptorTable) -> None:
        self._store = store
        self._table = table
        self._pairs_at = lru_cache(maxsize=1)(lambda _sequence: self._read_pairs())
        self._fitted = lru_cache(maxsize=4)(self._fit)

    def after(self, whitening: Whitening, ids: Ids) -> Whitening:
        """`whitening`, followed by the projection that the views among those images give."""
        with self._store.snapshot():
            pairs = self._pairs_at(self._store.state().sequence)
        mentioned = [image_id for view, own in pairs for image_id in (view, *own)]
        present = set(np.intersect1d(mentioned, ids).tolist())
        usable = tuple(
            (view, tuple(sorted(present.intersection(own))))
            for view, own in pairs
            if view in present and not present.isdisjoint(own)
        )
        own_discount = round(DISCOUNT * max(0, 1 - len(ids) / FEW_IMAGES), 2)
        return self._fitted(whitening, usable, own_discount) if usable else whitening

    def _read_pairs(self) -> list[Pair]:
        items = self._store.items
        numbers = {number for each in items.links(items.views()).values() for number in each}
        pictures = items.pictures(numbers).values()
        return sorted((view, tuple(own)) for own, views in pictures for view in views)

    def _fit(self, whitening: Whitening, pairs: tuple[Pair, ...], own_discount: float) -> Whitening:
        newest = pairs[-MOST_PAIRS:]
        found, stored = self._table.fetch({each for view, own in newest for each in (view, *own)})
        whitened = dict(zip(found.tolist(), whitening(stored), strict=True))
        differences = [
            whitened[view] - np.mean([whitened[each] for each in own], axis=0)
            for view, own in newest
            if whitened.keys() >= {view, *own}  # else one has just been deleted
        ]
        matrix = shrunk(whitening.matrix, np.reshape(differences, (-1, len(whitening.mean))))
        discounts = {each: own_discount for _, own in pairs for each in own}
        return Whitening(whitening.mean, matrix, discounts | {view: DISCOUNT for view, _ in pairs})


def shrunk(matrix: np.ndarray, differences: np.ndarray, strength: float = STRENGTH) -> np.ndarray:
    """`matrix` (D, D), followed by a partial whitening of `differences` (N, D)."""
    _, spreads, axes = np.linalg.svd(differences.astype(np.float32), full_matrices=False)
    mean_variance = max((spreads**2).sum() / len(matrix), 1e-6)
    removed = 1 - 1 / np.sqrt(1 + strength * spreads**2 / mean_variance)
    return np.asarray(matrix - (matrix @ axes.T * removed) @ axes, np.float32)
