"""The collection's facts, probes and metrics."""

import os
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from indexer.maintenance.description import Description
from indexer.sources import printable
from service.api.access import KeyKind, key_kind
from service.api.context import Shared
from service.api.ignored import WarningRoute
from ticnn.types.errors import Busy

router = APIRouter(tags=["Status"], route_class=WarningRoute)


class Health(BaseModel):
    status: str = Field(examples=["ok"])


class Permissions(BaseModel):
    key: KeyKind = Field(description="The request's kind of key; `none` if the server has no keys")
    can_write: bool
    roots: list[str] = Field(description="What jobs may read. Empty for a read-only key")


@dataclass(frozen=True, kw_only=True)
class ServedCollection(Description):
    rerank_by_default: bool


@router.get("/v1/collection")
def collection(context: Shared) -> ServedCollection:
    """The count of images, the sources, the model, the indexes and the device."""
    facts = context.collection.describe()
    return ServedCollection(**vars(facts), rerank_by_default=context.settings.rerank)


@router.get("/v1/access")
async def access(context: Shared, request: Request) -> Permissions:
    """What this request's key may do."""
    key = key_kind(request.headers, context.settings)
    can_write = key != "read"
    roots = [printable(os.fsencode(root)) for root in dict.fromkeys(context.roots)]
    return Permissions(key=key, can_write=can_write, roots=roots if can_write else [])


@router.get("/healthz")
async def healthz() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/readyz")
def readyz(context: Shared) -> Health:
    """The model and the index are loaded, and the store can be read."""
    if context.not_ready:
        raise Busy(context.not_ready)
    context.collection.count()
    return Health(status="ready")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(
        generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST
    )
