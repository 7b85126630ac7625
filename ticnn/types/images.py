"""Images, and what is said of several of them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, ClassVar, Protocol, Self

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
    removed_id: int | None = None
    """For a new image: a removed one with the same bytes, which `restore` could bring back."""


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
    later_parts: int = 0
    """How many later pages or frames come back with it."""


class Named(Protocol):
    @property
    def id(self) -> int: ...
    @property
    def name(self) -> str: ...


class ChangedNames(list[str]):
    """The names of the images that were removed or restored."""

    def __init__(
        self,
        names: Iterable[str] = (),
        unmatched: Iterable[str] = (),
        waiting: Iterable[Problem] = (),
        warning: str | None = None,
        ids: Iterable[int] = (),
        unmatched_ids: Iterable[int] = (),
    ) -> None:
        super().__init__(names)
        self.ids = list(ids)
        """The ids of the same images. Unlike a name, an id is never given to another."""
        self.unmatched_ids = list(unmatched_ids)
        """The given ids that selected nothing, or whose images had another version."""
        self.unmatched = list(unmatched)
        """The given names that selected nothing."""
        self.waiting = list(waiting)
        """The images that return only when a scan finds their file."""
        self.warning = warning
        """About the filter, such as a field that no image has."""

    @classmethod
    def of(cls, images: Collection[Named]) -> Self:
        return cls((image.name for image in images), ids=(image.id for image in images))

    def _notes(self) -> list[str | None]:
        notes = [self.warning, *(f"{each.name}: {each.reason}" for each in self.waiting)]
        if self.unmatched:
            count = len(self.unmatched)
            notes.append(f"{count} of the names selected no image, such as {self.unmatched[0]!r}.")
        if self.unmatched_ids:
            count = len(self.unmatched_ids)
            notes.append(f"{count} of the ids selected no image, such as {self.unmatched_ids[0]}.")
        return notes


@dataclass(frozen=True)
class _Change(Keyed):
    names: list[str]
    """The images that were removed or restored; in a dry run, those that would be."""
    ids: list[int]
    """The ids of the same images."""
    unmatched: list[str]
    """The given names that selected nothing."""
    unmatched_ids: list[int]
    """The given ids that selected nothing, or whose images had another version."""


@dataclass(frozen=True)
class Removal(_Change):
    """The outcome of removing images."""

    dry_run: bool
    warning: str | None

    @classmethod
    def of(cls, names: ChangedNames, *, dry_run: bool) -> Self:
        return cls(names, names.ids, names.unmatched, names.unmatched_ids, dry_run, names.warning)


@dataclass(frozen=True)
class Restoration(_Change):
    """The outcome of restoring images."""

    waiting: list[Problem]
    """Those that return when a scan finds their file."""

    @classmethod
    def of(cls, names: ChangedNames) -> Self:
        return cls(names, names.ids, names.unmatched, names.unmatched_ids, names.waiting)
