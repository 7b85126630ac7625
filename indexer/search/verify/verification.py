"""Whether two pictures show the same surface, and how closely."""

import math
from dataclasses import dataclass, field

import numpy as np

from indexer.search.verify import outlines
from indexer.search.verify.appearance import Appearance, compare, worst_difference
from indexer.search.verify.geometry import Array, align, exact_matches, project
from indexer.search.verify.match import Match
from indexer.search.verify.pictures import Described
from model.features.pyramid import Floats

# A match is verified by this many inliers, if its pixels also agree this well.
VERIFIED_INLIERS = 10
VERIFIED_AGREEMENT = 0.35
RIVAL_AGREEMENT = 0.2

RIGID = 0.35  # from this `rigidity` on, a pair may be a copy

# A match this good needs no further search.
CLEAR_INLIERS = 20
CLEAR_AGREEMENT = 0.55

# A copy shows this share of the query, agrees this well in every part, and has its colours.
COPY_SHARE = 0.8
COPY_AGREEMENT = 0.7
OTHER_COLOURWAY = 0.12


def _nowhere() -> Floats:
    return np.empty((0, 2), np.float32)


@dataclass(frozen=True)
class Verification:
    match: Match = field(default_factory=lambda: Match(verified=False, inliers=0))
    appearance: Appearance = field(default_factory=Appearance)
    support: float = 0.0
    matched_share: float = 0.0  # of the points that both pictures have in the shared region
    coverage: float = 0.0  # the share of either picture's foreground that the other shows
    rigidity: float = 0.0  # the share of the inliers that lie just as in a copy
    alteration: float = 0.0  # how much its worst part differs, if it lies as a copy does
    share_of_query: float = 0.0  # of the query's foreground, that the candidate shows
    off_centre: float = 0.0  # from the query's centre to the candidate, over the query's size
    has_plain_ground: bool = False  # whether the candidate has, as a catalogue shot does
    is_upright: bool = False  # whether it matched the query as that is, not mirrored or inverted
    size: tuple[int, int] = (0, 0)  # the candidate's
    homography: Array = field(default_factory=lambda: np.eye(3))  # from the query to it

    # In the query's pixels.
    place: Floats | None = None  # the outline of the candidate's foreground
    footprint: Floats = field(default_factory=_nowhere)  # the same, also past the query's edges
    middle: Floats = field(default_factory=_nowhere)  # (2,): of the matched points

    @property
    def is_upright_match(self) -> bool:
        return self.is_upright and self.match.verified

    @property
    def may_rival(self) -> bool:
        """A near twin may agree too little to be verified, and still shows that there are twins."""
        return (
            self.match.inliers >= VERIFIED_INLIERS and self.appearance.agreement >= RIVAL_AGREEMENT
        )

    @property
    def is_clear(self) -> bool:
        return self.match.inliers >= CLEAR_INLIERS and self.appearance.agreement >= CLEAR_AGREEMENT

    @property
    def is_copy(self) -> bool:
        """Whether the candidate is the query's own picture, perhaps resized, cropped or toned."""
        return (
            self.rigidity >= RIGID
            and self.share_of_query >= COPY_SHARE
            and self.appearance.worst_agreement >= COPY_AGREEMENT
            and self.appearance.colour_gap <= OTHER_COLOURWAY
        )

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
        return unmirrored(project(backwards, outline).clip(0, ours.size))

    def unmirrored(outline: Floats) -> Floats:
        flipped = outline * [-1, 1] + [ours.size[0], 0]
        return (flipped if query.is_mirrored else outline).astype(np.float32)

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
        )
    their_area = max(outlines.area(theirs.foreground), 1)
    share_of_query = min(outlines.area(place) / max(outlines.area(ours.foreground), 1), 1)
    width, height = ours.size
    rigidity = exact / (alignment.inliers + VERIFIED_INLIERS)
    alteration = worst_difference(ours, theirs, alignment, region) if rigidity >= RIGID else 0.0
    return Verification(
        match,
        appearance,
        support=alignment.support,
        matched_share=alignment.inliers / findable,
        coverage=min(max(outlines.area(region) / their_area, share_of_query), 1),
        rigidity=rigidity,
        alteration=alteration,
        share_of_query=share_of_query,
        off_centre=outlines.distance(place, (width / 2, height / 2)) / math.sqrt(width * height),
        has_plain_ground=their_area < 0.95 * math.prod(theirs.size),
        is_upright=not (query.is_mirrored or query.is_inverted),
        size=theirs.size,
        homography=alignment.homography,
        place=place,
        footprint=unmirrored(outlines.seen_through(backwards, theirs.foreground, alignment.points)),
        middle=alignment.query_points.mean(axis=0),
    )
