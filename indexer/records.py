"""What a collection stores."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from model.descriptor import Descriptors
from model.encoders import external
from model.lazy import lazy
from ticnn.types.description import ModelFacts
from ticnn.types.items import ID_FIELD, PUBLISHED_FIELD, STANDARD_FIELDS, Item
from ticnn.types.metadata import Metadata, Scalar, as_text, members, with_facts

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class ModelInfo(ModelFacts):
    """A stored model, and what follows from its architecture."""

    def facts(self) -> ModelFacts:
        return ModelFacts(**vars(self))

    @property
    def is_external(self) -> bool:
        return self.architecture in external.KINDS

    @property
    def reads_text(self) -> bool:
        return external.reads_text(self.architecture)

    @property
    def has_patches(self) -> bool:
        return external.has_patches(self.architecture)

    @property
    def decode_side(self) -> int:
        return external.decode_side(self.architecture, self.input_size)


@dataclass(frozen=True)
class State:
    generation: int  # of the default model
    sequence: int  # of the latest change
    images: int


@dataclass(frozen=True)
class SourceRecord:
    id: int
    name: str
    location: bytes
    whole: bool = True  # False for a folder from which only single pictures were indexed


@dataclass(frozen=True)
class Origin:
    """Where a picture's file is. `path` holds the file system's own bytes."""

    source_id: int
    path: bytes
    mtime_ns: int


@dataclass(frozen=True)
class Image:
    id: int
    name: str
    size: int
    sha256: str
    width: int
    height: int
    media_type: str
    added_at: float
    metadata: Metadata
    origin: Origin | None  # None for an upload
    _: KW_ONLY
    part: str = ""  # for a later page or frame, the fragment of its name
    parent_id: int | None = None  # for the same, the id of its file's first part
    file: Metadata = field(default_factory=dict, compare=False)  # what the file says of itself
    source_location: bytes | None = field(default=None, compare=False)
    missing: bool = field(default=False, compare=False)  # its file is gone from its source

    @property
    def fields(self) -> Metadata:
        """All that a filter can name."""
        return with_facts(self.metadata, self.file)

    @property
    def location(self) -> str | None:
        """Its file's path or URL. In an archive, that is the archive's and then the member's.

        For a picture of a feed that is fetched by HTTP, it is the feed's URL.
        """
        if self.origin is None or self.source_location is None:
            return None
        if self.source_location.startswith((b"http://", b"https://")):
            return self.source_location.decode(errors="backslashreplace")
        is_url = b"://" in self.source_location
        separator = b"/" if is_url else os.fsencode(os.sep)
        inside = self.origin.path.replace(b"/", separator)
        path = self.source_location.rstrip(separator) + separator + inside
        return path.decode(errors="backslashreplace")


@dataclass(frozen=True)
class Sidecar:
    """What an XMP file beside a picture says of it."""

    stamp: str  # differs once that file has changed
    facts: Metadata


@dataclass(frozen=True)
class RemovedImage(Image):
    """One that was pruned or excluded, and may come back with its id and metadata."""

    excluded: bool
    pruned_at: float | None  # since when it has had no file; None while it holds its name


@dataclass(frozen=True)
class ItemDraft:
    """An item as a feed, a table or a user gives it."""

    id: str
    title: str = ""  # by default its id
    url: str | None = None
    price: float | None = None  # by default the lowest `price` of its variants
    currency: str | None = None
    in_stock: bool | None = None  # by default, whether any variant is `in_stock`
    published: bool = True
    fields: Metadata = field(default_factory=dict)
    variants: Sequence[Metadata] = ()
    pictures: Sequence[int | str] = ()  # images' ids, or names, which may come into use later


@dataclass(frozen=True)
class StoredItem:
    number: int  # what the tables know it by
    id: str
    source_id: int | None  # of its feed
    given_id: str  # differs from `id` if another item had that first
    title: str
    url: str | None
    price: float | None
    currency: str | None
    in_stock: bool | None
    published: bool
    fields: Metadata
    variants: list[Metadata]

    def as_item(self) -> Item:
        standard = {name: getattr(self, name) for name in STANDARD_FIELDS}
        return Item(id=self.id, **standard, fields=self._further_fields())

    def as_draft(self, pictures: Sequence[int | str]) -> ItemDraft:
        standard = {name: getattr(self, name) for name in (*STANDARD_FIELDS, "published")}
        return ItemDraft(
            self.given_id, **standard, fields=self.fields, variants=self.variants, pictures=pictures
        )

    @lazy
    def filterable(self) -> Metadata:
        """All that a filter can name. Of the standard fields, only the price is each variant's."""
        standard = {name: getattr(self, name) for name in STANDARD_FIELDS}
        prices = [
            self.price,
            *(each for row in self.variants for each in members(row.get("price"))),
        ]
        standard["price"] = _distinct([price for price in prices if price is not None])
        known = {name: value for name, value in standard.items() if value is not None}
        return self._further_fields() | known | {ID_FIELD: self.id, PUBLISHED_FIELD: self.published}

    def _further_fields(self) -> Metadata:
        """Its own fields, with its variants' values."""
        of_variants: dict[str, list[Scalar]] = {}
        for variant in self.variants:
            for name, value in variant.items():
                if name not in STANDARD_FIELDS and value is not None:
                    own = members(self.fields.get(name, []))
                    of_variants.setdefault(name, list(own)).extend(members(value))
        return self.fields | {name: _distinct(values) for name, values in of_variants.items()}


def _distinct(values: list[Scalar]) -> Scalar | list[Scalar]:
    """A single value stands by itself."""
    distinct = list({as_text(value): value for value in values}.values())
    return distinct[0] if len(distinct) == 1 else distinct


class Embedding(NamedTuple):
    """What one run of a model makes of a picture."""

    descriptor: Descriptors  # (D,)
    patches: bytes | None = None


@dataclass(frozen=True)
class Content:
    """Everything that follows from a picture's bytes."""

    size: int
    sha256: str
    width: int
    height: int
    media_type: str
    thumbnail: bytes = field(repr=False)
    descriptor: Descriptors = field(repr=False)
    facts: Metadata | None = field(default_factory=dict)  # None if they have not been read
    has_parts: bool = False  # whether the file may have later pages or frames
    patches: bytes | None = field(default=None, repr=False)  # if the model has patch codes


@dataclass(frozen=True)
class Task:
    """A batch job or an evaluation."""

    id: int
    kind: str
    status: str  # queued, running, done, failed or cancelled
    request: dict[str, Any]
    progress: dict[str, Any] | None
    result: dict[str, Any] | None
    error: str | None
    created_at: float
    finished_at: float | None
    partial_result: dict[str, Any] | None = None  # what a job that is not done has done so far
