"""Which stored picture a place shows, and how surely. Other places have no bearing on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from indexer.search.detect.candidates import Candidates
from indexer.search.detect.looks import Crop
from indexer.search.detect.photo import Photo
from indexer.search.detect.places import Place, verified
from indexer.search.detect.points import Points
from indexer.search.loaded_models import ModelParts
from indexer.search.rankings import RESAVED, LargeRanking
from indexer.search.score import confidence, evidence
from indexer.search.score.evidence import Evidence
from indexer.search.score.likeness import likeness
from indexer.search.selection import Shown
from indexer.search.verify.twins import twins_among
from indexer.search.verify.verification import Verification

SUBJECT_SHARE = 0.3  # of a snapshot, that its subject usually takes

# Log odds.
SURE = 2.0  # from here on, a place needs no further look
LIKELY = 1.0  # and from here on, no run of the large model
HOPELESS = -3.0

# Near twins are laid over one another only if neither of these tells them apart.
TWIN_AGREEMENT = 0.12
TWIN_COLOUR = 0.08

NEAREST = 3  # images by each model that join a place's contenders
LOOKS_ALIKE = 0.2  # the closeness that one needs, and that is worth a run of the large model

# What each cue adds to the log odds of one contender against another.
CLOSENESS = 5.0
COLOUR = -0.35
LIKENESS = 15.0  # for the large model's cosine, and again for its patches
NEARNESS = 20.0  # and the log odds, for its closeness, that the small model finds it alike at all

Values = dict[str, float]  # fields of `Evidence`


@dataclass(frozen=True)
class Judge:
    photo: Photo
    candidates: Candidates
    parts: ModelParts
    shown: Shown
    warn: Callable[[str], None]
    on_backdrop: bool = False  # whether one was painted out of the photo

    def by_match(self, place: Place, points: Points | None = None) -> Place:
        """Score its poses as a search would, by their pixels and by the photo's or other points."""
        points = points or self.photo.points
        for image_id, pose in place.poses.items():
            picture = self.candidates.described[image_id]
            place.found[image_id] = verified(self.photo.bitmap, points, picture, pose)
        rivals = self._rivals(list(place.found))
        for image_id, values in self._evidence(place, rivals).items():
            found = place.found[image_id]
            others = [place.found[other] for other in rivals[image_id]]
            values |= evidence.of_rivals(found, [each for each in others if each.may_rival])
            place.scores[image_id] = _log_odds(values | {"in_background": 0})
        return place

    def by_looks(self, place: Place) -> Place:
        """For a place in doubt, such as a pack whose design differs from its catalogue shot.

        Its logo matches every product of its brand. So one question is whether it is any of the
        contenders, and another is which of them it looks like most.
        """
        crop = Crop(self.photo.bitmap, place.frame, self.parts, self.shown, self.warn)
        closeness = crop.ranking.closeness(crop.ranking.nearest()[:NEAREST], [])
        alike = [image_id for image_id, row in closeness.items() if row[0] >= LOOKS_ALIKE]
        if not alike and place.score < HOPELESS:
            return place
        scores = self._looked_at(place, crop, alike, None)
        if max(scores.values(), default=0) < LIKELY and crop.large is not None:
            scores = self._looked_at(place, crop, alike, crop.large)
        place.scores = scores
        return place

    def _looked_at(
        self, place: Place, crop: Crop, alike: list[int], large: LargeRanking | None
    ) -> dict[int, float]:
        pool = large.looks(large.nearest([])) if large else {}
        ids = self.candidates.load([*place.poses, *alike, *list(pool)[:NEAREST]])
        looks = large.looks(ids) if large else {}
        if not ids or (large and len(looks) < len(ids)):  # it has not described them all yet
            return self._looked_at(place, crop, alike, None) if large else {}
        rivals = self._rivals(ids)
        matched = self._evidence(place, rivals)
        closeness = crop.ranking.closeness(ids, [])

        alone = {}
        leads = {}
        for image_id in ids:
            values = matched.get(image_id, {}) | {"on_backdrop": self._is_suspect(place, image_id)}
            values |= evidence.of_closeness(closeness.get(image_id, np.zeros(3)))
            lead = CLOSENESS * values["closeness"]
            lead += COLOUR * crop.colour_distance(self.candidates.thumbnail(image_id))
            if look := looks.get(image_id):
                # Where no picture matches, its rivals in looks are all there is to go by.
                known = ids if place.score >= HOPELESS else [image_id]
                values |= likeness(look, [pool[other] for other in pool if other not in known])
                lead += LIKENESS * (look.cosine + look.patches.shared)
            alone[image_id] = _log_odds(values, light=not looks)
            leads[image_id] = lead + alone[image_id]

        scores = {}
        for image_id in ids:
            gaps = [leads[other] - leads[image_id] for other in rivals[image_id]]
            # An image that did not match may be the new design's own sibling, which did.
            family = max(alone[other] for other in (image_id, *rivals[image_id]))
            scores[image_id] = _both(family, -float(np.logaddexp.reduce(gaps)))
            if gaps and not looks:
                # The best of a poor field must also be nearer than most images to count for much.
                nearness = closeness[image_id][0] if image_id in closeness else 0
                scores[image_id] = _both(scores[image_id], NEARNESS * nearness)
            if max(gaps, default=0) <= 0 and place.scores.get(image_id, 0) > 0:
                scores[image_id] = max(scores[image_id], place.scores[image_id])
        return scores

    def _is_suspect(self, place: Place, image_id: int) -> bool:
        return self.on_backdrop and not place.found.get(image_id, Verification()).match.verified

    def _evidence(self, place: Place, rivals: dict[int, set[int]]) -> dict[int, Values]:
        """What each pose shows by itself, and where near twins differ."""
        gathered = {key: evidence.of_match(found) for key, found in place.found.items()}
        if not gathered:
            return {}
        best = max(place.found, key=lambda key: place.found[key].appearance.agreement)
        close = {
            key: found for key, found in place.found.items() if _ties(place.found[best], found)
        }
        if rivals.get(best, set()) & close.keys():
            for twins in twins_among(self.photo.bitmap, self.candidates.thumbnail, close.items()):
                for image_id in filter(lambda key: twins.takes(close[key]), close):
                    others = close.keys() - rivals.get(image_id, set())
                    gathered[image_id] |= vars(twins.evidence(image_id, close[image_id], others))
        if self.on_backdrop:  # which is painted out, and so differs in every match
            for image_id, values in gathered.items():
                values |= {"on_backdrop": self._is_suspect(place, image_id), "altered": 0}
        return gathered

    def _rivals(self, ids: list[int]) -> dict[int, set[int]]:
        """For each image, the others but for its copies and the other pictures of its item."""
        rivals = {image_id: {*ids} - {image_id} for image_id in ids}
        if len(ids) < 2:
            return rivals
        found, descriptors = self.parts.searcher.neighbours.table.fetch(ids)
        for image_id, cosines in zip(found.tolist(), descriptors @ descriptors.T, strict=True):
            rivals[image_id] -= {*found[cosines >= RESAVED].tolist()}
        if self.shown.items:
            for image_id, siblings in self.shown.items.siblings(ids).items():
                rivals[image_id] -= siblings
        return rivals


def _ties(best: Verification, other: Verification) -> bool:
    return (
        other.appearance.agreement > best.appearance.agreement - TWIN_AGREEMENT
        and other.appearance.colour_gap < best.appearance.colour_gap + TWIN_COLOUR
    )


def _log_odds(values: Values, *, light: bool = True) -> float:
    """A unit counts as much at the edge of the photo as in its middle, and however small."""
    share = max(values.get("share_of_query", 0), SUBJECT_SHARE**0.5) if "inliers" in values else 0
    as_subject = Evidence(**values | {"share_of_query": share})
    return float(confidence.shipped(light=light)(confidence.as_rows([as_subject]))[0])


def _both(first: float, second: float) -> float:
    """The log odds that two independent things both hold."""
    return -float(np.logaddexp.reduce([-first, -second, -first - second]))
