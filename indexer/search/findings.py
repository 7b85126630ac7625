"""Gathering all that bears on one query: candidates from every index, and their verifications.

The search's filter, `k` and grouping play no part in this, and the query's own copies are set
aside. So none of them can change a confidence.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from indexer.search.neighbours import Neighbours
from indexer.search.rankings import LargeRanking, Ranking, look_alikes
from indexer.search.score import confidence, evidence
from indexer.search.score.confidence import as_rows
from indexer.search.score.evidence import Evidence
from indexer.search.score.likeness import likeness
from indexer.search.selection import Shown
from indexer.search.types import Query
from indexer.search.verify.backdrop import without_backdrop
from indexer.search.verify.matching import Matching
from indexer.search.verify.passes import DETECTION_PASS, FIRST_PASS, THOROUGH_PASS
from indexer.search.verify.query_picture import QueryPicture
from indexer.search.verify.twins import Twins, twins_among
from indexer.search.verify.verification import Verification
from indexer.search.votes.index import LocalIndex
from indexer.store.store import Store
from model.lazy import lazy

FIRST_WEIGHT = 2.0  # of the first model's closeness against another's: only it sees central crops
DOUBTFUL_INLIERS = 8  # a match that is not clear, with this many, asks for a closer look
NEAREST_BESIDE_LARGE = 12  # candidates of another model, where the large one has run
CHECKED_COPIES = 4  # by their descriptors. One that is verified may settle the query
MOST_OBJECTS = 200  # matches that a detection follows up


@dataclass(frozen=True)
class Model:
    """One of the collection's models, as one search sees it."""

    neighbours: Neighbours
    query: Callable[[], Query | None]  # embeds the picture; None if the model cannot

    @property
    def is_large(self) -> bool:
        return self.neighbours.table.model.has_patches


@dataclass
class Findings:
    matching: Matching
    rankings: list[Ranking]
    itself: int | None  # the stored image that is the query
    large: LargeRanking | None = None
    on_backdrop: bool = False
    _twins: dict[int, dict[str, float]] = field(default_factory=dict)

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

    def evidence(self, verifications: dict[int, Verification]) -> dict[int, Evidence]:
        """For any images. It is the same for each, whichever others are asked for with it."""
        copies = self.copies()
        closeness = self._closeness(verifications, copies)
        looks = self.large.looks(verifications) if self.large else {}
        pool = self.large.looks(self.large.nearest(copies)) if self.large else {}
        gathered = {}
        for image_id, found in verifications.items():
            values = evidence.of_closeness(closeness[image_id]) | evidence.of_match(found)
            values |= evidence.of_rivals(
                found, self._rivals(image_id) if found.match.inliers else []
            )
            values |= self._among_twins(image_id, found)
            if self.on_backdrop:  # which is painted out, and so differs in every match
                values |= {"on_backdrop": float(not found.match.verified), "altered": 0.0}
            if image_id in looks:
                others = [look for other, look in pool.items() if other != image_id]
                values |= likeness(looks[image_id], others)
            gathered[image_id] = Evidence(**values)
        return gathered

    @lazy
    def best_without_look(self) -> float | None:
        """The light score of the best candidate by that score, if the large model lacks it."""
        nearest = self.rankings[0].nearest()[:NEAREST_BESIDE_LARGE]
        others = dict.fromkeys({*nearest} - {*self.copies()}, Verification()) | self.others()
        lacking = {*others} - {*self.large.looks(others)} if self.large else None
        if not lacking:
            return None
        scores = confidence.shipped(light=True)(as_rows(list(self.evidence(others).values())))
        return float(scores.max()) if list(others)[scores.argmax()] in lacking else None

    @lazy
    def _aligned(self) -> dict[int, Verification]:
        return {key: found for key, found in self.others().items() if found.may_rival}

    def _rivals(self, image_id: int) -> list[Verification]:
        """The other matches, but for copies of that image."""
        alike = self.rankings[0].copies_of(image_id, self._aligned)
        return [found for key, found in self._aligned.items() if key not in alike]

    def _was_aligned(self, image_id: int) -> bool:
        return self.matching.found.get(image_id, Verification()).place is not None

    def _closeness(self, ids: Iterable[int], copies: list[int]) -> dict[int, np.ndarray]:
        """The mean over the models. One that lacks an image says nothing of it."""
        sums = {image_id: np.zeros(3) for image_id in ids}
        weights = dict.fromkeys(sums, 0.0)
        for ranking in self.rankings:
            weight = FIRST_WEIGHT if ranking is self.rankings[0] else 1
            for image_id, row in ranking.closeness(sums, copies).items():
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

    def _among_twins(self, image_id: int, found: Verification) -> dict[str, float]:
        twins = next(
            (each for each in self._sets_of_twins[found.is_copy] if each.takes(found)), None
        )
        if twins is not None and image_id not in self._twins:
            self._twins[image_id] = vars(twins.evidence(image_id, found))
        return self._twins.get(image_id, {}) if twins else {}


