"""Items, and which of their fields are public."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, ConfigDict, Field
from starlette.convertors import PathConvertor, register_url_convertor

from service.api.audience import hide_views
from service.api.context import Opened
from service.api.ignored import WarningRoute
from ticnn.hosting import LAST_ID
from ticnn.types.items import ItemDetails, ItemField, ItemPage
from ticnn.types.search_options import FILTER


class AnyText(PathConvertor):
    regex = "(?s:.+)"  # an item's id may hold slashes and line breaks


register_url_convertor("text", AnyText())
router = APIRouter(prefix="/v1", tags=["Items"], route_class=WarningRoute)


class ItemQuery(BaseModel):
    id: str | None = Field(None, description="Only the item with this id")
    prefix: str = Field("", description="Only ids that start with this")
    contains: str = Field("", description="Only items whose title or id holds each of these words")
    filter: list[str] = Field([], description=FILTER.help, examples=[["price<50"]])
    source: str | None = Field(None, description="Only the items of this feed")
    image: int | None = Field(None, ge=1, le=LAST_ID, description="Only this image's items")
    limit: int = Field(100, ge=1, le=1000, description="Items on a page")
    after: int | None = Field(None, ge=0, le=LAST_ID, description="The previous page's `next`")
    offset: int = Field(0, ge=0, le=LAST_ID, description="Items to skip")


class ItemRequest(BaseModel):
    """An item, whole. What is left out takes its default."""

    model_config = ConfigDict(extra="forbid")

    images: list[int | str] | None = Field(
        None, description="Ids or full names, the main picture first. Without it they stay"
    )
    title: str = Field("", description="By default the id")
    url: str | None = None
    price: float | None = Field(None, description="By default the lowest `price` of its variants")
    currency: str | None = None
    in_stock: bool | None = Field(None, description="By default, whether a variant is `in_stock`")
    published: bool = True
    fields: dict[str, Any] = Field({}, examples=[{"brand": "Acme"}])
    variants: list[dict[str, Any]] = Field([], examples=[[{"size": "42", "price": 80}]])


class FieldChoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    fields: list[str] = Field(examples=[["brand"]])
    public: bool = True


@dataclass(frozen=True)
class ItemFieldList:
    """The fields that items have, the public ones first."""

    fields: list[ItemField]


@router.get("/items", dependencies=[Depends(hide_views)])
def list_items(collection: Opened, query: Annotated[ItemQuery, Query()]) -> ItemPage:
    """A page of items, in the order in which they were made."""
    return collection.item_page(**dict(query))


@router.get("/items/{id:text}")
def get_item(collection: Opened, id: str) -> ItemDetails:
    """An item with its variants and pictures. Percent-encode the id."""
    return collection.item(id)


@router.put("/items/{id:text}")
def put_item(collection: Opened, id: str, item: ItemRequest) -> ItemDetails:
    """Make an item, or replace one that comes from no feed."""
    return collection.put_item(id, **dict(item))


@router.delete("/items/{id:text}", status_code=204)
def remove_item(collection: Opened, id: str) -> None:
    """Remove an item that comes from no feed. Its own pictures stay in the collection."""
    collection.remove_item(id)


@router.get("/item-fields")
def list_item_fields(collection: Opened) -> ItemFieldList:
    """The fields that items have, and which of them a search key may see and filter by."""
    return ItemFieldList(collection.item_fields())


@router.patch("/item-fields")
def set_public_fields(collection: Opened, choice: FieldChoice) -> ItemFieldList:
    """Make some fields public, or private again."""
    return ItemFieldList(collection.set_public(choice.fields, choice.public))
