"""What a search takes and gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from indexer.records import Image
from model.descriptor import Descriptors

if TYPE_CHECKING:
    from indexer.search.features import Features

Outline = list[tuple[float, float]]


@dataclass(frozen=True)
class Match:
    """The outcome of comparing two pictures' local features."""

    verified: bool
    inliers: int
    outline: Outline | None = None  # the shared region, in the candidate's upright pixels
    query_outline: Outline | None = None
    colour_gap: float = 0.0  # 0 for the same colours on and around the matched points
    print_gap: float = 0.0  # the same, on those points alone
    exact_share: float = 0.0  # of the shared region's points: those that lie just as in a copy


@dataclass(frozen=True)
class Probe:
    """A query picture as the search sees it."""

    descriptor: Descriptors
    features: "Callable[[], Features | str]"  # or why there are none
    origin: tuple[float, float] = (0, 0)  # of the box that was searched for
    warning: str | None = None
    matches: dict[int, Match | str] = field(default_factory=dict)  # by image id: work already done
    image_id: int | None = None  # of the stored image that is the query


@dataclass(frozen=True)
class Hit:
    image: Image
    score: float  # the cosine
    descriptor: Descriptors = field(repr=False, compare=False)
    match: Match | None = None
    unchecked: str | None = None  # with rerank: why there is no match
    fused_score: float | None = None  # with rerank: what the order follows
    confidence: float | None = None  # with rerank: from 0 to 1, that it shows the very thing

    @property
    def distance(self) -> float:
        return math.sqrt(max(0.0, 2 - 2 * self.score))


@dataclass(frozen=True)
class Detection:
    """One object of the collection that a photo shows."""

    outline: Outline  # in the photo's upright pixels
    hits: list[Hit]  # best first
