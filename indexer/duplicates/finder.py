"""Groups of identical files and near-copies, found through the index and confirmed by pixels."""

import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from indexer.backends.index import Index
from indexer.execution.progress import Progress, Reporter
from indexer.metadata.filters import Filter
from indexer.records import Image
from indexer.store.store import Store
from model.errors import InvalidInput
from model.imaging import Decoder

NEAR_COPY = 0.97
NEIGHBOURS = 8
BATCH = 64


@dataclass(frozen=True)
class Group:
    kind: str  # "identical" if every file has the same bytes, else "near"
    score: float  # the weakest link that holds the group together
    images: list[Image]  # most pixels first


@dataclass(frozen=True)
class Duplicates:
    groups: list[Group]
    min_score: float
    checked: int
    images: int

    @property
    def complete(self) -> bool:
        return self.checked == self.images


class DuplicateFinder:
    """Remembers its links, so a later call only looks at the images that have changed."""

    def __init__(self, store: Store, index: Index, decoder: Decoder) -> None:
        self._store = store
        self._index = index
        self._decoder = decoder
        self._lock = threading.Lock()
        self._min_score = math.inf  # the lowest that was asked for, down to which links are kept
        self._sequence = 0  # the last change that has been taken into account
        self._links: dict[tuple[int, int], float] = {}  # pairs of copies, and their cosines
        self._rejected: set[tuple[int, int]] = set()  # each pair comes up from both of its sides
        self._unchecked = np.empty(0, np.int64)

    def find(self, min_score: float, report: Reporter, seconds: float = math.inf) -> Duplicates:
        """Work for about `seconds` at most, and give the groups found so far."""
        if not 0.5 <= min_score <= 1:
            raise InvalidInput(f"min_score must be from 0.5 to 1 for duplicates, not {min_score}.")
        deadline = time.monotonic() + seconds
        with self._lock:
            total = self._refresh(min_score)
            while len(self._unchecked) and time.monotonic() < deadline:
                self._link_next()
                report(Progress("comparing", max(0, total - len(self._unchecked)), total))
            if not len(self._unchecked):
                self._rejected.clear()
            checked = max(0, total - len(self._unchecked))
            return Duplicates(self._groups(min_score), min_score, checked, total)

    def _refresh(self, min_score: float) -> int:
        """Mark the images that need checking, and return the collection's count of images."""
        with self._store.snapshot():
            state = self._store.state()
            if min_score < self._min_score:
                self._min_score = min_score
                self._sequence = state.sequence
                self._links = {}
                self._rejected = set()
                self._unchecked = self._store.images.ids(Filter())
            while self._sequence < state.sequence:
                self._sequence, changed = self._index.table.changed_since(self._sequence)
                gone = set(changed.tolist())
                self._rejected = set(filter(gone.isdisjoint, self._rejected))
                broken = [pair for pair in self._links if not gone.isdisjoint(pair)]
                for pair in broken:
                    del self._links[pair]
                # Check their partners again: the link may have been their only one to a group.
                again = np.array(broken, np.int64).ravel()
                self._unchecked = np.union1d(self._unchecked, np.union1d(changed, again))
        return state.images

    def _link_next(self) -> None:
        """Compare one batch of unchecked images with their nearest neighbours."""
        table = self._index.table
        ids, queries = table.fetch(self._unchecked[:BATCH])
        found = self._index.nearest(queries, NEIGHBOURS) if len(ids) else []
        for image_id, query, candidates in zip(ids.tolist(), queries, found, strict=True):
            others, descriptors = table.fetch(candidates[candidates != image_id])
            scores = descriptors @ query
            for row in np.argsort(-scores)[:NEIGHBOURS]:
                low, high = sorted((image_id, int(others[row])))
                if scores[row] < self._min_score or (low, high) in self._rejected:
                    continue
                if (low, high) in self._links or self._is_copy(low, high):
                    self._links[low, high] = min(1.0, float(scores[row]))
                else:
                    self._rejected.add((low, high))
        self._unchecked = self._unchecked[BATCH:]

    def _is_copy(self, *pair: int) -> bool:
        from indexer.duplicates.copies import SIDE, is_copy

        first, second = (self._store.images.blob("thumbnails", image_id) for image_id in pair)
        if first is None or second is None:
            return False
        return first == second or is_copy(
            *(self._decoder.decode(data, SIDE).image for data in (first, second))
        )

    def _groups(self, min_score: float) -> list[Group]:
        """The connected components of the links, by union-find from the strongest link down."""
        links = [(1.0, pair) for pair in self._store.images.identical_pairs()]
        links += [(score, pair) for pair, score in self._links.items() if score >= min_score]
        later_parts = self._store.parts.parents().keys()  # which are no files to keep or delete
        links = [(score, pair) for score, pair in links if later_parts.isdisjoint(pair)]
        parents: dict[int, int] = {}
        weakest: dict[int, float] = {}

        def root(image_id: int) -> int:
            while parents.setdefault(image_id, image_id) != image_id:
                parent = parents[image_id]
                parents[image_id] = parents[parent]  # shortens the path for the next call
                image_id = parent
            return image_id

        for score, pair in sorted(links, reverse=True):
            first, second = sorted(map(root, pair))
            if first != second:
                parents[second] = first
                weakest[first] = score
        members: dict[int, list[Image]] = defaultdict(list)
        for image in self._store.images.many(parents).values():
            members[root(image.id)].append(image)
        return [
            _group(images, weakest[first])
            for first, images in sorted(members.items())
            if len(images) > 1
        ]


def _group(images: list[Image], score: float) -> Group:
    identical = len({image.sha256 for image in images}) == 1
    largest_first = sorted(
        images, key=lambda image: (-image.width * image.height, -image.size, image.id)
    )
    return Group("identical" if identical else "near", score, largest_first)
