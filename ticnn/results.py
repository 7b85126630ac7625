"""What `Collection` and `Client` give back. The fields are those of the HTTP API."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from typing import TYPE_CHECKING, Any, Self, SupportsIndex, overload

from ticnn.arguments import Metadata, whole_number
from ticnn.types import notebook
from ticnn.types.errors import InvalidInput

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Outline = list[tuple[float, float]]
ThumbnailLoader = Callable[[int], bytes]  # takes an image's id


class Pictured:
    """Shows as a thumbnail in a notebook. The thumbnail is fetched only then."""

    id: int
    name: str
    _load_thumbnail: ThumbnailLoader | None = None

    @classmethod
    def _of(cls, values: Mapping[str, Any], load_thumbnail: ThumbnailLoader) -> Self:
        """Values without a field are dropped, since a newer server may send more."""
        names = [each.name for each in fields(cls)]  # type: ignore[arg-type]
        made = cls(**{name: values[name] for name in names if name in values})
        object.__setattr__(made, "_load_thumbnail", load_thumbnail)
        return made

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_load_thumbnail": None}  # a connection cannot be pickled

    def _caption(self) -> str:
        return f"id {self.id}"

    def _repr_html_(self) -> str:
        return notebook.figure(self._load_thumbnail, self.id, self.name, self._caption())


@dataclass(frozen=True)
class Image(Pictured):
    """An image of a collection."""

    id: int
    name: str
    metadata: Metadata = field(hash=False)
    width: int
    """In pixels, once the picture is upright."""
    height: int
    size: int
    """Of the file, in bytes."""
    sha256: str
    media_type: str
    uploaded: bool
    """True if the collection holds the file itself, and False if it lies in a source."""
    added_at: datetime
    thumbnail_url: str
    """The path of the thumbnail on a server of this collection."""
    file_url: str
    """For a later page or frame, it ends in that one's fragment."""
    file: Metadata = field(default_factory=dict, hash=False)
    """What the file itself says: any of taken, camera, latitude, longitude, keywords, caption."""
    location: str | None = None
    """The original's path or URL. None for an upload, and for a read-only key."""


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
    confidence: float | None = None
    """From 0 to 1, that the image shows the very thing in the query."""
    fused_score: float | None = None
    """What the order follows."""
    verified: bool | None = None
    """Whether enough matched points agree on one geometry. None if that was not checked."""
    unchecked: str | None = None
    """Why it was not checked."""
    inliers: int | None = None
    """The number of matched points that agree."""
    outline: Outline | None = field(default=None, hash=False)
    """The corners of the shared region, in this image's upright pixels."""
    query_outline: Outline | None = field(default=None, hash=False)
    """The same, in the query's pixels."""
    media_type: str = ""
    file_url: str = ""
    file: Metadata = field(default_factory=dict, hash=False)
    location: str | None = None

    def _caption(self) -> str:
        score = f"score {self.score:.3f}"
        return score if self.confidence is None else f"confidence {self.confidence:.2f}, {score}"


class Results(list[Result]):
    """A list of results, best first, which shows as thumbnails in a notebook."""

    def __init__(self, results: Iterable[Result] = (), warning: str | None = None) -> None:
        super().__init__(results)
        self.warning = warning
        """The text of the `TicnnWarning` that the search gave, if it gave one."""

    @overload
    def __getitem__(self, index: SupportsIndex) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: SupportsIndex | slice) -> "Result | Results":
        if isinstance(index, slice):
            return Results(super().__getitem__(index), self.warning)
        return super().__getitem__(index)

    def _repr_html_(self) -> str:
        return notebook.gallery(self, "No results")


@dataclass(frozen=True)
class Detection:
    """One object of the collection that a photo shows."""

    outline: Outline
    """Its corners, in the photo's upright pixels."""
    results: Results
    """The images that show it, best first."""

    def _repr_html_(self) -> str:
        corners = ", ".join(f"({x:.0f}, {y:.0f})" for x, y in self.outline)
        return notebook.titled(f"Outline {corners}", self.results._repr_html_())


class Detections(list[Detection]):
    """A list of detected objects, the surest first, which shows as thumbnails in a notebook."""

    def _repr_html_(self) -> str:
        return notebook.gallery(self, "No objects")


@dataclass(frozen=True)
class DuplicateMember:
    """What is known of one image of a group."""

    id: int
    keep: bool
    """True for the keeper, and for a RAW file beside its JPEG."""
    same_bytes_as: int | None
    """The id of an earlier member that has the same bytes."""
    links: list[str]
    """Other names of this very file: links and hard links."""
    raw: bool
    drawbacks: list[str]
    """Against the keeper, such as `trimmed` or `grey`."""


@dataclass(frozen=True)
class DuplicateGroup:
    """Images that are copies of their keeper."""

    kind: str
    """`identical` if all have the same bytes, else `near`."""
    score: float
    """The lowest cosine between the keeper and another image."""
    images: list[Image]
    """The keeper first."""
    members: list[DuplicateMember] = field(default_factory=list)
    """One for each image, in the same order."""
    reason: str = ""
    """Why the keeper is the one to keep."""
    bytes_to_gain: int = 0
    raw_and_jpeg: bool = False
    """Whether it has a RAW file and a rendering of it. The best of each is kept."""

    @property
    def keeper(self) -> Image:
        return self.images[0]

    @property
    def copies(self) -> list[Image]:
        """The images that the keeper can stand in for."""
        pairs = zip(self.images, self.members, strict=True)
        return [image for image, each in pairs if not each.keep and each.raw == self.members[0].raw]

    def _repr_html_(self) -> str:
        return notebook.titled(f"{self.kind}, {self.score:.3f}", notebook.gallery(self.images, ""))


@dataclass(frozen=True)
class ExcludedImage:
    """An image that was removed, and can be restored."""

    id: int
    name: str
    metadata: Metadata = field(hash=False)


@dataclass(frozen=True, eq=False)
class Descriptors:
    """One model's stored descriptors, in the order of their images' ids."""

    model: str
    fingerprint: str
    ids: "NDArray[np.int64]"
    names: list[str] = field(repr=False)
    vectors: "NDArray[np.float32]" = field(repr=False)
    """Of shape (N, D). Each row has length 1."""

    @classmethod
    def _of(
        cls, model: str, fingerprint: str, dimensions: int, pages: list[tuple[Any, list[str], Any]]
    ) -> Self:
        """A page holds ids, names and vectors."""
        import numpy as np

        ids = np.array([image_id for page in pages for image_id in page[0]], np.int64)
        names = [name for page in pages for name in page[1]]
        blocks = [np.empty((0, dimensions)), *(page[2] for page in pages if page[1])]
        return cls(model, fingerprint, ids, names, np.concatenate(blocks, dtype=np.float32))


class Record(dict[str, Any]):
    """A JSON object from a server, whose fields can also be read as attributes."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no field {name!r}. Choose from: {', '.join(self)}.")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


ImageOrId = Image | Result | SupportsIndex


def id_of(image: ImageOrId) -> int:
    if isinstance(image, Image | Result):
        return image.id
    if isinstance(image, str):
        raise InvalidInput(f"{image!r} is not an id. To find an image by its name, use named().")
    return whole_number(image, "An image's id")


def ids_of(images: Iterable[ImageOrId]) -> list[int]:
    if isinstance(images, str) or not isinstance(images, Iterable):
        raise InvalidInput("Give a list of images or of their ids.")
    return [id_of(image) for image in images]
