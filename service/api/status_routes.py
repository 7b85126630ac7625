"""The collection's facts, probes and metrics."""

from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from indexer.errors import Busy
from indexer.maintenance.description import Description
from service.api.context import Shared
from service.api.ignored import WarningRoute

router = APIRouter(tags=["Status"], route_class=WarningRoute)


class Health(BaseModel):
    status: str = Field(examples=["ok"])


@dataclass(frozen=True, kw_only=True)
class ServedCollection(Description):
    rerank_by_default: bool


@router.get("/v1/collection")
def collection(context: Shared) -> ServedCollection:
    """The count of images, the sources, the model, the indexes and the device."""
    facts = context.collection.describe()
    return ServedCollection(**vars(facts), rerank_by_default=context.settings.rerank)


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
