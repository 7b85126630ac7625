"""Sources, and the removals that scans of them respect."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from service.api.context import Opened
from service.api.ignored import WarningRoute
from service.api.search_parameters import Keep
from service.disclosure import require_write_key
from service.schemas import RemovedSource
from ticnn import ExcludedImage, SourceInfo
from ticnn.types.images import Removal, Restoration
from ticnn.types.search_options import CONTAINS, FILTER, PREFIX

router = APIRouter(prefix="/v1", tags=["Sources"], route_class=WarningRoute)


class Selection(BaseModel):
    """The images that meet all that is given."""

    model_config = ConfigDict(extra="forbid")

    names: list[str] | None = Field(None, description="Full names", examples=[["photos/mug.jpg"]])
    prefix: str = Field("", description=PREFIX.help)
    contains: str = Field("", description=CONTAINS.help)
    filter: list[str] = Field([], description=FILTER.help, examples=[FILTER.example])
    ids: list[int] | None = Field(None, description="Only these images, whatever their names")


class RemovalRequest(Selection):
    versions: dict[int, str] = Field(
        {}, description="By id, the `version` that an image must still have to be removed"
    )
    dry_run: bool = Field(False, description="Only say which images would be removed")


@dataclass(frozen=True)
class ExcludedPage:
    """Some of the excluded images that match, and their number on all pages."""

    excluded: list[ExcludedImage]
    total: int
    later_parts: int
    """How many later pages and frames come back with all of them."""


@dataclass(frozen=True)
class SourceList:
    """The sources. For a read-only key, each `location` is empty."""

    sources: list[SourceInfo]


@router.post("/remove")
def remove_images(collection: Opened, request: RemovalRequest) -> Removal:
    """Remove images by id, name, prefix or filter, and keep them out of later scans."""
    return Removal.of(collection.remove(**dict(request)), dry_run=request.dry_run)


@router.post("/restore")
def restore_images(collection: Opened, selection: Selection) -> Restoration:
    """Bring back excluded images, with their ids and metadata. `{}` brings back all."""
    return Restoration.of(collection.restore(**dict(selection)))


@router.get("/excluded")
def list_excluded(
    collection: Opened,
    keep: Keep,
    limit: Annotated[int, Query(ge=1, le=1000, description="Images on a page")] = 100,
    offset: Annotated[int, Query(ge=0, description="Images to skip")] = 0,
) -> ExcludedPage:
    """A page of the images that can be restored. It needs a read-write key."""
    require_write_key("see removed images")
    images = collection.excluded(**keep)
    later_parts = sum(image.later_parts for image in images)
    return ExcludedPage(images[offset : offset + limit], len(images), later_parts)


@router.get(
    "/excluded/{id}/thumbnail",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def excluded_thumbnail(collection: Opened, id: int) -> Response:
    """The picture of an image that can be restored. It needs a read-write key."""
    require_write_key("see removed images")
    headers = {"Cache-Control": "no-store"}
    return Response(collection.excluded_thumbnail(id), media_type="image/jpeg", headers=headers)


@router.get("/sources")
def list_sources(collection: Opened) -> SourceList:
    """The folders and archives that have been indexed."""
    return SourceList(collection.sources())


@router.delete("/sources/{name}")
def remove_source(collection: Opened, name: str) -> RemovedSource:
    """Forget a source and its images. Its files are not touched."""
    return RemovedSource(name, collection.remove_source(name))
