"""The places of a photo, each with the stored pictures that compete for it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from indexer.search.detect.points import Points
from indexer.search.detect.poses import Pose
from indexer.search.detect.regions import Outlines, silhouette, visible
from indexer.search.score.evidence import WHOLE_QUERY
from indexer.search.verify import outlines
from indexer.search.verify.appearance import compare, worst_difference
from indexer.search.verify.geometry import exact_matches, project
from indexer.search.verify.match import Match
from indexer.search.verify.pictures import Bitmap, Described
from indexer.search.verify.verification import (
    RIGID,
    VERIFIED_AGREEMENT,
    VERIFIED_INLIERS,
    Verification,
)
from model.features.pyramid import Floats

MOST_CONTENDERS = 12
CONTENDING = 0.3  # the share of the best pose's inliers that another at its place needs
SAME_OUTLINE = 0.4  # intersection over union


@dataclass
class Place:
    """Where one unit may be. The dicts are by image id."""

    frame: Floats  # (4, 2): of its best pose, or where a unit is expected
    poses: dict[int, Pose] = field(default_factory=dict)  # the best first
    found: dict[int, Verification] = field(default_factory=dict)
    evidence: dict[int, dict[str, float]] = field(default_factory=dict)  # of each match alone
    scores: dict[int, float] = field(default_factory=dict)  # log odds that the unit is that image
    squared: Floats | None = None  # its outline, where no pose gives that well

    @property
    def best(self) -> int:
        return max(self.scores, key=self.scores.__getitem__)

    @property
    def score(self) -> float:
        return max(self.scores.values(), default=-math.inf)

    def outline(self, image_id: int) -> Floats:
        """Of the unit, if it is that image. It may reach past the photo's edges."""
        if self.squared is not None:
            return self.squared
        found = self.found.get(image_id) or next(iter(self.found.values()), None)
        return self.frame if found is None else found.footprint

    @property
    def agreement(self) -> float:
        return max((found.appearance.agreement for found in self.found.values()), default=0)

    @property
    def inliers(self) -> int:
        return max((pose.alignment.inliers for pose in self.poses.values()), default=0)


def places_of(poses: Iterable[Pose]) -> list[Place]:
    """Poses with about one outline share a place. Places may still overlap."""
    places: list[Place] = []
    taken = Outlines()
    for pose in sorted(poses, key=lambda pose: -pose.alignment.inliers):
        covering = [places[number] for number in taken.covering(pose.frame)]
        if covering and pose.alignment.inliers < CONTENDING * covering[0].inliers:
            continue
        for place in covering:
            if outlines.similarity(pose.frame, place.frame) >= SAME_OUTLINE:
                if len(place.poses) < MOST_CONTENDERS:
                    place.poses.setdefault(pose.image_id, pose)
                break
        else:
            taken.add(pose.frame)
            places.append(Place(pose.frame, {pose.image_id: pose}))
    return places


def verified(ours: Bitmap, points: Points, picture: Described, pose: Pose) -> Verification:
    """Compare the pixels at a pose. Nothing outside it has any bearing."""
    alignment = pose.alignment
    theirs = picture.bitmap
    region = outlines.shared_region(alignment, ours.foreground, theirs.foreground)
    appearance = compare(ours, theirs, alignment, region)
    shared = project(pose.to_photo, region)
    findable = min(
        outlines.count_within(region, picture.features.frames[:, :2]),
        outlines.count_within(shared, points.features.frames[points.rows_around(shared), :2]),
    )
    match = Match(verified=False, inliers=alignment.inliers)
    if alignment.inliers >= VERIFIED_INLIERS and appearance.agreement >= VERIFIED_AGREEMENT:
        in_photo = visible(pose.frame, ours)
        in_picture = project(np.linalg.inv(pose.to_photo), in_photo).clip(0, theirs.size)
        match = Match(True, match.inliers, outlines.rounded(in_picture), outlines.rounded(in_photo))

    their_area = max(outlines.area(theirs.foreground), 1)
    share_of_photo = min(outlines.area(shared) / max(outlines.area(ours.foreground), 1), 1)
    # A scan of one form differs from another's only where it is filled in.
    exact = exact_matches(alignment, theirs.size) if share_of_photo > WHOLE_QUERY[0] else 0
    rigidity = exact / (alignment.inliers + VERIFIED_INLIERS)
    return Verification(
        match,
        appearance,
        support=alignment.support,
        matched_share=alignment.inliers / (max(findable, alignment.inliers) + VERIFIED_INLIERS),
        coverage=min(max(outlines.area(region) / their_area, share_of_photo), 1),
        rigidity=rigidity,
        alteration=worst_difference(ours, theirs, alignment, region) if rigidity >= RIGID else 0,
        share_of_query=share_of_photo,
        has_plain_ground=their_area < 0.95 * math.prod(theirs.size),
        is_upright=True,
        size=theirs.size,
        homography=alignment.homography,
        place=shared,
        footprint=project(pose.to_photo, silhouette(theirs)),
        middle=alignment.query_points.mean(axis=0),
    )
