"""Which stored picture a place shows, and how surely. Other places have no bearing on it."""

import math
from collections.abc import Callable, Collection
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
LOOKS_ALIKE = 0.2  # the closeness that the small model's need

# What each cue adds to the log odds of one contender against another.
CLOSENESS = 5.0
COLOUR = -0.35
LIKENESS = 15.0  # for the large model's cosine, and again for its patches
# The best of them may be a sibling of a product that is not stocked. These are the log odds that
# it is not, by its colours and, without the large model, by its closeness.
OTHER_COLOURS = 18.0  # the distance at which that is as likely as not
COLOUR_STEEPNESS = 0.7
NEARNESS = 20.0

Values = dict[str, float]  # fields of `Evidence`
Scores = dict[int, float]  # log odds, by image id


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
        place.evidence = self._evidence(place.found)
        for image_id, rivals in self._rivals(place.found).items():
            others = [place.found[other] for other in rivals if place.found[other].may_rival]
            values = place.evidence[image_id] | evidence.of_rivals(place.found[image_id], others)
            place.scores[image_id] = _log_odds(values | {"in_background": 0})
        return place

    def by_looks(self, place: Place) -> Place:
        """For a place in doubt, such as a pack whose design differs from its catalogue shot."""
        crop = Crop(self.photo.bitmap, place.frame, self.parts, self.shown, self.warn)
        closeness = crop.ranking.closeness(crop.ranking.nearest()[:NEAREST], [])
        alike = [image_id for image_id, row in closeness.items() if row[0] >= LOOKS_ALIKE]
        if not alike and place.score < HOPELESS:
            return place
        ids = self.candidates.load([*place.poses, *alike])
        scores = self._looked_at(place, crop, ids, None)
        if max(scores.values(), default=0) < LIKELY and crop.large is not None:
            ids = self.candidates.load([*ids, *crop.large.nearest([])[:NEAREST]])
            if len(crop.large.looks(ids)) == len(ids):  # else it has yet to describe some
                scores = self._looked_at(place, crop, ids, crop.large)
        place.scores = scores
        return place

    def _looked_at(
        self, place: Place, crop: Crop, ids: list[int], large: LargeRanking | None
    ) -> Scores:
        """A logo matches every product of its brand, so there are several questions.

        The fitted score says whether the unit is any of the contenders, taking each as if it had
        no rival. Their looks and colours then say which of them it is, and whether it is stocked.
        """
        rows = crop.ranking.closeness(ids, [])
        pool = large.looks(large.nearest([])) if large else {}
        alone = {}
        leads = {}
        stocked = {}
        for image_id in ids:
            values = place.evidence.get(image_id, {"on_backdrop": self.on_backdrop})
            values = values | evidence.of_closeness(rows.get(image_id, np.zeros(3)))
            colours = crop.colour_distance(self.candidates.thumbnail(image_id))
            lead = CLOSENESS * values["closeness"] + COLOUR * colours
            stocked[image_id] = COLOUR_STEEPNESS * (OTHER_COLOURS - colours)
            if large:
                look = large.looks([image_id])[image_id]
                # Where no picture matches, only a lead over all the others can vouch for one.
                known = ids if place.score >= HOPELESS else [image_id]
                values |= likeness(look, [pool[other] for other in pool if other not in known])
                lead += LIKENESS * (look.cosine + look.patches.shared)
            elif len(ids) > 1:
                stocked[image_id] = _all(stocked[image_id], NEARNESS * values["closeness"])
            alone[image_id] = _log_odds(values, light=large is None)
            leads[image_id] = lead + alone[image_id]

        scores = {}
        for image_id, rivals in self._rivals(ids).items():
            gaps = [leads[other] - leads[image_id] for other in rivals]
            is_any = max(alone[other] for other in (image_id, *rivals))
            score = _all(is_any, -float(np.logaddexp.reduce(gaps)), stocked[image_id])
            # A match that was likely by itself stands, unless its looks speak for a rival.
            earlier = place.scores.get(image_id, 0)
            stands = earlier > 0 and max(gaps, default=0) <= 0
            scores[image_id] = max(score, earlier) if stands else score
        return scores

    def _evidence(self, matches: dict[int, Verification]) -> dict[int, Values]:
        """What each match shows by itself, and in the spots where near twins differ."""
        gathered = {image_id: evidence.of_match(found) for image_id, found in matches.items()}
        close = _tied_with_the_best(matches)
        allies = self._allies(close)
        if any(close.keys() - others for others in allies.values()):
            for twins in twins_among(self.photo.bitmap, self.candidates.thumbnail, close.items()):
                for key in filter(lambda key: twins.takes(close[key]), close):
                    gathered[key] |= vars(twins.evidence(key, close[key], allies[key]))
        if self.on_backdrop:  # which is painted out, and so differs in every match
            for image_id, found in matches.items():
                gathered[image_id] |= {"on_backdrop": not found.match.verified, "altered": 0}
        return gathered

    def _rivals(self, ids: Collection[int]) -> dict[int, set[int]]:
        """For each image, the others but for its allies and those with its very descriptor."""
        rivals = {image_id: {*ids} - allies for image_id, allies in self._allies(ids).items()}
        if any(rivals.values()):
            found, descriptors = self.parts.searcher.neighbours.table.fetch(ids)
            for image_id, cosines in zip(found.tolist(), descriptors @ descriptors.T, strict=True):
                rivals[image_id] -= {*found[cosines >= RESAVED].tolist()}
        return rivals

    def _allies(self, ids: Collection[int]) -> dict[int, set[int]]:
        """Each image with its copies and the other pictures of its item."""
        if len(ids) < 2:
            return {image_id: {image_id} for image_id in ids}
        siblings = self.shown.items.siblings(ids) if self.shown.items else {}
        return {
            image_id: {other for other in ids if self.candidates.are_copies(image_id, other)}
            | siblings.get(image_id, set())
            for image_id in ids
        }


def _tied_with_the_best(matches: dict[int, Verification]) -> dict[int, Verification]:
    appearances = [found.appearance for found in matches.values()]
    best = max(appearances, key=lambda each: each.agreement - each.colour_gap, default=None)
    return {
        image_id: found
        for image_id, found in matches.items()
        if best
        and found.appearance.agreement > best.agreement - TWIN_AGREEMENT
        and found.appearance.colour_gap < best.colour_gap + TWIN_COLOUR
    }


def _log_odds(values: Values, *, light: bool = True) -> float:
    """A unit counts as much at the edge of the photo as in its middle, and however small."""
    share = max(values["share_of_query"], SUBJECT_SHARE**0.5) if "inliers" in values else 0
    as_subject = Evidence(**values | {"share_of_query": share})
    return float(confidence.shipped(light=light)(confidence.as_rows([as_subject]))[0])


def _all(*log_odds: float) -> float:
    """The log odds that several independent things all hold."""
    log_chance = min(-float(np.logaddexp(0, np.negative(log_odds)).sum()), -1e-12)
    return log_chance - math.log(-math.expm1(log_chance))
