"""What is known about a candidate of a rerank, as numbers for the fitted score."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, fields

import numpy as np

from indexer.search.score.closeness import Values
from indexer.search.verify import outlines
from indexer.search.verify.verification import OTHER_COLOURWAY, Verification

SAME_PLACE = 0.5  # the overlap in the query from which two matches compete
SAME_FRAMING = (0.6, 0.85)  # over these overlaps, two matches turn from views into near twins
WHOLE_QUERY = (0.6, 0.85)  # over these shares of the query, a snapshot turns into a scan
NEAR_VIEW = 0.3  # closeness
CHECKED_FROM = 0.4  # agreement
ENOUGH_PIXELS = 3000  # to judge the agreement of two pictures


@dataclass(frozen=True)
class Evidence:
    """Those in `AGAINST` speak against a match, and all others for it."""

    # From the descriptors: the log of how much nearer it is than most candidates.
    closeness: float = 0.0
    shared_neighbours: float = 0.0  # the same, each descriptor averaged with its nearest
    central_closeness: float = 0.0  # the same, for the middle of the query
    near_view: float = 0.0  # the part of the second that only another view of a scene reaches

    # From the local features.
    inliers: float = 0.0  # as a logarithm
    unseen_inliers: float = 0.0  # the same, as far as the thumbnail is too small to confirm them
    support: float = 0.0  # as a logarithm: matches that agree roughly
    matched_share: float = 0.0
    coverage: float = 0.0
    share_of_query: float = 0.0
    off_centre: float = 0.0

    # From the aligned pixels.
    agreement: float = 0.0
    worst_agreement: float = 0.0
    agreeing_area: float = 0.0  # as a logarithm
    colour_gap: float = 0.0
    print_gap: float = 0.0
    colour_lost: float = 0.0
    copy: float = 0.0  # how much it is like a copy of the query
    altered: float = 0.0  # the two align exactly but differ in one region, as filled-in forms do
    checked: float = 0.0  # how far the pixels have settled it, so that mere looks count for less

    # From the other matches.
    has_rival: float = 0.0  # 1 if a near twin matches as well, and less as it falls behind
    rival_agreement: float = 0.0  # how much better the best near twin agrees
    rival_inliers: float = 0.0
    rival_colour: float = 0.0
    twin_fits_better: float = 0.0  # see `TwinEvidence`
    twin_misfit: float = 0.0
    in_background: float = 0.0  # the log of how much larger a match elsewhere in the query is
    on_backdrop: float = 0.0  # 1 if only a backdrop that many images share matches

    # From the large model. A lead is over the best rival, and a margin over the field.
    likeness: float = 0.0  # the whitened cosine
    likeness_lead: float = 0.0
    likeness_margin: float = 0.0
    best_patches: float = 0.0  # see `PatchSimilarity`
    best_patches_margin: float = 0.0
    shared_patches_margin: float = 0.0


NAMES = tuple(field.name for field in fields(Evidence))
LIGHT_NAMES = NAMES[: NAMES.index("likeness")]  # those that need no large model
RIVAL_NAMES = ("has_rival", "rival_agreement", "rival_inliers", "rival_colour")
AGAINST = frozenset(
    {
        "off_centre",
        "colour_gap",
        "print_gap",
        "colour_lost",
        "altered",
        "checked",
        *RIVAL_NAMES,
        "twin_fits_better",
        "twin_misfit",
        "in_background",
        "on_backdrop",
    }
)


def of_match(found: Verification) -> dict[str, float]:
    """The fields that follow from one verification."""
    appearance = found.appearance
    inliers = math.log1p(found.match.inliers)
    agreement = max(appearance.agreement, 0)
    # A snapshot may happen to lie as a copy does, and then differs by its stickers and glare.
    fills_the_query = float(np.interp(found.share_of_query, WHOLE_QUERY, (0, 1)))
    is_same_colour = appearance.colour_gap <= OTHER_COLOURWAY
    return {
        "inliers": inliers,
        "unseen_inliers": inliers
        * found.share_of_query
        * max(1 - appearance.pixels / ENOUGH_PIXELS, 0),
        "support": math.log1p(found.support),
        "matched_share": math.sqrt(found.matched_share),
        "coverage": found.coverage,
        "share_of_query": math.sqrt(found.share_of_query),
        "off_centre": math.sqrt(found.off_centre),
        "agreement": agreement,
        "worst_agreement": max(appearance.worst_agreement, 0),
        "agreeing_area": math.log1p(appearance.agreeing_area / 50),
        "colour_gap": math.sqrt(appearance.colour_gap),
        "print_gap": math.sqrt(appearance.print_gap),
        "colour_lost": appearance.colour_lost,
        "copy": found.rigidity * agreement**2 * is_same_colour,
        "altered": found.rigidity * found.alteration * fills_the_query,
        "checked": max(agreement - CHECKED_FROM, 0) * found.match.verified,
    }


def of_closeness(values: Values) -> dict[str, float]:
    """The fields that follow from one row of `closeness`."""
    row = [*values.tolist(), max(float(values[1]) - NEAR_VIEW, 0)]
    return dict(zip(NAMES, row, strict=False))


def of_rivals(own: Verification, others: Iterable[Verification]) -> dict[str, float]:
    """The fields that follow from the query's other matches."""
    if own.place is None:
        return {}
    largest = area = outlines.area(own.place) + 1
    leads = np.zeros(len(RIVAL_NAMES))
    for other in others:
        if other.place is None:
            continue
        if outlines.overlap(own.place, other.place) < SAME_PLACE:
            largest = max(largest, outlines.area(other.place))
            continue
        has_colour = other.appearance.colour_lost < 0.5
        colour = math.sqrt(own.appearance.colour_gap) - math.sqrt(other.appearance.colour_gap)
        theirs = [
            min(other.strength / max(own.strength, 1e-3), 1),
            other.appearance.agreement - own.appearance.agreement,
            math.log(other.match.inliers / own.match.inliers),
            colour * has_colour,
        ]
        leads = np.maximum(leads, _rivalry(own, other) * np.array(theirs))
    in_background = min(math.log(largest / area), 3)
    return dict(zip(RIVAL_NAMES, leads.tolist(), strict=True), in_background=in_background)


def _rivalry(own: Verification, other: Verification) -> float:
    """1 for near twins, of which at most one is right, and 0 for two views of one thing.

    Twins are catalogue shots on a plain ground, or are framed alike. Views are framed otherwise.
    """
    if own.has_plain_ground and other.has_plain_ground:
        return 1.0
    overlap = outlines.similarity(own.footprint, other.footprint)
    return float(np.interp(overlap, SAME_FRAMING, (0, 1)))
