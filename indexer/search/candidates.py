"""Choosing which images to verify for one query, and verifying them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from indexer.execution.threads import chunks, in_parallel
from indexer.search.passes import SearchPass
from indexer.search.query import QueryPicture
from indexer.search.types import Hit, Scope
from indexer.search.verify.pictures import Described
from indexer.search.verify.verification import Verification, verify
from indexer.search.votes.index import LocalIndex
from indexer.store.keypoints import Keypoints

# An image is a candidate with this share of the best vote, within these bounds. The lower one is
# about one good match, and the upper one is more than chance gives.
VOTE_SHARE = 0.15
VOTE_BOUNDS = (0.6, 2.5)

FEWEST_MATCHES = 30  # that are followed up, however small k is: near twins all match
MOST_IN_A_GROUP = 12  # with group_by, a group's further members are not checked
STRONG_AGREEMENT = 0.8
ROUND = 4  # further candidates, as long as the last ones hold a match

Queue = tuple[Iterator[Hit], int]  # candidates, and how many to take next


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

    def check(
        self, nearest: list[Hit], search: SearchPass, proposed: Sequence[list[Hit]] = ()
    ) -> None:
        """Verify the best of `nearest` and of the local index, and more as long as they match.

        `proposed` holds the nearest images by each other model, which are treated alike.
        """
        query = self._picture.described(search)
        done = self._picture.verifications
        queues: list[Queue] = [(self._voted(query), search.voted), (iter(nearest), search.nearest)]
        queues += [(iter(hits), search.nearest) for hits in proposed]
        self._follow(_Attempt(query, done.setdefault((search, False), {})), queues)

        # A symmetric object matches its mirror image too, so only weak matches are tried mirrored.
        weak = list(filter(self._is_weak, nearest[: search.mirrored_nearest]))
        queues = [(iter(weak), len(weak))] if weak else []
        if search.mirrored_voted:
            voted = filter(self._is_weak, self._voted(query.mirrored))
            queues.append((voted, search.mirrored_voted))
        if queues:
            self._follow(_Attempt(query.mirrored, done.setdefault((search, True), {})), queues)

    def _voted(self, query: Described) -> Iterator[Hit]:
        ids, votes = self._index.vote(query.features, self._scope.among)
        least = np.clip(VOTE_SHARE * votes.max(initial=0), *VOTE_BOUNDS)
        for page in chunks(ids[votes >= least].tolist(), 16):
            yield from self._scope.hits(page)

    def _is_weak(self, hit: Hit) -> bool:
        found = self.verifications.get(hit.image.id)
        return found is None or found.appearance.agreement < STRONG_AGREEMENT

    def _follow(self, attempt: "_Attempt", queues: list[Queue]) -> None:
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
            self._verify(attempt, list(fresh.values()))
            matched.update(
                self._scope.group(hit) for hit in filter(attempt.is_match, fresh.values())
            )
            queues = [
                (queue, ROUND)
                for (queue, _), hits in zip(queues, rounds, strict=True)
                if any(map(attempt.is_match, hits[-ROUND + 1 :]))
            ]

    def _verify(self, attempt: "_Attempt", hits: list[Hit]) -> None:
        todo = [hit for hit in hits if hit.image.id not in attempt.done]
        stored = self._table.with_thumbnails(hit.image.id for hit in todo) if todo else {}

        def check(hit: Hit) -> tuple[int, Verification]:
            return hit.image.id, verify(
                attempt.query, Described.stored(hit.image, *stored[hit.image.id])
            )

        attempt.done.update(in_parallel(check, [hit for hit in todo if hit.image.id in stored]))
        for hit in hits:
            if hit.image.id in attempt.done:  # else it has just been deleted
                self.add([hit])
                found = attempt.done[hit.image.id]
                earlier = self.verifications.setdefault(hit.image.id, found)
                if found.strength > earlier.strength:
                    self.verifications[hit.image.id] = found


@dataclass(frozen=True)
class _Attempt:
    """One form of the query, and the images that have been verified against it."""

    query: Described
    done: dict[int, Verification]

    def is_match(self, hit: Hit) -> bool:
        found = self.done.get(hit.image.id)
        return found is not None and found.match.verified
