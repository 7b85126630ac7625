"""Choosing which images to verify for one query, and verifying them."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from indexer.execution.threads import chunks, in_parallel
from indexer.search.local.index import LocalIndex
from indexer.search.pictures import Described
from indexer.search.query import QueryPicture
from indexer.search.types import Hit, Scope
from indexer.search.verification import Verification, verify
from indexer.store.keypoints import Keypoints

# An image is a candidate with this share of the best vote, within these bounds. The lower one is
# about one good match, and the upper one is more than chance gives.
VOTE_SHARE = 0.15
VOTE_BOUNDS = (0.6, 2.5)

FEWEST_MATCHES = 30  # that are followed up, however small k is: near twins all match
MOST_IN_A_GROUP = 12  # with group_by, a group's further members are not checked
ROUND = 4  # further candidates, as long as the last ones hold a match

Queue = tuple[Iterator[Hit], int]  # candidates, and how many to take next


@dataclass(frozen=True)
class Depth:
    """How many candidates of each kind a pass checks at least."""

    voted: int
    nearest: int
    mirrored_voted: int
    mirrored_nearest: int


FIRST_PASS = Depth(voted=6, nearest=5, mirrored_voted=0, mirrored_nearest=1)
THOROUGH_PASS = Depth(voted=12, nearest=6, mirrored_voted=3, mirrored_nearest=2)


class Candidates:
    """Grows from the descriptors' nearest images. `hits` and `verifications` are by image id."""

    def __init__(
        self, table: Keypoints, index: LocalIndex, picture: QueryPicture, scope: Scope
    ) -> None:
        self._table = table
        self._index = index
        self._picture = picture
        self._scope = scope
        self.hits: dict[int, Hit] = {}
        self.verifications: dict[int, Verification] = {}

    def add(self, hits: Iterable[Hit]) -> None:
        for hit in hits:
            self.hits.setdefault(hit.image.id, hit)

    def check(self, nearest: list[Hit], depth: Depth, *, thorough: bool) -> None:
        """Verify the best of `nearest` and of the local index, and more as long as they match."""
        query = self._picture.described(thorough=thorough)
        plain = _Pass(query, self._picture.verifications.setdefault((thorough, False), {}))
        self._follow(plain, [(self._voted(query), depth.voted), (iter(nearest), depth.nearest)])

        # A symmetric object matches its mirror image too, so only weak matches are tried mirrored.
        mirrored = _Pass(
            query.mirrored, self._picture.verifications.setdefault((thorough, True), {})
        )
        queues: list[Queue] = [
            (filter(self._is_weak, nearest[: depth.mirrored_nearest]), len(nearest))
        ]
        if depth.mirrored_voted:
            queues.append(
                (filter(self._is_weak, self._voted(query.mirrored)), depth.mirrored_voted)
            )
        self._follow(mirrored, queues)

    def _voted(self, query: Described) -> Iterator[Hit]:
        ids, votes = self._index.vote(query.features, self._scope.among)
        least = np.clip(VOTE_SHARE * votes.max(initial=0), *VOTE_BOUNDS)
        for page in chunks(ids[votes >= least].tolist(), 16):
            yield from self._scope.hits(page)

    def _is_weak(self, hit: Hit) -> bool:
        found = self.verifications.get(hit.image.id)
        return found is None or found.appearance.agreement < 0.8

    def _follow(self, search: "_Pass", queues: list[Queue]) -> None:
        """Take from each queue in rounds. A queue ends when its last few candidates all fail."""
        matched = Counter[object]()
        seen: set[int] = set()
        wanted = max(self._scope.k, FEWEST_MATCHES)

        def has_room(hit: Hit) -> bool:
            return matched[self._scope.group(hit)] < MOST_IN_A_GROUP

        while queues and len(matched) < wanted:
            rounds = [list(islice(filter(has_room, queue), count)) for queue, count in queues]
            fresh = {h.image.id: h for hits in rounds for h in hits if h.image.id not in seen}
            seen.update(fresh)
            self._verify(search, list(fresh.values()))
            matched.update(
                self._scope.group(hit) for hit in filter(search.is_match, fresh.values())
            )
            queues = [
                (queue, ROUND)
                for (queue, _), hits in zip(queues, rounds, strict=True)
                if any(map(search.is_match, hits[-ROUND + 1 :]))
            ]

    def _verify(self, search: "_Pass", hits: list[Hit]) -> None:
        todo = [hit for hit in hits if hit.image.id not in search.done]
        stored = self._table.with_thumbnails(hit.image.id for hit in todo) if todo else {}

        def check(hit: Hit) -> tuple[int, Verification]:
            return hit.image.id, verify(
                search.query, Described.stored(hit.image, *stored[hit.image.id])
            )

        search.done.update(in_parallel(check, [hit for hit in todo if hit.image.id in stored]))
        for hit in hits:
            if hit.image.id in search.done:  # else it has just been deleted
                self.add([hit])
                found = search.done[hit.image.id]
                earlier = self.verifications.setdefault(hit.image.id, found)
                if found.strength > earlier.strength:
                    self.verifications[hit.image.id] = found


@dataclass(frozen=True)
class _Pass:
    query: Described
    done: dict[int, Verification]

    def is_match(self, hit: Hit) -> bool:
        found = self.done.get(hit.image.id)
        return found is not None and found.match.verified
