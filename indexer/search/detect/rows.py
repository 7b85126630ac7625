"""What a unit says of those beside it: things on a shelf stand in rows, and repeat."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from indexer.search.detect.photo import Photo
from indexer.search.detect.places import Place
from indexer.search.detect.regions import (
    UNIT_SQUARE,
    Outlines,
    grown,
    sides_of,
    squared_with,
    upright,
    visible,
)
from indexer.search.verify import outlines
from indexer.search.verify.geometry import project
from model.features.pyramid import Floats

SIDEWAYS = ((-1, 0), (1, 0))
STACKED = ((0, -1), (0, 1))
TAKEN = 0.3  # the share of a slot that another unit may cover
VISIBLE = 0.5  # the share of it that lies in the photo, at least
TEXTURED = 0.4  # the share of the unit's number of points that a slot needs

TEMPLATE = 32  # pixels a side
SLACK = 10  # of those, by which a repeat may be out of line
REPEAT = 0.6  # the correlation from which a slot shows the same again

WHOLE = 0.65  # the agreement from which a pose gives the outline well
MOST_TURN = math.radians(20)  # between two packs that stand alike
NEAR = 4.0  # sizes of a unit, within which another shows how things stand


@dataclass(frozen=True)
class Slot:
    """Where a further unit may stand."""

    frame: Floats  # (4, 2)
    beside: Place
    repeats: bool  # whether it looks just like that one


def free_slots(photo: Photo, place: Place, taken: Outlines) -> Iterator[Slot]:
    """Regions of a unit's size to its left and right, and above and below if it repeats there."""
    frame = place.frame
    to_photo = cv2.getPerspectiveTransform(UNIT_SQUARE, frame)
    for step in SIDEWAYS + STACKED:
        around = grown(UNIT_SQUARE, SLACK / TEMPLATE) + step
        if (around @ to_photo[2, :2] + 1).min() < 0.5:  # it reaches towards the horizon
            continue
        slot = project(to_photo, UNIT_SQUARE + step)
        is_seen = outlines.area(visible(slot, photo.bitmap)) >= VISIBLE * outlines.area(slot)
        if not is_seen or taken.covering(slot, TAKEN):
            continue
        if len(photo.points.rows_around(slot)) < TEXTURED * len(photo.points.rows_around(frame)):
            continue
        template = upright(photo.bitmap, frame, (TEMPLATE, TEMPLATE))
        side = TEMPLATE + 2 * SLACK
        strip = upright(photo.bitmap, project(to_photo, around), (side, side))
        _, best, _, at = cv2.minMaxLoc(cv2.matchTemplate(strip, template, cv2.TM_CCOEFF_NORMED))
        if best >= REPEAT:
            shift = step + (np.array(at) - SLACK) / TEMPLATE
            yield Slot(project(to_photo, UNIT_SQUARE + shift), place, repeats=True)
        elif step in SIDEWAYS:
            yield Slot(slot, place, repeats=False)


def square_up(places: list[Place]) -> None:
    """Turn the outline of a pack that matches only in part to stand as the nearest whole one does.

    A logo that is tilted in a new design takes the pose with it. No confidence changes.
    """
    whole = np.array([place.frame for place in places if place.agreement >= WHOLE])
    for place in places if len(whole) else []:
        if place.agreement >= WHOLE or any(each.has_plain_ground for each in place.found.values()):
            continue
        distances = np.linalg.norm((whole - place.frame).mean(axis=1), axis=1)
        guide = whole[distances.argmin()]
        turn = np.angle(sides_of(place.frame)[0] / sides_of(guide)[0])
        if distances.min() < NEAR * math.sqrt(outlines.area(place.frame)) and abs(turn) < MOST_TURN:
            place.squared = squared_with(place.frame, guide)
