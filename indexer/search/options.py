"""The options of a search."""

from dataclasses import dataclass, field

from indexer.metadata.filters import Filter
from model.errors import InvalidInput


@dataclass(frozen=True)
class SearchOptions:
    k: int = 10
    min_score: float | None = None
    filter: Filter = field(default_factory=Filter)
    group_by: str | None = None  # a metadata field: one hit for each of its values
    rerank: bool = False
    verified_only: bool = False  # implies rerank
    exact: bool = False  # bypass an approximate index
    min_confidence: float | None = None  # implies rerank
    exclude_self: bool = False  # leave out the stored image that is the query

    def __post_init__(self) -> None:
        if self.k < 1:
            raise InvalidInput(f"k must be at least 1, not {self.k}.")
        if self.min_score is not None and not -1 <= self.min_score <= 1:
            raise InvalidInput(f"min_score is a cosine, from -1 to 1, not {self.min_score}.")
        if self.min_confidence is not None and not 0 <= self.min_confidence <= 1:
            raise InvalidInput(f"min_confidence is from 0 to 1, not {self.min_confidence}.")

    @property
    def verifies(self) -> bool:
        return self.rerank or self.verified_only or self.min_confidence is not None
