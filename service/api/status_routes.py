"""The collection's facts, probes and metrics."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field

from indexer.errors import Busy
from indexer.maintenance.description import Description
from service.api.context import Shared

router = APIRouter(tags=["Status"])


class Health(BaseModel):
    status: str = Field(examples=["ok"])


@router.get("/v1/collection")
def collection(context: Shared) -> Description:
    """The count of images, the sources, the model, the index and the device."""
    return context.collection.describe()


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
