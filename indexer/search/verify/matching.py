"""Choosing which images to verify for one query, and verifying them."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from indexer.execution.threads import with_idle_cores
from indexer.records import Ids
from indexer.search.verify.passes import Attempt, SearchPass
from indexer.search.verify.pictures import Bitmap, Described
from indexer.search.verify.query_picture import QueryPicture
from indexer.search.verify.verification import Verification, verify
from indexer.search.votes.index import LocalIndex
from indexer.search.votes.voting import InvertedLists, Weights, vote
from indexer.store.store import Store

# An image is a candidate with this share of the best vote, within these bounds. The lower one is
# about one good match, and the upper one is more than chance gives.
VOTE_SHARE = 0.15
VOTE_BOUNDS = (0.6, 2.5)

MATCHES = 30  # that every search follows up, since near twins all match
MOST_IN_A_GROUP = 12  # with group_by, a group's further members are not checked
STRONG_AGREEMENT = 0.8
ROUND = 4  # further candidates, as long as the last ones hold a match
NEGATIVE_SHARE = 0.4  # of the query. A smaller inverted match is a logo, printed light on dark

Queue = tuple[Iterator[int], int]  # candidates, and how many to take next
Group = Callable[[int], object]  # of an image's id


@dataclass
class _Tried:
    attempt: Attempt
    voted: list[int]  # the best first


class Matching:
    """The verifications of one query, by image id.

    `check` makes those of `found`, whatever the search's options are. They are the background
    against which every image is scored. `check_more` and `of` add others, for showing only.
    """

    def __init__(
        self, store: Store, index: LocalIndex, picture: QueryPicture, among: Ids | None
    ) -> None:
        self._store = store
        self._index = index
        self._among = among
        self._stored: dict[int, Described] = {}
        self._latest: list[_Tried] = []  # the attempts of the last pass
        self.picture = picture
        self.found: dict[int, Verification] = {}
        self.more: set[int] = set()

    def copies(self) -> list[int]:
        return [image_id for image_id, found in self.found.items() if found.is_copy]

    def voted(self) -> set[int]:
        """The images that the last pass's votes proposed."""
        return {image_id for tried in self._latest for image_id in tried.voted}

    def keep(self, other: "Matching", ids: list[int]) -> None:
        """Take over some verifications that were made with another form of the query."""
        self._stored.update(other._stored)
        self.found.update({image_id: other.found[image_id] for image_id in ids})

    def thumbnail(self, image_id: int) -> Bitmap:
        """Of an image that has been verified."""
        return self._stored[image_id].bitmap

    def check(
        self,
        search: SearchPass,
        nearest: Sequence[Sequence[int]],
        without: Sequence[int] = (),
        wanted: int = MATCHES,
    ) -> None:
        """Verify the best by votes and of each list in `nearest`, and more as long as they match.

        The images in `without` take no candidate's place.
        """
        left_out = {*without}
        lists = [[each for each in ids if each not in left_out] for ids in nearest]
        self.picture.describe(search)
        votes = with_idle_cores(partial(self._voted, self._index.current(), without), search)
        self._latest = list(map(_Tried, search, votes))
        for tried in self._latest:
            attempt = tried.attempt
            is_upright = tried is self._latest[0]
            if is_upright:
                queues: list[Queue] = [(iter(ids), attempt.nearest) for ids in lists]
                queues.append((iter(tried.voted), attempt.voted))
            else:  # a symmetric object matches its mirror image too, so only weak matches go on
                queues = [
                    (filter(self._is_weak, ids[: attempt.nearest]), attempt.nearest)
                    for ids in lists
                ]
                queues.append((filter(self._is_weak, tried.voted), attempt.voted))
            for image_id, found in self._follow(attempt, queues, wanted).items():
                if is_upright or found.match.verified or image_id in self.found:
                    _keep_stronger(self.found, image_id, found)

    def check_more(self, kept: Callable[[list[int]], list[int]], wanted: int, group: Group) -> None:
        """Go down the images with votes that a filter keeps, as far as they match."""
        for tried in self._latest:
            queue = (iter(kept(tried.voted)), tried.attempt.voted)
            self.more.update(self._follow(tried.attempt, [queue], wanted, group))

    def of(self, ids: Iterable[int]) -> dict[int, Verification]:
        """Each image's result depends on the query and itself alone. Deleted ones are left out."""
        ids = list(ids)
        best = {image_id: self.found[image_id] for image_id in ids if image_id in self.found}
        others = {*ids} - {*best}
        for tried in self._latest:
            proposed = others if tried is self._latest[0] else others.intersection(tried.voted)
            for image_id, found in self._verify(tried.attempt, proposed).items():
                _keep_stronger(best, image_id, found)
        return best

    def _voted(self, lists: InvertedLists, without: Sequence[int], attempt: Attempt) -> list[int]:
        if not attempt.voted:
            return []
        features = self.picture.described(attempt).features
        ids, votes = vote(lists, features, without, self._among)
        return list(ids[votes >= least_vote(votes)].tolist())

    def _is_weak(self, image_id: int) -> bool:
        found = self.found.get(image_id)
        return found is None or found.appearance.agreement < STRONG_AGREEMENT

    def _follow(
        self, attempt: Attempt, queues: list[Queue], wanted: int, group: Group = int
    ) -> dict[int, Verification]:
        """Take from each queue in rounds. A queue ends when its last few candidates all fail."""
        matched = Counter[object]()
        checked: dict[int, Verification] = {}

        def has_room(image_id: int) -> bool:
            return matched[group(image_id)] < MOST_IN_A_GROUP

        def is_match(image_id: int) -> bool:
            return image_id in checked and checked[image_id].match.verified

        while queues and len(matched) < wanted:
            rounds = [list(islice(filter(has_room, queue), count)) for queue, count in queues]
            fresh = {image_id for ids in rounds for image_id in ids} - {*checked}
            checked |= self._verify(attempt, fresh)
            matched.update(map(group, filter(is_match, fresh)))
            queues = [
                (queue, ROUND)
                for (queue, _), ids in zip(queues, rounds, strict=True)
                if any(map(is_match, ids[-ROUND + 1 :]))
            ]
        return checked

    def _verify(self, attempt: Attempt, ids: set[int]) -> dict[int, Verification]:
        self._load(ids - {*self._stored})
        present = sorted(ids.intersection(self._stored))
        if not present:
            return {}
        query = self.picture.described(attempt)
        done = self.picture.verifications.setdefault(attempt, {})

        def check(image_id: int) -> tuple[int, Verification]:
            found = verify(query, self._stored[image_id])
            is_print = found.match.verified and found.share_of_query >= NEGATIVE_SHARE
            return image_id, found if is_print or not attempt.inverted else Verification()

        done.update(
            with_idle_cores(check, [image_id for image_id in present if image_id not in done])
        )
        return {image_id: done[image_id] for image_id in present}

    def _load(self, ids: set[int]) -> None:
        if not ids:
            return
        with self._store.snapshot():
            images = self._store.images.many(ids)
            rows = self._store.keypoints.with_thumbnails(images)
        for image_id, image in images.items():
            if not image.missing:
                self._stored[image_id] = Described.stored(image, *rows[image_id])


def least_vote(votes: Weights) -> float:
    """The votes that make an image a candidate, given those of all the images."""
    return float(np.clip(VOTE_SHARE * votes.max(initial=0), *VOTE_BOUNDS))


def _keep_stronger(best: dict[int, Verification], image_id: int, found: Verification) -> None:
    if image_id not in best or found.strength > best[image_id].strength:
        best[image_id] = found
