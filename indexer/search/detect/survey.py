"""Finding the places of a photo, and settling what each one shows."""

from collections.abc import Iterable
from functools import partial
from itertools import chain

import cv2

from indexer.execution.threads import in_parallel
from indexer.search.detect.guesses import Guess, guesses, worth_fitting
from indexer.search.detect.judge import HOPELESS, SURE, Judge
from indexer.search.detect.places import Place, places_of
from indexer.search.detect.points import Points, close_up
from indexer.search.detect.poses import Pose, fitted
from indexer.search.detect.regions import Outlines, box_around, silhouette
from indexer.search.detect.rows import Slot, free_slots, square_up
from indexer.search.verify.geometry import Array
from indexer.search.verify.verification import VERIFIED_AGREEMENT
from model.features.pyramid import Floats

FEW_INLIERS = 25  # with fewer, a place is described again by itself


def matched_places(judge: Judge, nearest: Iterable[int]) -> list[Place]:
    """Where the points of stored pictures lie, scored. The images in `nearest` need no votes."""
    points = judge.photo.points
    voters = judge.candidates.in_photo(judge.photo, nearest)
    pictures = judge.candidates.described

    def guessed(image_id: int) -> list[Guess]:
        return guesses(points, voters[image_id], image_id, pictures[image_id].features)

    def pose_of(guess: Guess) -> Pose | None:
        return fitted(points, guess.image_id, pictures[guess.image_id], guess.to_photo)

    found = worth_fitting(list(chain.from_iterable(in_parallel(guessed, voters))))
    places = places_of(filter(None, in_parallel(pose_of, found)))
    return list(in_parallel(judge.by_match, places))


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
        expected = {image_id: pose.to_photo for image_id, pose in place.poses.items()}
        closer = _matched_within(judge, points, place.frame, expected)
        place = max(place, closer, key=lambda each: each.score)
    return judge.by_looks(place) if HOPELESS <= place.score < SURE else place


def _place_in(judge: Judge, taken: Outlines, slot: Slot) -> Place:
    """One that repeats its neighbour is most likely the same picture, and is worth a close-up."""
    photo = judge.photo
    expected = {}
    for image_id in slot.beside.poses:
        box = box_around(silhouette(judge.candidates.thumbnail(image_id)))
        expected[image_id] = cv2.getPerspectiveTransform(box, slot.frame)
    points = close_up(photo.bitmap, slot.frame) if slot.repeats else photo.points
    place = _matched_within(judge, points, slot.frame, expected)
    return place if place.score >= SURE or taken.covering(place.frame) else judge.by_looks(place)


def _matched_within(
    judge: Judge, points: Points, frame: Floats, expected: dict[int, Array]
) -> Place:
    """The best place of the pictures in `expected`, and of those that the points there vote for."""
    candidates = judge.candidates
    rows = points.rows_around(frame)
    found = []
    for image_id in candidates.load([*expected, *candidates.voted(points.chosen(rows))]):
        picture = candidates.described[image_id]
        pose = (
            fitted(points, image_id, picture, expected[image_id]) if image_id in expected else None
        )
        for guess in [] if pose else guesses(points, rows, image_id, picture.features):
            pose = pose or fitted(points, image_id, picture, guess.to_photo)
        found += [pose] if pose else []
    return judge.by_match(next(iter(places_of(found)), Place(frame)), points)


def _claim(taken: Outlines, places: Iterable[Place]) -> list[Place]:
    """The surest first, each takes its outline unless another has."""
    claimed = []
    for place in sorted(places, key=lambda place: -place.score):
        if place.score >= HOPELESS and not taken.covering(place.outline(place.best)):
            taken.add(place.outline(place.best))
            claimed.append(place)
    return claimed
