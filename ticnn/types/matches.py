"""Which pictures of one source or collection another one holds."""

from dataclasses import dataclass
from typing import Literal

from ticnn.types.groups import Comparing
from ticnn.types.images import Image
from ticnn.types.keyed import Keyed

Status = Literal["held", "maybe", "new"]
Decision = Literal["confirmed", "rejected"]

HELD = 0.9  # the least confidence of each status
MAYBE = 0.2
COLLECTION_PREFIX = "collection:"  # names a collection where a source has the same name


@dataclass(frozen=True)
class PictureMatch(Keyed):
    """One picture of the source, and what the other side has of it."""

    name: str
    status: Status
    match: str | None
    """The name of the image that shows the same thing. Null for a new picture."""
    confidence: float
    """Of that image, or for a new picture of the best that there is."""
    decision: Decision | None
    """A person's, which overrules the confidence."""
    image: Image
    match_image: Image | None
    """Also a match that was rejected."""


@dataclass(frozen=True, kw_only=True)
class MatchList(Comparing):
    """Some of the pictures that have been matched."""

    matches: list[PictureMatch]
    total: int
    """Pictures that were asked for, on all pages."""
    held: int
    maybe: int
    new: int
    decided: int
