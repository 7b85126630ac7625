"""The collection's facts, probes and metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from service.api.context import Hosting, Opened, Shared
from service.api.ignored import WarningRoute
from ticnn import Description, Permissions

router = APIRouter(tags=["Status"], route_class=WarningRoute)


class Health(BaseModel):
    status: str = Field(examples=["ok"])


@router.get("/v1/collection", name="collection")
def describe(collection: Opened) -> Description:
    """The count of images, the sources, the model, the indexes and the device."""
    return collection.describe()


@router.get("/v1/access")
async def access(context: Shared) -> Permissions:
    """What this request's key may do."""
    caller = context.caller
    can_write = caller.role == "write"
    roots = context.host.roots.shown() if can_write else []
    kind = caller.role if caller.has_key else "none"
    return Permissions(kind, can_write, roots, caller.grant.collections)


@router.get("/healthz")
async def healthz() -> Health:
    """The process is alive."""
    return Health(status="ok")


@router.get("/readyz")
def readyz(host: Hosting) -> Health:
    """The model and the index are loaded, and the store can be read."""
    host.require_ready()
    return Health(status="ready")


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def metrics(request: Request) -> Response:
    """Prometheus metrics."""
    return Response(
        generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_LATEST
    )
