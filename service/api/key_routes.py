"""Named collections, and keys."""

from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import BaseModel, ConfigDict, Field

from service.api.caller import Calling
from service.api.context import Opened, Shared
from service.api.ignored import WarningRoute
from ticnn.types.keys import SEARCH_RATE_LIMIT, CollectionInfo, Key, NewKey, Role

collections = APIRouter(prefix="/v1/collections", tags=["Collections"], route_class=WarningRoute)
keys = APIRouter(prefix="/v1/keys", tags=["Keys"], route_class=WarningRoute)

Text = Annotated[str, Field(max_length=300)]


@dataclass(frozen=True)
class CollectionList:
    """The collections that the key covers, the default one first."""

    collections: list[CollectionInfo]


@dataclass(frozen=True)
class KeyList:
    """The stored keys, the oldest first."""

    keys: list[Key]


class CollectionRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Text = Field(description="Lower-case letters, digits, - and _", examples=["boots"])


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: Role
    collections: list[Text] | None = Field(
        None,
        max_length=1000,
        description="By default the one in the URL. With none there, `default` for a search key, "
        "and else all that the request's own key covers",
    )
    origins: list[Text] = Field(
        [],
        max_length=100,
        description="Whose pages may use it",
        examples=[["https://shop.example"]],
    )
    rate_limit: int | None = Field(
        None,
        description=f"Requests a minute, or 0 for no limit. A search key gets {SEARCH_RATE_LIMIT}",
    )
    label: Text = Field("", description="What it is for")


@collections.get("")
def list_collections(collection: Opened, caller: Calling) -> CollectionList:
    """The collections. Every other /v1 route also answers under /v1/collections/{name}."""
    return CollectionList(collection.collections(by=caller.grant))


@collections.post("", status_code=201)
def add_collection(collection: Opened, request: CollectionRequest) -> CollectionInfo:
    """Make a named collection. It needs a write key for all collections."""
    return collection.add_collection(request.name)


@collections.delete("/{name}", status_code=204)
def remove_collection(context: Shared, name: str) -> None:
    """Erase a named collection, with its uploads and its keys. No source's file is touched."""
    context.hosts.remove(name)


@keys.get("")
def list_keys(collection: Opened, caller: Calling) -> KeyList:
    """The stored keys that are no wider than the request's own. No secret is among them."""
    return KeyList(collection.keys(by=caller.grant))


@keys.post("", status_code=201)
def add_key(collection: Opened, caller: Calling, response: Response, request: KeyRequest) -> NewKey:
    """Make a key. From the first one on, the server answers nobody who has none."""
    response.headers["Cache-Control"] = "no-store"
    made = collection.add_key(**dict(request), by=caller.grant)
    return replace(made, warning=None) if caller.has_key else made  # nobody is locked out by it


@keys.delete("/{id}", status_code=204)
def revoke_key(collection: Opened, caller: Calling, id: str) -> None:
    """Revoke a key. Every server refuses it from its next request on."""
    collection.revoke_key(id, by=caller.grant)
