"""Further places beside a unit: things on a shelf stand in rows, and repeat."""

from collections.abc import Iterator

import cv2
import numpy as np

from indexer.search.detect.candidates import Candidates
from indexer.search.detect.photo import Photo
from indexer.search.detect.places import Outlines, Place, places_of, upright, visible
from indexer.search.detect.poses import fitted, poses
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

_SQUARE = outlines.frame((1, 1))


def free_slots(photo: Photo, frame: Floats, taken: Outlines) -> Iterator[Floats]:
    """Regions of a unit's size to its left and right, and above and below if it repeats there."""
    to_photo = cv2.getPerspectiveTransform(_SQUARE, frame)
    for step in SIDEWAYS + STACKED:
        around = (_SQUARE - 0.5) * (1 + 2 * SLACK / TEMPLATE) + 0.5 + step
        if (around @ to_photo[2, :2] + 1).min() < 0.5:  # it reaches towards the horizon
            continue
        slot = project(to_photo, _SQUARE + step)
        is_seen = outlines.area(visible(slot, photo.bitmap)) >= VISIBLE * outlines.area(slot)
        if not is_seen or taken.covering(slot, TAKEN):
            continue
        if len(photo.rows_around(slot)) < TEXTURED * len(photo.rows_around(frame)):
            continue
        template = upright(photo.bitmap, frame, (TEMPLATE, TEMPLATE))
        side = TEMPLATE + 2 * SLACK
        strip = upright(photo.bitmap, project(to_photo, around), (side, side))
        _, best, _, at = cv2.minMaxLoc(cv2.matchTemplate(strip, template, cv2.TM_CCOEFF_NORMED))
        if best >= REPEAT:
            yield project(to_photo, _SQUARE + step + (np.array(at) - SLACK) / TEMPLATE)
        elif step in SIDEWAYS:
            yield slot


def place_in(photo: Photo, candidates: Candidates, slot: Floats, beside: Place) -> Place:
    """With the pictures that its own points vote for, and those of the unit beside it."""
    rows = photo.rows_around(slot)
    found = []
    for image_id in candidates.load([*beside.poses, *candidates.voted(photo.points(rows))]):
        picture = candidates.described[image_id].features
        filling = cv2.getPerspectiveTransform(outlines.frame(picture.size), slot)
        pose = fitted(photo, image_id, picture, filling)
        found += [pose] if pose else poses(photo, rows, image_id, picture)
    return next(iter(places_of(found)), Place(slot))
