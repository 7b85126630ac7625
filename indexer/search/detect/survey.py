"""Finding the places of a photo, and settling what each one shows."""

from collections.abc import Iterable
from functools import partial

from indexer.execution.threads import in_parallel
from indexer.search.detect.candidates import Candidates
from indexer.search.detect.judge import HOPELESS, SURE, Judge
from indexer.search.detect.photo import Photo, Rows
from indexer.search.detect.places import Outlines, Place, places_of
from indexer.search.detect.poses import Pose, poses
from indexer.search.detect.rows import free_slots, place_in
from model.features.pyramid import Floats


def matched_places(photo: Photo, candidates: Candidates, nearest: Iterable[int]) -> list[Place]:
    """Where the points of stored pictures lie. The images in `nearest` need no votes."""

    def poses_of(candidate: tuple[int, Rows]) -> list[Pose]:
        image_id, rows = candidate
        return poses(photo, rows, image_id, candidates.described[image_id].features)

    found = in_parallel(poses_of, candidates.in_photo(photo, nearest).items())
    return places_of(pose for each in found for pose in each)


def settled(judge: Judge, places: list[Place]) -> list[Place]:
    """Those of the scored places that no surer one covers, and further ones in their rows."""
    taken = Outlines()
    kept = _claim(taken, [place for place in places if place.score >= SURE])
    doubtful = [place for place in places if HOPELESS <= place.score < SURE]
    doubtful = [place for place in doubtful if not taken.covering(place.frame)]
    kept += _claim(taken, in_parallel(judge.by_looks, doubtful))

    newest = kept
    tried = Outlines()
    while newest:
        slots = []
        for place in (place for place in newest if place.score > 0):
            for slot in free_slots(judge.photo, place.frame, taken):
                if not tried.covering(slot):
                    tried.add(slot)
                    slots.append((slot, place))
        newest = _claim(taken, in_parallel(partial(_judged_slot, judge), slots))
        kept = kept + newest
    return sorted(kept, key=lambda place: -place.score)


def _judged_slot(judge: Judge, slot_beside: tuple[Floats, Place]) -> Place:
    place = judge.by_match(place_in(judge.photo, judge.candidates, *slot_beside))
    return place if place.score >= SURE else judge.by_looks(place)


def _claim(taken: Outlines, places: Iterable[Place]) -> list[Place]:
    """The surest first, each takes its outline unless another has."""
    claimed = []
    for place in sorted(places, key=lambda place: -place.score):
        if place.score >= HOPELESS and not taken.covering(place.outline(place.best)):
            taken.add(place.outline(place.best))
            claimed.append(place)
    return claimed
