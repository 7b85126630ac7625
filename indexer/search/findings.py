"""All that bears on one query, and the evidence about any image that follows from it.

The search's filter, `k` and grouping play no part in this, and the query's own copies are set
aside. So none of them can change a confidence. Pictures of one item are not each other's rivals.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from indexer.search.item_lookup import ItemLookup
from indexer.search.rankings import LargeRanking, Ranking
from indexer.search.score import confidence, evidence
from indexer.search.score.confidence import as_rows
from indexer.search.score.evidence import Evidence
from indexer.search.score.likeness import Look, likeness
from indexer.search.verify.matching import Matching
from indexer.search.verify.twins import Twins, twins_among
from indexer.search.verify.verification import Verification
from model.lazy import lazy

FIRST_WEIGHT = 2.0  # of the first model's closeness against another's: only it sees central crops
NEAREST_BESIDE_LARGE = 12  # candidates of another model, where the large one has run
UNVERIFIED = Verification()


@dataclass
class Findings:
    matching: Matching
    rankings: list[Ranking]
    itself: int | None  # the stored image that is the query
    large: LargeRanking | None = None
    on_backdrop: bool = False
    items: ItemLookup | None = None
    # By image, so that each is computed once.
    _siblings: dict[int, set[int]] = field(default_factory=dict, init=False)
    _copies_of: dict[int, set[int]] = field(default_factory=dict, init=False)
    _by_looks: dict[int, dict[str, float]] = field(default_factory=dict, init=False)
    _gathered: dict[tuple[int, bool], tuple[Verification, Evidence]] = field(
        default_factory=dict, init=False
    )

    def copies(self) -> list[int]:
        """The images that are the query's own picture."""
        copies = {*self.matching.copies(), self.itself}
        for ranking in filter(None, (*self.rankings[:1], self.large)):
            # Two plain pictures, or two filled-in forms, may have one descriptor and yet differ.
            copies.update(i for i in ranking.copies() if not self._was_aligned(i))
        return sorted(filter(None, copies))

    def others(self) -> dict[int, Verification]:
        """The verifications, but for those of copies."""
        copies = self.copies()
        return {key: found for key, found in self.matching.found.items() if key not in copies}

    def nearest(self) -> list[list[int]]:
        """By each model."""
        lists = [ranking.nearest() for ranking in self.rankings]
        return lists if self.large is None else [*lists, self.large.nearest(self.copies())]

    def evidence(
        self, verifications: dict[int, Verification], *, apart: bool = False
    ) -> dict[int, Evidence]:
        """For any images. It is the same for each, whichever others are asked for with it.

        It is remembered, so the findings must be complete by the first call. With `apart`, the
        matches of one item do compete, which tells the picture of the very variant.
        """
        self._look_at([image_id for image_id in verifications if image_id not in self._by_looks])
        gathered = {}
        for image_id, found in verifications.items():
            allies = self._siblings.get(image_id, set()) & self.matching.found.keys()
            key = image_id, bool(allies) and not apart
            if key not in self._gathered or self._gathered[key][0] is not found:
                by_match = self._by_match(image_id, found, set() if apart else allies)
                self._gathered[key] = found, Evidence(**self._by_looks[image_id], **by_match)
            gathered[image_id] = self._gathered[key][1]
        return gathered

    def _look_at(self, ids: list[int]) -> None:
        """Gather the evidence that needs no verification."""
        if not ids:
            return
        if self.items:
            for image_id, siblings in self.items.siblings(ids).items():
                self._siblings[image_id] = self._with_copies(siblings)
        closeness = self._closeness(ids)
        looks = self.large.looks(ids) if self.large else {}
        for image_id in ids:
            values = evidence.of_closeness(closeness[image_id])
            if image_id in looks:
                values |= likeness(looks[image_id], self._runners_up(image_id))
            self._by_looks[image_id] = values

    def _with_copies(self, siblings: set[int]) -> set[int]:
        """A copy of an item's picture is no more its rival than that picture is."""
        contenders = {*self._aligned, *self._large_pool}
        for image_id in (siblings & contenders).difference(self._copies_of):
            self._copies_of[image_id] = self.rankings[0].copies_of(image_id, contenders)
        return siblings.union(*(self._copies_of[each] for each in siblings & contenders))

    def _by_match(self, image_id: int, found: Verification, allies: set[int]) -> dict[str, float]:
        values = evidence.of_match(found)
        if found.place is not None:
            values |= evidence.of_rivals(found, self._rivals(image_id, allies))
        for twins in self._sets_of_twins[found.is_copy]:
            if twins.takes(found):
                values |= vars(twins.evidence(image_id, found, allies))
                break
        if self.on_backdrop:  # which is painted out, and so differs in every match
            values |= {"on_backdrop": float(not found.match.verified), "altered": 0.0}
        return values

    @lazy
    def best_without_look(self) -> float | None:
        """The light score of the best candidate by that score, if the large model lacks it."""
        nearest = self.rankings[0].nearest()[:NEAREST_BESIDE_LARGE]
        others = dict.fromkeys({*nearest} - {*self._copies}, UNVERIFIED) | self.others()
        lacking = {*others} - {*self.large.looks(others)} if self.large else None
        if not lacking:
            return None
        scores = confidence.shipped(light=True)(as_rows(list(self.evidence(others).values())))
        return float(scores.max()) if list(others)[scores.argmax()] in lacking else None

    @lazy
    def _copies(self) -> list[int]:
        return self.copies()

    @lazy
    def _large_pool(self) -> dict[int, Look]:
        return self.large.looks(self.large.nearest(self._copies)) if self.large else {}

    def _runners_up(self, image_id: int) -> list[Look]:
        """The large model's nearest images, but for this one and the others of its item."""
        pool = self._large_pool
        siblings = self._siblings.get(image_id, set())
        if self.large and not siblings.isdisjoint(pool):
            pool = self.large.looks(self.large.nearest(siblings.union(self._copies)))
        return [look for other, look in pool.items() if other != image_id]

    @lazy
    def _aligned(self) -> dict[int, Verification]:
        return {key: found for key, found in self.others().items() if found.may_rival}

    def _rivals(self, image_id: int, allies: set[int]) -> list[Verification]:
        """The other matches, but for copies of that image and the other pictures of its item."""
        others = self._aligned.keys() - {image_id} - allies
        if others:
            others -= self.rankings[0].copies_of(image_id, others)
        return [self._aligned[other] for other in others]

    def _was_aligned(self, image_id: int) -> bool:
        return self.matching.found.get(image_id, UNVERIFIED).place is not None

    def _closeness(self, ids: Iterable[int]) -> dict[int, np.ndarray]:
        """The mean over the models. One that lacks an image says nothing of it."""
        sums = {image_id: np.zeros(3) for image_id in ids}
        weights = dict.fromkeys(sums, 0.0)
        for ranking in self.rankings:
            weight = FIRST_WEIGHT if ranking is self.rankings[0] else 1
            for image_id, row in ranking.closeness(sums, self._copies).items():
                sums[image_id] += weight * row
                weights[image_id] += weight
        return {image_id: total / max(weights[image_id], 1) for image_id, total in sums.items()}

    @lazy
    def _sets_of_twins(self) -> dict[bool, list[Twins]]:
        """Those among the query's copies, under True, are kept apart from the others."""
        matching = self.matching
        copies = {image_id: matching.found[image_id] for image_id in matching.copies()}
        return {
            is_copy: twins_among(matching.picture.bitmap, matching.thumbnail, matches.items())
            for is_copy, matches in ((True, copies), (False, self.others()))
        }
