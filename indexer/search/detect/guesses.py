"""Roughly where a stored picture lies in a photo, as often as it does.

Each match of two points implies a position, a size and a rotation of the whole picture. Matches
that imply about the same are one unit: a Hough transform, as in Lowe (2004).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from indexer.search.detect.points import Points, Positions, Rows
from indexer.search.detect.poses import SMALLEST, Matches, distinct
from indexer.search.detect.regions import Outlines, grown
from indexer.search.verify.geometry import FEWEST, Array, project
from indexer.search.verify.verification import CLEAR_INLIERS
from model.features.local import LocalFeatures
from model.features.pyramid import Floats

VOTING_SIMILARITY = 0.58  # fainter matches are mostly chance, and only join a fit
POSITION_BIN = 0.2  # of the object's size, which is the square root of its area
TOLERANCE = 0.05  # the same
SIZE_BINS = 2  # in an octave
TURN_BINS = 12
LEAST_PEAK = 2.5  # the weight of a bin that is worth a look
FEWEST_AGREEING = 4
OVERSHADOWED = 0.25  # of the best guess's matches. One with fewer at its place is not fitted

_NEARBY_BINS = np.array(list(product((0, 1), repeat=4))).T[:, :, None]


@dataclass(frozen=True)
class Guess:
    image_id: int
    to_photo: Array  # (3, 3): a turn, a scale and a shift
    frame: Floats  # (4, 2): where that takes the box around the picture's points
    matches: int  # that agree with it


def guesses(points: Points, rows: Rows, image_id: int, picture: LocalFeatures) -> list[Guess]:
    """Each place of a picture that the points `rows` of the photo point to."""
    if min(len(rows), len(picture)) < FEWEST:
        return []
    matches = Matches.of(points, rows, picture, VOTING_SIMILARITY)
    is_free = np.ones(len(matches.weights), bool)
    positions = Positions(matches.ours[:, :2])
    taken = Outlines()
    found = []
    for peak in _peaks(matches):
        if 2 * np.count_nonzero(is_free[peak]) < len(peak):
            continue
        guess = _guess(matches, peak[is_free[peak]], image_id)
        is_free[peak] = False
        if guess is None or taken.covering(guess.frame):
            continue
        found.append(guess)
        taken.add(guess.frame)
        if guess.matches >= CLEAR_INLIERS:  # the other matches there are chance
            is_free[positions.rows_within(grown(guess.frame, -TOLERANCE))] = False
    return found


def worth_fitting(found: list[Guess]) -> list[Guess]:
    """Not those that share only a logo with a picture that matches there as a whole."""
    kept: list[Guess] = []
    taken = Outlines()
    for guess in sorted(found, key=lambda guess: -guess.matches):
        covering = taken.covering(guess.frame)
        if not covering or guess.matches >= OVERSHADOWED * kept[covering[0]].matches:
            kept.append(guess)
            taken.add(guess.frame)
    return kept


def _peaks(matches: Matches) -> Iterator[Rows]:
    """The sets of matches that agree on a pose, the heaviest first. They overlap."""
    if len(matches.weights) < FEWEST:
        return
    zooms = matches.ours[:, 2] / matches.theirs[:, 2]
    turns = matches.ours[:, 3] - matches.theirs[:, 3]
    to_middle = complex(*matches.box.mean(axis=0)) - (
        matches.theirs[:, 0] + 1j * matches.theirs[:, 1]
    )
    middles = matches.ours[:, 0] + 1j * matches.ours[:, 1] + zooms * np.exp(1j * turns) * to_middle
    sizes = zooms * matches.side

    # Each match counts in the two nearest bins of each of the four dimensions.
    level = np.floor(SIZE_BINS * np.log2(sizes)).astype(np.int64) + _NEARBY_BINS[0]
    turn = np.floor(turns / (2 * np.pi) * TURN_BINS).astype(np.int64) + _NEARBY_BINS[1]
    steps = POSITION_BIN * np.exp2(level / SIZE_BINS, dtype=np.float32)
    x = np.floor(middles.real / steps).astype(np.int64) + _NEARBY_BINS[2]
    y = np.floor(middles.imag / steps).astype(np.int64) + _NEARBY_BINS[3]
    keys = ((x << 32) + (y << 12) + (level << 4) + turn % TURN_BINS).ravel()

    order = np.argsort(keys)
    starts = np.flatnonzero(np.diff(keys[order], prepend=np.iinfo(np.int64).min // 2))
    members = order % len(sizes)
    sums = np.add.reduceat((matches.weights * (sizes >= SMALLEST))[members], starts)
    ends = np.append(starts[1:], len(keys))
    heavy = np.flatnonzero(sums >= LEAST_PEAK)
    for peak in heavy[np.argsort(-sums[heavy], kind="stable")]:
        yield members[starts[peak] : ends[peak]]


def _guess(matches: Matches, rows: Rows, image_id: int) -> Guess | None:
    """The transform that most of `rows` follow."""
    ours = matches.ours[rows]
    theirs = matches.theirs[rows]
    if len(set(theirs[:, 0].tolist())) < FEWEST_AGREEING:  # a pattern that repeats one point
        return None
    size = matches.side * float(ours[:, 2].sum() / theirs[:, 2].sum())
    matrix, kept = cv2.estimateAffinePartial2D(
        theirs[:, :2].copy(),
        ours[:, :2].copy(),
        ransacReprojThreshold=TOLERANCE * size,
        maxIters=50,
        refineIters=0,
    )
    agreeing = 0 if matrix is None else len(distinct(theirs[kept.ravel() > 0], matches.side))
    if agreeing < FEWEST_AGREEING:
        return None
    to_photo = np.vstack([matrix, [0, 0, 1]])
    return Guess(image_id, to_photo, project(to_photo, matches.box), agreeing)
