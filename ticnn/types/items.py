"""Items: products, each with its fields, variants and pictures."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from ticnn.types.images import IF_GIVEN
from ticnn.types.keyed import Keyed
from ticnn.types.metadata import Metadata

STANDARD_FIELDS = ("title", "url", "price", "currency", "in_stock")  # which are always public
ID_FIELD = "item.id"  # these two are for filters and grouping
PUBLISHED_FIELD = "item.published"


@dataclass(frozen=True)
class Item(Keyed):
    """A product, or any other thing that one or more pictures show."""

    id: str
    title: str
    url: str | None
    """The product's page. It is an http or https URL, or a relative one."""
    price: float | None
    """The lowest of its variants'."""
    currency: str | None
    in_stock: bool | None
    """Whether any variant is. None if that is not known."""
    fields: Metadata = field(hash=False)
    """Its other fields. One in which its variants differ is the list of their values."""


@dataclass(frozen=True)
class ItemDetails(Item):
    """All that a collection holds about an item."""

    published: bool
    """Whether a search key can find it."""
    source: str | None
    """The feed that it comes from. None if it was made from folders, from a table or by hand."""
    variants: list[Metadata] = field(hash=False)
    pictures: list[int] = field(hash=False)
    """The ids of its images, the main one first."""
    views: list[int] = field(hash=False)
    """The ids of shoppers' photos of it. They help to find it, and no search shows them."""


@dataclass(frozen=True)
class ItemPage:
    """Some of the items that match."""

    __pydantic_config__: ClassVar[Any] = Keyed.__pydantic_config__

    items: list[ItemDetails]
    total: int
    """Items that match, on all pages."""
    next: int | None
    """Pass it as `after` for the next page."""
    warning: str | None = field(default=None, metadata=IF_GIVEN)


@dataclass(frozen=True)
class ItemField(Keyed):
    """A field that items have, and whether a search key may see it and filter by it."""

    name: str
    public: bool
    count: int
    """The items that have it."""
