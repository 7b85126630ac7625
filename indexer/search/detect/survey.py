"""Finding the places of a photo, and settling what each one shows."""

from collections.abc import Iterable
from functools import partial

import cv2

from indexer.execution.threads import in_parallel
from indexer.search.detect.judge import HOPELESS, SURE, Judge
from indexer.search.detect.places import Place, places_of
from indexer.search.detect.points import Points, Rows, close_up
from indexer.search.detect.poses import Pose, fitted, poses
from indexer.search.detect.regions import Outlines, box_around, silhouette
from indexer.search.detect.rows import Slot, free_slots, square_up
from indexer.search.verify.geometry import Array
from indexer.search.verify.verification import VERIFIED_AGREEMENT
from model.features.pyramid import Floats

FEW_INLIERS = 25  # with fewer, a place is described again by itself


def matched_places(judge: Judge, nearest: Iterable[int]) -> list[Place]:
    """Where the points of stored pictures lie, scored. The images in `nearest` need no votes."""
    candidates = judge.candidates

    def poses_of(candidate: tuple[int, Rows]) -> list[Pose]:
        image_id, rows = candidate
        return poses(judge.photo.points, rows, image_id, candidates.described[image_id])

    found = in_parallel(poses_of, candidates.in_photo(judge.photo, nearest).items())
    return list(in_parallel(judge.by_match, places_of(pose for each in found for pose in each)))


def settled(judge: Judge, places: list[Place]) -> list[Place]:
    """Those of the scored places that no surer one covers, and further ones in their rows."""
    taken = Outlines()
    kept = _claim(taken, [place for place in places if place.score >= SURE])
    doubtful = [
        place for place in places if _is_doubtful(place) and not taken.covering(place.frame)
    ]
    kept += _claim(taken, in_parallel(partial(_looked_at_closer, judge), doubtful))

    newest = kept
    tried = Outlines()
    while newest:
        slots = []
        for place in (place for place in newest if place.score > 0):
            for slot in free_slots(judge.photo, place, taken):
                if not tried.covering(slot.frame):
                    tried.add(slot.frame)
                    slots.append(slot)
        newest = _claim(taken, in_parallel(partial(_place_in, judge, taken), slots))
        kept = kept + newest
    square_up(kept)
    return kept


def _is_doubtful(place: Place) -> bool:
    return place.score < SURE and (place.score >= HOPELESS or place.agreement >= VERIFIED_AGREEMENT)


def _looked_at_closer(judge: Judge, place: Place) -> Place:
    if place.inliers < FEW_INLIERS:
        points = close_up(judge.photo.bitmap, place.frame)
        guesses = {image_id: pose.to_photo for image_id, pose in place.poses.items()}
        closer = _matched_within(judge, points, place.frame, guesses)
        place = max(place, closer, key=lambda each: each.score)
    return judge.by_looks(place) if HOPELESS <= place.score < SURE else place


def _place_in(judge: Judge, taken: Outlines, slot: Slot) -> Place:
    """One that repeats its neighbour is most likely the same picture, and is worth a close-up."""
    photo = judge.photo
    guesses = {}
    for image_id in slot.beside.poses:
        box = box_around(silhouette(judge.candidates.thumbnail(image_id)))
        guesses[image_id] = cv2.getPerspectiveTransform(box, slot.frame)
    points = close_up(photo.bitmap, slot.frame) if slot.repeats else photo.points
    place = _matched_within(judge, points, slot.frame, guesses)
    return place if place.score >= SURE or taken.covering(place.frame) else judge.by_looks(place)


def _matched_within(
    judge: Judge, points: Points, frame: Floats, guesses: dict[int, Array]
) -> Place:
    """The best place of the pictures in `guesses`, and of those that the points there vote for."""
    candidates = judge.candidates
    rows = points.rows_around(frame)
    found = []
    for image_id in candidates.load([*guesses, *candidates.voted(points.chosen(rows))]):
        picture = candidates.described[image_id]
        pose = fitted(points, image_id, picture, guesses[image_id]) if image_id in guesses else None
        found += [pose] if pose else poses(points, rows, image_id, picture)
    return judge.by_match(next(iter(places_of(found)), Place(frame)), points)


def _claim(taken: Outlines, places: Iterable[Place]) -> list[Place]:
    """The surest first, each takes its outline unless another has."""
    claimed = []
    for place in sorted(places, key=lambda place: -place.score):
        if place.score >= HOPELESS and not taken.covering(place.outline(place.best)):
            taken.add(place.outline(place.best))
            claimed.append(place)
    return claimed
