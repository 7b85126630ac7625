"""What a search gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, SupportsIndex, overload

from pydantic import model_serializer

from ticnn.types import notebook
from ticnn.types.images import Pictured
from ticnn.types.items import Item
from ticnn.types.metadata import Metadata

Outline = list[tuple[float, float]]

OF_RERANK = {"rerank": True}  # as a field's metadata: the JSON of a plain search lacks the field


@dataclass(frozen=True)
class Result(Pictured):
    """An image that a search found. Without rerank, `confidence` to `query_outline` are None."""

    id: int
    name: str
    score: float
    """The cosine of the two descriptors."""
    distance: float
    """Their Euclidean distance."""
    metadata: Metadata = field(hash=False)
    thumbnail_url: str
    """The path of the thumbnail on a server of this collection."""
    width: int
    height: int
    confidence: float | None = field(default=None, metadata=OF_RERANK)
    """From 0 to 1, that the image shows the very thing in the query."""
    fused_score: float | None = field(default=None, metadata=OF_RERANK)
    """What the order follows."""
    verified: bool | None = field(default=None, metadata=OF_RERANK)
    """Whether enough matched points agree on one geometry."""
    unchecked: str | None = field(default=None, metadata=OF_RERANK)
    """Always None, since a rerank checks every result."""
    inliers: int | None = field(default=None, metadata=OF_RERANK)
    """The number of matched points that agree."""
    outline: Outline | None = field(default=None, hash=False, metadata=OF_RERANK)
    """The corners of the shared region, in this image's upright pixels."""
    query_outline: Outline | None = field(default=None, hash=False, metadata=OF_RERANK)
    """The same, in the query's pixels."""
    media_type: str = ""
    file_url: str = ""
    """For a later page or frame, it ends in that one's fragment."""
    file: Metadata = field(default_factory=dict, hash=False)
    """What the file itself says: any of taken, camera, latitude, longitude, keywords, caption."""
    location: str | None = None
    """The original's path or URL. None for an upload, and for a read-only key."""
    item: Item | None = None
    """The item that the image is a picture of. `confidence` is then about the item."""

    # A return type would replace the fields in the API's schema.
    @model_serializer(mode="wrap")
    def _as_json(self, serialise: Callable[..., Any]):  # type: ignore[no-untyped-def]
        values = serialise(self)
        if any(values[name] is not None for name in _RERANK_FIELDS):
            return values
        return {name: value for name, value in values.items() if name not in _RERANK_FIELDS}

    def _caption(self) -> str:
        score = f"score {self.score:.3f}"
        if self.confidence is not None:
            score = f"confidence {self.confidence:.2f}, {score}"
        return f"{self.item.title}: {score}" if self.item else score


_RERANK_FIELDS = [each.name for each in fields(Result) if each.metadata == OF_RERANK]


class Results(list[Result]):
    """A list of results, best first, which shows as thumbnails in a notebook."""

    def __init__(self, results: Iterable[Result] = (), warning: str | None = None) -> None:
        super().__init__(results)
        self.warning = warning
        """The text of the `TicnnWarning` that the search gave, if it gave one."""
        self.search_id: str | None = None
        """What `feedback` refers to. None unless the search was logged."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Result | Results":
        if isinstance(index, slice):
            part = Results(super().__getitem__(index), self.warning)
            part.search_id = self.search_id
            return part
        return super().__getitem__(index)

    def _repr_html_(self) -> str:
        return notebook.gallery(self, "No results")
