"""The near-copies of a photo in the collection, which are as right an answer as the photo."""

import numpy as np

from indexer.backends.index import Index
from indexer.store.store import Store
from model.imaging import Decoder

NEIGHBOURS = 32
LOWEST_SCORE = 0.9  # it only spares work, since the pixels decide


class NearCopies:
    def __init__(self, store: Store, index: Index) -> None:
        self._store = store
        self._index = index
        self._decoder = Decoder()
        self._found: dict[int, frozenset[int]] = {}

    def of(self, image_id: int) -> frozenset[int]:
        if image_id not in self._found:
            candidates = self._neighbours(image_id)
            copies = [other for other in candidates if self._are_copies(image_id, other)]
            self._found[image_id] = frozenset(copies)
        return self._found[image_id]

    def _neighbours(self, image_id: int) -> list[int]:
        table = self._index.table
        own = table.fetch([image_id])[1]
        if not len(own):
            return []
        (found,) = self._index.nearest(own, NEIGHBOURS + 1)
        ids, descriptors = table.fetch(found[found != image_id])
        scores = descriptors @ own[0]
        best = np.argsort(-scores)[:NEIGHBOURS]
        return [int(ids[row]) for row in best if scores[row] >= LOWEST_SCORE]

    def _are_copies(self, *pair: int) -> bool:
        from indexer.duplicates.copies import SIDE, is_copy  # it imports OpenCV, which is slow

        thumbnails = [self._store.images.blob("thumbnails", image_id) for image_id in pair]
        pictures = [self._decoder.decode(data, SIDE).image for data in thumbnails if data]
        return len(pictures) == len(pair) and is_copy(*pictures)
