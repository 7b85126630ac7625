"""What a search takes and gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from indexer.records import Ids, Image
from model.descriptor import Descriptors

if TYPE_CHECKING:
    from indexer.search.query import QueryPicture
    from indexer.search.query_builder import QueryBuilder
    from indexer.search.score.evidence import Evidence

Outline = list[tuple[float, float]]

POOL = 40  # the descriptors' nearest images that a rerank weighs, whatever k is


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
class Query:
    """A picture that is searched for."""

    descriptor: Descriptors  # (D,)
    origin: tuple[float, float] = (0, 0)  # of the box that was searched for
    warning: str | None = None
    image_id: int | None = None  # of the stored image that is the query
    picture: "Callable[[], QueryPicture] | None" = None  # None for a bare descriptor
    # The same query for another model, or None if that model cannot describe it.
    for_model: "Callable[[QueryBuilder], Query | None] | None" = None


@dataclass(frozen=True)
class Hit:
    image: Image
    score: float  # the cosine
    descriptor: Descriptors = field(repr=False, compare=False)
    match: Match | None = None
    unchecked: str | None = None  # with rerank: why there is no match
    fused_score: float | None = None  # with rerank: what the order follows
    confidence: float | None = None  # with rerank: from 0 to 1, that it shows the very thing
    evidence: "Evidence | None" = field(default=None, repr=False, compare=False)  # for that

    @property
    def distance(self) -> float:
        return math.sqrt(max(0.0, 2 - 2 * self.score))


@dataclass(frozen=True)
class Detection:
    """One object of the collection that a photo shows."""

    outline: Outline  # in the photo's upright pixels
    hits: list[Hit]  # best first


@dataclass(frozen=True)
class Ranking:
    """What another model of the collection finds for the same query."""

    query: Descriptors  # (D,)
    nearest: list[int]  # ids, the best first
    descriptors: Callable[[list[int]], dict[int, Descriptors]]  # of those ids that it has described


@dataclass(frozen=True)
class Scope:
    """What a rerank may add to a query's nearest images, under the search's options."""

    k: int  # matches that are wanted
    among: Ids | None  # the images that the filter keeps, or None for all
    hits: Callable[[list[int]], list[Hit]]  # of those ids that exist, in their order
    nearest: Callable[[Descriptors, int], list[Hit]]  # to any of some other descriptors
    group: Callable[[Hit], str | int]
    other_rankings: Callable[[], list[Ranking]] = list
