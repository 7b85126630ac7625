"""Ranking images by the query's points that find a near neighbour in them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from indexer.execution.threads import with_idle_cores
from indexer.records import Ids
from indexer.search.votes.segment import Segment
from model.features.local import LocalFeatures
from model.features.quantiser import CELLS, Cells, shipped
from model.features.stored import SCALE_STEPS

Rows = NDArray[np.intp]
Weights = NDArray[np.float64]

CENTROIDS_EACH = 5  # of each half, so 25 cells of a point are considered
PROBES = 8  # of those are read, on average
BUDGET = 1200  # stored points that are compared with each point of the query, on average
CROWDED_CELL = 0.015  # what each e-fold of a cell's length adds to its distance

FALLOFF = 16.0  # bits
TURNS = 12  # bins of rotation
ZOOMS = 32  # bins of scale, an octave each


class InvertedLists:
    """Segments that are searched as one."""

    def __init__(self, segments: Sequence[Segment], earlier: "InvertedLists | None" = None) -> None:
        """`earlier` spares counting the segments that it has too."""
        self.segments = tuple(segments)
        self.lengths: NDArray[np.int32] = (
            np.zeros(CELLS, np.int32) if earlier is None else earlier.lengths.copy()
        )
        before = {id(segment): segment for segment in earlier.segments} if earlier else {}
        for segment in self.segments:
            if before.pop(id(segment), None) is None:
                self.lengths[segment.cells] += np.diff(segment.starts).astype(np.int32)
        for segment in before.values():
            self.lengths[segment.cells] -= np.diff(segment.starts).astype(np.int32)

    @property
    def last_batch(self) -> int:
        return self.segments[-1].span.until if self.segments else 0


@dataclass(frozen=True)
class _Neighbours:
    """Pairs of a query's point and a stored point with a near signature. Arrays are (N,)."""

    rows: Rows  # in the query
    points: Rows  # a number for each stored point
    bits: Rows  # that differ
    ids: Ids
    scales: Cells
    angles: Cells


def vote(
    lists: InvertedLists, query: LocalFeatures, without: Sequence[int], among: Ids | None
) -> tuple[Ids, Weights]:
    """The images that got any vote, best first, and their votes.

    Those in `without`, or not in `among`, count as absent, and take no votes from the others.
    """
    rows, cells = _probes(lists, query)
    if not len(rows):
        return np.empty(0, np.int64), np.empty(0)
    signatures = shipped().signatures(query.descriptors, rows, cells)
    compared = int(lists.lengths[cells].sum())

    def scan(number: int) -> _Neighbours:
        segment = lists.segments[number]
        probes, points, bits = segment.near(cells, signatures, compared)
        return _Neighbours(rows[probes], (number << 32) + points, bits, *segment.describe(points))

    parts = with_idle_cores(scan, range(len(lists.segments)))
    found = _Neighbours(*map(np.concatenate, zip(*(vars(p).values() for p in parts), strict=True)))
    if without or among is not None:
        is_present = ~np.isin(found.ids, without)
        if among is not None:
            is_present &= np.isin(found.ids, among)
        found = _Neighbours(*(column[is_present] for column in vars(found).values()))
    return _best_bins(found, _weights(found), query)


def _probes(lists: InvertedLists, query: LocalFeatures) -> tuple[Rows, Cells]:
    """The nearest and shortest lists that fit the budget, which bounds the time at any size."""
    cells, excess = shipped().nearest_cells(query.descriptors, CENTROIDS_EACH)
    cells = cells.ravel()
    lengths = lists.lengths.take(cells)
    filled = np.flatnonzero(lengths)
    costs = excess.ravel()[filled] + CROWDED_CELL * np.log(lengths[filled], dtype=np.float32)
    chosen = filled[np.argsort(costs)[: PROBES * len(query)]]
    chosen = chosen[np.cumsum(lengths[chosen]) <= BUDGET * len(query)]
    chosen = chosen[np.argsort(cells[chosen])]
    return chosen // CENTROIDS_EACH**2, cells[chosen]


def _weights(found: _Neighbours) -> Weights:
    """Near signatures count most. Repeated patterns, such as text or tiles, count little."""
    weights = np.exp(-((found.bits / FALLOFF) ** 3))
    in_one_image = _share(weights, found.ids << 16 | found.rows)
    of_one_point = _share(weights, found.points)
    over_all_images = np.bincount(found.rows, weights)[found.rows]
    return np.asarray(weights * in_one_image * of_one_point / np.sqrt(1 + over_all_images))


def _share(weights: Weights, keys: Rows) -> Weights:
    """Each weight's share among those of its key."""
    groups = np.unique(keys, return_inverse=True)[1]
    return np.asarray(weights / np.bincount(groups, weights)[groups])


def _best_bins(found: _Neighbours, weights: Weights, query: LocalFeatures) -> tuple[Ids, Weights]:
    """An image scores its best 2 x 2 bins of rotation and scale: true matches agree on both."""
    _, _, sigmas, angles = query.frames.T
    turn = np.floor((found.angles / 128 - angles[found.rows] / (2 * np.pi)) * TURNS).astype(int)
    zoom = np.floor(found.scales / SCALE_STEPS - np.log2(sigmas)[found.rows]).astype(int)
    keys = [
        (found.ids * TURNS + (turn + left) % TURNS) * ZOOMS + (zoom + down) % ZOOMS
        for left in (0, 1)
        for down in (0, 1)
    ]
    bins, members = np.unique(np.concatenate(keys), return_inverse=True)
    sums = np.bincount(members, np.tile(weights, 4))
    ids = bins // (TURNS * ZOOMS)
    firsts = np.flatnonzero(np.diff(ids, prepend=-1))
    votes = np.maximum.reduceat(sums, firsts) if len(firsts) else np.empty(0)
    order = np.argsort(-votes, kind="stable")[: np.count_nonzero(votes)]
    return ids[firsts][order], votes[order]
