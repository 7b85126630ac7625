"""From each picture's links to groups, by agglomerative clustering. Links are log odds."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

Links = Mapping[str, float]  # one picture's, by the picture that each leads to

JOINING = -2.0  # a confidence of 0.12, with which a picture may join a group that agrees on it
ALONE = -0.85  # 0.3, with which two pictures start a group
CLEAR = 0.85  # 0.7, with which two groups always merge
LOOSER = 2.0  # below that, the links between them may be only so much weaker than those within
UNRELATED = JOINING - 3  # what a pair without a link counts as
SURE = JOINING + 5  # no link counts for more, so that one cannot outweigh many

COPY = 30.0  # the link to a copy of the picture itself

CROWDED = 6  # clear links. A picture with so many had no room to name all of its group
UNRETURNED = 4.0  # how much weaker the link is taken to be that such a picture left out
ENOUGH = 6  # links, between groups of any size


class _Pair(NamedTuple):
    strength: float
    pictures: tuple[str, str]


@dataclass
class _Tie:
    """The pairs between two clusters."""

    pairs: list[_Pair] = field(default_factory=list)
    total: float = 0.0  # of their strengths above `UNRELATED`


@dataclass
class _Cluster:
    pictures: list[str]
    is_fixed: bool
    cohesion: float = -math.inf  # the support of its last merge, if it has had one
    ties: dict[int, _Tie] = field(default_factory=dict)  # by the other cluster's number


def cluster(links: Mapping[str, Links], fixed: Iterable[list[str]] = ()) -> list[list[str]]:
    """Every picture of `links` in one list. Those of `fixed` may grow, but never join.

    A picture and its copies count once, since their links are no independent evidence.
    """
    fixed = list(fixed)
    first_copy = _first_copies(links, fixed)
    copies: dict[str, list[str]] = defaultdict(list)
    for picture, first in first_copy.items():
        copies[first].append(picture)
    strengths: dict[tuple[str, str], list[float]] = defaultdict(list)
    for strength, pictures in _pairs(links):
        one, other = sorted(first_copy[picture] for picture in pictures)
        strengths[one, other].append(strength)
    pairs = [_Pair(fmean(values), pictures) for pictures, values in strengths.items()]
    seeds = [sorted({first_copy[picture] for picture in pictures}) for pictures in fixed]
    return [
        [picture for first in group for picture in copies[first]]
        for group in _agglomerate(copies, pairs, seeds)
    ]


def _first_copies(links: Mapping[str, Links], fixed: list[list[str]]) -> dict[str, str]:
    """For each picture, the one that stands for all its copies, by union-find."""
    parents = {picture: picture for picture in sorted(links)}
    places = {picture: number for number, pictures in enumerate(fixed) for picture in pictures}

    def root(picture: str) -> str:
        while parents[picture] != picture:
            parents[picture] = parents[parents[picture]]
            picture = parents[picture]
        return picture

    for picture in parents:
        for other, odds in links[picture].items():
            if odds >= COPY and other in parents:
                kept, absorbed = sorted(map(root, (picture, other)), key=places.__contains__)[::-1]
                if absorbed not in places or places[absorbed] == places[kept]:
                    parents[absorbed] = kept
    return {picture: root(picture) for picture in parents}


def _agglomerate(
    pictures: Iterable[str], pairs: list[_Pair], fixed: list[list[str]]
) -> list[list[str]]:
    clusters = [
        _Cluster(seed, is_fixed=True, cohesion=CLEAR if len(seed) > 1 else -math.inf)
        for seed in fixed
    ]
    free = {*pictures}.difference(*fixed)
    clusters += [_Cluster([picture], is_fixed=False) for picture in sorted(free)]
    numbers = {picture: number for number, each in enumerate(clusters) for picture in each.pictures}
    for pair in pairs:
        first, second = (numbers[picture] for picture in pair.pictures)
        if first != second:
            _tie(clusters, first, second, _Tie([pair], pair.strength - UNRELATED))

    def entry(first: int, second: int) -> tuple[float, int, int]:
        """The pairs of clusters with the best mean link come first."""
        sizes = len(clusters[first].pictures) * len(clusters[second].pictures)
        return -clusters[first].ties[second].total / sizes, first, second

    queue = [entry(a, b) for a, each in enumerate(clusters) for b in each.ties if a < b]
    heapq.heapify(queue)
    while queue:
        waiting = _, first, second = heapq.heappop(queue)
        if second not in clusters[first].ties:
            continue  # one of them has been absorbed
        if entry(first, second) > waiting:  # one of them has grown
            heapq.heappush(queue, entry(first, second))
            continue
        for changed in _merge_if_supported(clusters, first, second):
            heapq.heappush(queue, entry(*changed))
    return [each.pictures for each in clusters if each.pictures]


def _pairs(links: Mapping[str, Links]) -> Iterable[_Pair]:
    """A pair's strength is the mean of its two links, so each picture must name the other."""
    crowded = {
        picture
        for picture, own in links.items()
        if sum(odds >= CLEAR for odds in own.values()) >= CROWDED
    }
    for picture in sorted(links):
        for other, odds in links[picture].items():
            if other not in links or (picture in links[other] and other < picture):
                continue
            there = min(odds, SURE)
            guess = max(there - UNRETURNED, UNRELATED) if other in crowded else UNRELATED
            back = links[other].get(picture, guess)
            yield _Pair((there + min(back, SURE)) / 2, (picture, other))


