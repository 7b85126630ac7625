"""Images, and what is said of several of them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Self

from ticnn.types import notebook
from ticnn.types.errors import Problem
from ticnn.types.keyed import Keyed
from ticnn.types.metadata import Metadata

ThumbnailLoader = Callable[[int], bytes]  # takes an image's id

# As a field's metadata, it leaves the field out of the JSON while it is None.
IF_GIVEN = {"exclude_if": lambda value: value is None}


class Pictured:
    """Shows as a thumbnail in a notebook. The thumbnail is fetched only then."""

    __pydantic_config__: ClassVar[Any] = Keyed.__pydantic_config__

    id: int
    name: str
    _load_thumbnail: ThumbnailLoader | None = None

    def _shown_by(self, load_thumbnail: ThumbnailLoader) -> Self:
        object.__setattr__(self, "_load_thumbnail", load_thumbnail)
        return self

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
    missing: bool = False
    """True while its file is gone from its source. Searches leave it out meanwhile."""
    version: str = ""
    """It differs once the picture or its metadata has changed. An edit can require it."""


@dataclass(frozen=True)
class Upload:
    """The outcome of storing a picture."""

    image: Image
    is_new: bool
    """False if the name had this picture already, or another that has been replaced."""
    warning: str | None


@dataclass(frozen=True)
class ImagePage(Keyed):
    """Some of the images that a filter keeps."""

    images: list[Image]
    total: int
    """Images that match, on all pages."""
    next: int | None
    """Pass it as `after` for the next page."""
    newer: int | None = field(default=None, metadata=IF_GIVEN)
    """With `up_to`: those of the total that have a higher id."""
    warning: str | None = field(default=None, metadata=IF_GIVEN)


@dataclass(frozen=True)
class ExcludedImage:
    """An image that was removed, and can be restored."""

    id: int
    name: str
    metadata: Metadata = field(hash=False)


class ChangedNames(list[str]):
    """The names of the images that were removed or restored."""

    def __init__(
        self,
        names: Iterable[str] = (),
        unmatched: Iterable[str] = (),
        waiting: Iterable[Problem] = (),
        warning: str | None = None,
    ) -> None:
        super().__init__(names)
        self.unmatched = list(unmatched)
        """The given names that selected nothing."""
        self.waiting = list(waiting)
        """The images that return only when a scan finds their file."""
        self.warning = warning
        """About the filter, such as a field that no image has."""

    def _notes(self) -> list[str | None]:
        notes = [self.warning, *(f"{each.name}: {each.reason}" for each in self.waiting)]
        if self.unmatched:
            count = len(self.unmatched)
            notes.append(f"{count} of the names selected no image, such as {self.unmatched[0]!r}.")
        return notes
