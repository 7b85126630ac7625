"""Taking a backdrop or a watermark out of a query.

What many stored images share is no evidence for one of them. Several matches lie on a backdrop
if they have part of the query in common, exactly, and each shows something else in its middle.
Other views of one scene do not: they agree only roughly, and they agree in the middle too.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from indexer.search.verify import stack
from indexer.search.verify.geometry import project
from indexer.search.verify.pictures import Bitmap
from indexer.search.verify.twins import Thumbnails
from indexer.search.verify.verification import RIGID, VERIFIED_INLIERS, Verification
from model.features.pyramid import Floats

Mask = NDArray[np.bool_]

FEWEST_FIXED = 3  # images that have the shared part in one place, as from a tripod
FEWEST = 6  # images, where it moves from one to the next
MOST = 10  # that are compared
FIXED = 0.02  # the share of the frame by which it may move
CANVAS_SIDE = 224
EXACT = 0.8  # the median correlation of the part that they share, at least
ALIKE = 0.6  # the correlation from which two spots count as the same
UNLIKE = 0.45  # and below which they count as different
OWN_SHARE = 0.05  # of the middle, in which the images must differ from one another
OWN_AGREEMENT = 0.4  # with the query there, from which an image shows the query's own subject


def without_backdrop(
    query: Bitmap, thumbnails: Thumbnails, matches: Iterable[tuple[int, Verification]]
) -> Bitmap | None:
    """The query with the shared part painted over, or None if the matches share no backdrop."""
    sharers = sorted(filter(_may_share, matches), key=lambda item: -item[1].match.inliers)[:MOST]
    if len(sharers) < FEWEST and not _are_fixed(sharers):
        return None
    scale = CANVAS_SIDE / max(query.size)
    width, height = (max(round(side * scale), 16) for side in query.size)
    to_canvas = np.diag([width / query.size[0], height / query.size[1], 1])
    ours, _ = stack.layer(query, to_canvas, (width, height))
    layers = [
        stack.layer(
            thumbnails(image_id), to_canvas @ np.linalg.inv(found.homography), (width, height)
        )
        for image_id, found in sharers
    ]
    theirs = [marks * reached for marks, reached in layers]
    reached = np.sum([reached for _, reached in layers], axis=0) >= FEWEST_FIXED
    with_query = np.array([stack.correlation(ours, marks) for marks in theirs])
    shared = (with_query > ALIKE).sum(axis=0) >= max(2, len(theirs) / 4)
    if not shared.any() or not _differ_in_the_middle(theirs, shared, reached):
        return None

    subject = ~shared & reached & (stack.energy(ours) > stack.MARKED)
    if not subject.any() or with_query[:, subject].mean(axis=1).max() >= OWN_AGREEMENT:
        return None  # they are near twins, and one of them is the query's subject
    return _painted_over(query, _kept(subject))


def _may_share(item: tuple[int, Verification]) -> bool:
    found = item[1]
    # Near twins on white share their design, but a snapshot of one does not lie as a copy does.
    is_catalogue_shot = found.has_plain_ground and found.rigidity < RIGID
    return found.is_upright and found.match.inliers >= VERIFIED_INLIERS and not is_catalogue_shot


def _are_fixed(sharers: list[tuple[int, Verification]]) -> bool:
    """Whether enough of them have the best one's matched points in the same place of the frame."""
    if len(sharers) < FEWEST_FIXED:
        return False
    middle = sharers[0][1].middle[None]
    places = [project(found.homography, middle)[0] / found.size for _, found in sharers]
    return sum(np.abs(place - places[0]).max() <= FIXED for place in places) >= FEWEST_FIXED


def _differ_in_the_middle(layers: list[Floats], shared: Mask, reached: Mask) -> bool:
    """Whether most pairs agree exactly in the shared part, and differ in the middle."""
    height, width = shared.shape
    middle = np.s_[height // 5 : -height // 5, width // 5 : -width // 5]
    verdicts = []
    for first, second in zip(layers, [*layers[1:], layers[0]], strict=True):
        # Another colour may turn light marks dark, and is no other pattern.
        alike = np.abs(stack.correlation(first, second))
        is_marked = np.maximum(stack.energy(first), stack.energy(second)) > stack.MARKED
        differing = is_marked & reached & (alike < UNLIKE)
        verdicts.append(np.median(alike[shared]) >= EXACT and differing[middle].mean() >= OWN_SHARE)
    return bool(np.mean(verdicts) > 0.5)


def _kept(subject: Mask) -> Mask:
    """The subject without stray spots, and with the plain parts that it surrounds."""
    solid = cv2.morphologyEx(subject.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    solid = cv2.morphologyEx(solid, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    contours, _ = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    largest = max(map(cv2.contourArea, contours), default=0)
    for contour in contours:
        is_stray = cv2.contourArea(contour) < largest / 5
        cv2.drawContours(solid, [contour], 0, int(not is_stray), cv2.FILLED)
    return np.asarray(solid > 0)


def _painted_over(query: Bitmap, kept: Mask) -> Bitmap:
    inside = cv2.resize(kept.astype(np.uint8), query.pixels.shape[1::-1]) > 0
    ground = np.median(query.pixels[~inside], axis=0) if not inside.all() else 0
    return Bitmap(np.where(inside[..., None], query.pixels, ground).astype(np.uint8), query.size)