def _tie(clusters: list[_Cluster], first: int, second: int, added: _Tie) -> None:
    tie = clusters[first].ties.setdefault(second, _Tie())
    clusters[second].ties[first] = tie
    tie.pairs += added.pairs
    tie.total += added.total


def _merge_if_supported(clusters: list[_Cluster], first: int, second: int) -> list[tuple[int, int]]:
    """Returns the pairs of clusters that have gained links."""
    if len(clusters[first].pictures) < len(clusters[second].pictures):
        first, second = second, first
    kept = clusters[first]
    absorbed = clusters[second]
    if kept.is_fixed and absorbed.is_fixed:
        return []
    support = _support(kept.ties[second].pairs, len(kept.pictures), absorbed.pictures)
    if support < _least_support(kept, absorbed):
        return []

    kept.pictures += absorbed.pictures
    kept.is_fixed |= absorbed.is_fixed
    kept.cohesion = support
    clusters[second] = _Cluster([], is_fixed=False)
    changed = []
    for other, tie in absorbed.ties.items():
        del clusters[other].ties[second]
        if other != first:
            _tie(clusters, first, other, tie)
            changed.append((first, other))
    return changed


def _least_support(larger: _Cluster, smaller: _Cluster) -> float:
    if len(larger.pictures) == 1:
        return ALONE
    as_within = min(larger.cohesion, smaller.cohesion) - LOOSER
    return min(max(as_within, JOINING), CLEAR)


def _support(pairs: list[_Pair], larger: int, smaller: list[str]) -> float:
    """The mean of the better half of all the pairs between two clusters.

    Two groups must do without the picture that links them best, which may show both things.
    """
    if len(smaller) == 1:
        return _mean_of_best(pairs, larger)
    totals: dict[str, float] = defaultdict(float)
    for pair in pairs:
        for picture in pair.pictures:
            totals[picture] += pair.strength - UNRELATED
    bridge = max(totals, key=totals.__getitem__)
    left = larger * len(smaller) - (larger if bridge in smaller else len(smaller))
    return _mean_of_best([pair for pair in pairs if bridge not in pair.pictures], left)


def _mean_of_best(pairs: list[_Pair], possible: int) -> float:
    count = min(math.ceil(possible / 2), ENOUGH)
    best = heapq.nlargest(count, (pair.strength for pair in pairs))
    return (sum(best) + UNRELATED * (count - len(best))) / count