class Examiner:
    """Looks only as hard as a query needs."""

    def __init__(
        self, store: Store, local_index: LocalIndex, models: list[Model], shown: Shown
    ) -> None:
        """The search's own model comes first."""
        self._store = store
        self._local_index = local_index
        self._large = next((each for each in models if each.is_large), None)
        self._models = models
        self._shown = shown

    def examine(self, query: Query) -> Findings:
        findings = self._first_pass(query)
        needs_large_model = self._needs_large_model(findings)
        if needs_large_model or _settling(findings.others()) is None:
            self.look_closer(findings, with_large_model=needs_large_model)
        return findings

    def look_closer(self, findings: Findings, *, with_large_model: bool) -> None:
        """The second pass, for a query that the first one leaves in doubt."""
        if with_large_model:
            findings.large = self._large_ranking()
        matching = findings.matching
        central = findings.rankings[0].add_central(matching.picture)
        matching.check(THOROUGH_PASS, [*findings.nearest(), central], findings.copies())

    def without_large_model(self) -> "Examiner":
        models = [model for model in self._models if model is not self._large]
        return Examiner(self._store, self._local_index, models, self._shown)

    def examine_for_objects(self, query: Query) -> Findings:
        """For a picture of many objects, of which no descriptor says much."""
        findings = self._first_pass(query)
        findings.matching.check(DETECTION_PASS, findings.nearest(), wanted=MOST_OBJECTS)
        return findings

    def _first_pass(self, query: Query) -> Findings:
        assert query.picture is not None
        picture = query.picture()
        rankings = [
            Ranking(model.neighbours, same, self._shown)
            for model in self._models
            if not model.is_large and (same := model.query())
        ] or [Ranking(self._models[0].neighbours, query, self._shown)]
        findings = Findings(self._matching(picture), rankings, query.image_id)
        matching = findings.matching
        copies = findings.copies()
        matching.check(FIRST_PASS, findings.nearest(), copies)
        matching.found.update(matching.of(copies[:CHECKED_COPIES]))

        subject = without_backdrop(picture.bitmap, matching.thumbnail, findings.others().items())
        if subject is None:
            return findings
        bare = self._matching(QueryPicture(subject))
        bare.keep(matching, matching.copies())
        return Findings(bare, rankings, query.image_id, on_backdrop=True)

    def _matching(self, picture: QueryPicture) -> Matching:
        return Matching(self._store, self._local_index, picture, self._shown.among)

    def _needs_large_model(self, findings: Findings) -> bool:
        """Not if a match is clear and nothing else in the collection looks like it."""
        if self._large is None:
            return False
        found = findings.matching.found
        best = _settling(found)
        if best is None or findings.itself is not None:  # a stored image needs no run of it
            return True
        clear = {image_id for image_id, each in found.items() if each.is_clear}
        return bool(
            look_alikes(self._large.neighbours, best, self._shown) - clear - {*findings.copies()}
        )

    def _large_ranking(self) -> LargeRanking | None:
        query = self._large.query() if self._large else None
        if self._large is None or query is None or query.patches is None:
            return None
        return LargeRanking(self._large.neighbours, query, query.patches, self._shown)


def _settling(verifications: dict[int, Verification]) -> int | None:
    """The best clear match in the middle of the query, unless another match is in doubt."""
    clear = {}
    for image_id, found in verifications.items():
        if found.is_clear and not found.off_centre:
            clear[image_id] = found.strength
        elif found.match.inliers >= DOUBTFUL_INLIERS and not found.is_clear:
            return None
    return max(clear, key=clear.__getitem__, default=None)
