"""What a search takes and gives."""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from indexer.records import Image, StoredItem
from indexer.search.verify.match import Match
from model.descriptor import Descriptors
from model.imaging import Box, Pixels

if TYPE_CHECKING:
    from indexer.search.verify.query_picture import QueryPicture


class OtherModel(Hashable, Protocol):
    """Each method gives None if the model cannot describe the picture."""

    def if_it_embeds(
        self, data: bytes | Path, box: Box | None, part: str, *, bulk: bool
    ) -> "Query | None": ...
    def if_described(self, image: Image, *, bulk: bool) -> "Query | None": ...


@dataclass(frozen=True)
class Query:
    """A picture that is searched for."""

    descriptor: Descriptors  # (D,)
    patches: bytes | None = None  # their codes, if the model has any
    origin: tuple[float, float] = (0, 0)  # of the box that was searched for
    warning: str | None = None
    image_id: int | None = None  # of the stored image that is the query
    picture: "Callable[[], QueryPicture] | None" = None  # None for a bare descriptor
    embed_crop: Callable[[Pixels], Descriptors] | None = None
    for_model: "Callable[[OtherModel], Query | None] | None" = None  # the same query


@dataclass(frozen=True)
class Hit:
    image: Image
    score: float  # the cosine
    descriptor: Descriptors = field(repr=False, compare=False)
    match: Match | None = None
    fused_score: float | None = None  # with rerank: what the order follows
    confidence: float | None = None  # with rerank: from 0 to 1, that it shows the very thing
    item: StoredItem | None = field(default=None, compare=False)  # that the image stands for
    is_view: bool = False  # whether the image is a shopper's photo of it, which is never shown

    @property
    def distance(self) -> float:
        return math.sqrt(max(0.0, 2 - 2 * self.score))
