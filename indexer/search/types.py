"""What a search takes and gives."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from indexer.metadata.filters import Filter
from indexer.records import Image
from model.descriptor import Descriptors
from model.errors import InvalidInput

if TYPE_CHECKING:
    from indexer.search.features import Features

Outline = list[tuple[float, float]]


@dataclass(frozen=True)
class SearchOptions:
    k: int = 10
    min_score: float | None = None
    filter: Filter = field(default_factory=Filter)
    group_by: str | None = None  # a metadata field: one hit for each of its values
    rerank: bool = False
    verified_only: bool = False  # implies rerank
    exact: bool = False  # bypass an approximate index

    def __post_init__(self) -> None:
        if self.k < 1:
            raise InvalidInput(f"k must be at least 1, not {self.k}.")
        if self.min_score is not None and not -1 <= self.min_score <= 1:
            raise InvalidInput(f"min_score is a cosine, from -1 to 1, not {self.min_score}.")

    @property
    def verifies(self) -> bool:
        return self.rerank or self.verified_only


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


@dataclass(frozen=True)
class Hit:
    image: Image
    score: float  # the cosine
    descriptor: Descriptors = field(repr=False, compare=False)
    match: Match | None = None
    unchecked: str | None = None  # with rerank: why there is no match
    fused_score: float | None = None  # with rerank: what the order follows

    @property
    def distance(self) -> float:
        return math.sqrt(max(0.0, 2 - 2 * self.score))
