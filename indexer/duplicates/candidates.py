"""Seeking one image's copies among its nearest descriptors and in the index of local features."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from indexer.backends.index import Index
from indexer.duplicates.judge import Judge, is_comparable
from indexer.duplicates.ledger import Ledger
from indexer.duplicates.pixels.placement import Ways
from indexer.duplicates.verdicts import Unreadable
from indexer.records import Image
from indexer.search.votes.index import LocalIndex
from indexer.store.images import LAST_ID
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.features.local import LocalFeatures

NEIGHBOURS = 8
MISSES = 3  # after so many neighbours that are no copies, the local index is left to find the rest
MOST_TWINS = 1000  # files with the same bytes that a search for neighbours looks past
MOST_NEIGHBOURS = 256  # for an image whose nearest are all copies
VOTING_POINTS = 100  # a copy repeats most points, so the strongest few are enough
VOTED = 6
LEAST_VOTE = 0.6
VOTE_SHARE = 0.04  # of the best vote, which is usually the image's own
FEW_POINTS = 200
BY_FEATURES = Ways.FEATURES | Ways.MIRRORED_FEATURES


class CopySearch:
    """Finds the copies of one image at a time, and enters each comparison in the ledger."""

    def __init__(
        self, store: Store, index: Index, local: LocalIndex, judge: Judge, ledger: Ledger
    ) -> None:
        self._store = store
        self._index = index
        self._local = local
        self._judge = judge
        self._ledger = ledger

    def nearest(self, images: list[Image], count: int = NEIGHBOURS) -> dict[int, list[int]]:
        """By id, each image's nearest others, in order."""
        ids, queries = self._index.table.fetch(image.id for image in images)
        found = self._index.nearest(queries, count + 1, rough=True) if len(ids) else []
        return {
            image_id: self._ordered(query, candidates[candidates != image_id])[:count]
            for image_id, query, candidates in zip(ids.tolist(), queries, found, strict=True)
        }

    def seek(self, image: Image, nearest: list[int]) -> bool:
        """Compare an image with its candidates, and return whether it had local features.

        The result holds for all files with its bytes. Raises `Unreadable` and `OutOfTime`.
        """
        thumbnail = self._judge.thumbnail(image)
        if not is_comparable(image):
            return thumbnail.has_stored_features
        twins = {twin.id for twin in self._store.images.with_content(image.sha256, LAST_ID)}
        if len(twins) > 1:  # they are its nearest, and need no comparison
            nearest = self._nearest_but(twins, image, NEIGHBOURS)
        features = thumbnail.features
        voted: dict[int, Ways] = defaultdict(lambda: Ways.WHOLE)
        if thumbnail.has_stored_features:
            for way, other in self._voted(features, twins):
                voted[other] |= way
        near = dict.fromkeys(nearest, Ways.WHOLE)
        # The nearest get a closer look where the local index has little to go by.
        is_well_served = thumbnail.has_stored_features and len(features) >= FEW_POINTS
        if not thumbnail.has_stored_features:
            near |= dict.fromkeys(nearest[:MISSES], Ways.WHOLE | BY_FEATURES)
        if len(features) < FEW_POINTS:
            near |= dict.fromkeys(nearest[:1], Ways.ALL)

        unreadable: list[Unreadable] = []
        self._examine(image, voted, len(voted), unreadable)
        copies = self._examine(image, near, MISSES if is_well_served else NEIGHBOURS, unreadable)
        if copies == NEIGHBOURS:
            further = self._nearest_but(twins, image, MOST_NEIGHBOURS)
            self._examine(image, dict.fromkeys(further, Ways.WHOLE), NEIGHBOURS, unreadable)
        if unreadable:
            raise unreadable[0]
        return thumbnail.has_stored_features

    def _nearest_but(self, twins: set[int], image: Image, count: int) -> list[int]:
        found = self.nearest([image], count + min(len(twins), MOST_TWINS)).get(image.id, [])
        return [other for other in found if other not in twins][:count]

    def _ordered(self, query: Descriptors, candidates: np.ndarray) -> list[int]:
        ids, descriptors = self._index.table.fetch(candidates)
        return list(ids[np.argsort(-(descriptors @ query), kind="stable")].tolist())

    def _voted(self, features: LocalFeatures, twins: set[int]) -> Iterator[tuple[Ways, int]]:
        strongest = replace(
            features,
            frames=features.frames[:VOTING_POINTS],
            descriptors=features.descriptors[:VOTING_POINTS],
        )
        least = LEAST_VOTE
        for way, query in zip(BY_FEATURES, (strongest, strongest.mirrored()), strict=True):
            ids, votes = self._local.vote(query) if len(query) else (np.empty(0, int), np.empty(0))
            least = max(least, VOTE_SHARE * votes.max(initial=0))
            for other in ids[(votes >= least) & ~np.isin(ids, list(twins))][:VOTED].tolist():
                yield way, other

    def _examine(
        self, image: Image, ways: dict[int, Ways], most_misses: int, unreadable: list[Unreadable]
    ) -> int:
        """Compare candidates until `most_misses` of them were no copies. Counts the copies."""
        ledger = self._ledger
        others = self._store.images.many(ways)
        copies = 0

        def is_connected(other: Image) -> bool:
            return ledger.component(other.sha256) == ledger.component(image.sha256)

        for tried, other in enumerate(others[key] for key in ways if key in others):
            if tried - copies >= most_misses:
                break
            if not is_connected(other) and ledger.get(image.sha256, other.sha256) is None:
                try:
                    self._judge.examine(image, other, ways[other.id])
                except Unreadable as error:  # the other candidates still get their turn
                    unreadable.append(error)
            copies += is_connected(other)
        return copies
