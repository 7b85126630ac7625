"""Whether two pictures show the same surface, and how closely."""

import math
from dataclasses import dataclass, field

import numpy as np

from indexer.search.types import Match
from indexer.search.verify import outlines
from indexer.search.verify.appearance import Appearance, compare, worst_difference
from indexer.search.verify.geometry import align, exact_matches, project
from indexer.search.verify.pictures import Described
from model.features.pyramid import Floats

# A match is verified by this many inliers, if its pixels also agree this well.
VERIFIED_INLIERS = 10
VERIFIED_AGREEMENT = 0.35

RIGID = 0.35  # from this `rigidity` on, a pair may be a copy


@dataclass(frozen=True)
class Verification:
    match: Match = field(default_factory=lambda: Match(verified=False, inliers=0))
    appearance: Appearance = field(default_factory=Appearance)
    support: float = 0.0
    matched_share: float = 0.0  # of the points that both pictures have in the shared region
    coverage: float = 0.0  # the share of either picture's foreground that the other shows
    rigidity: float = 0.0  # the share of the inliers that lie just as in a copy
    alteration: float = 0.0  # how much its worst part differs, if it lies as a copy does
    place: Floats | None = None  # the outline of the candidate's foreground in the query

    @property
    def strength(self) -> float:
        """For choosing between two attempts on one pair."""
        return math.sqrt(self.match.inliers) * self.appearance.agreement


def verify(query: Described, candidate: Described) -> Verification:
    alignment = align(query.features, candidate.features)
    if alignment is None:
        return Verification()
    ours = query.bitmap
    theirs = candidate.bitmap
    backwards = np.linalg.inv(alignment.homography)

    def in_query(outline: Floats) -> Floats:
        moved = project(backwards, outline).clip(0, ours.size).astype(np.float32)
        if query.is_mirrored:
            moved[:, 0] = ours.size[0] - moved[:, 0]
        return moved

    region = outlines.shared_region(alignment, ours.foreground, theirs.foreground)
    appearance = compare(ours, theirs, alignment, region)
    place = in_query(region)
    findable = min(
        outlines.count_within(region, candidate.features.frames[:, :2]),
        outlines.count_within(project(backwards, region), query.features.frames[:, :2]),
    )
    findable = max(findable, alignment.inliers) + VERIFIED_INLIERS

    match = Match(verified=False, inliers=alignment.inliers)
    has_enough = alignment.inliers >= VERIFIED_INLIERS
    exact = exact_matches(alignment, theirs.size) if has_enough else 0
    if has_enough and appearance.agreement >= VERIFIED_AGREEMENT:
        frames = outlines.frame(ours.size), outlines.frame(theirs.size)
        shared = outlines.shared_region(alignment, *frames)
        match = Match(
            verified=True,
            inliers=alignment.inliers,
            outline=outlines.rounded(shared),
            query_outline=outlines.rounded(in_query(shared)),
            colour_gap=appearance.colour_gap,
            print_gap=appearance.print_gap,
            exact_share=exact / findable,
        )
    coverage = max(
        outlines.area(region) / max(outlines.area(theirs.foreground), 1),
        outlines.area(place) / max(outlines.area(ours.foreground), 1),
    )
    rigidity = exact / (alignment.inliers + VERIFIED_INLIERS)
    alteration = worst_difference(ours, theirs, alignment, region) if rigidity >= RIGID else 0.0
    return Verification(
        match,
        appearance,
        support=alignment.support,
        matched_share=alignment.inliers / findable,
        coverage=min(coverage, 1),
        rigidity=rigidity,
        alteration=alteration,
        place=place,
    )
