"""Sources, and the removals that scans of them respect."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from indexer.maintenance.description import SourceInfo
from service import removals
from service.api.context import Shared
from service.api.ignored import WarningRoute
from service.api.search_parameters import Keep
from service.removals import Removal, Restoration, Selection
from service.schemas import ExcludedImage, RemovedSource

router = APIRouter(prefix="/v1", tags=["Sources"], route_class=WarningRoute)


class RemovalRequest(Selection):
    dry_run: bool = Field(False, description="Only say which images would be removed")


class ExcludedPage(BaseModel):
    excluded: list[ExcludedImage]
    total: int = Field(description="Excluded images that match, on all pages")


class SourceList(BaseModel):
    sources: list[SourceInfo]


@router.post("/remove")
def remove_images(context: Shared, request: RemovalRequest) -> Removal:
    """Remove images by name, prefix or filter, and keep them out of later scans."""
    return removals.remove(context.collection, request, dry_run=request.dry_run)


@router.post("/restore")
def restore_images(context: Shared, selection: Selection) -> Restoration:
    """Bring back excluded images, with their ids and metadata. `{}` brings back all."""
    return removals.restore(context.collection, selection)


@router.get("/excluded")
def list_excluded(
    context: Shared,
    keep: Keep,
    name: Annotated[str | None, Query(description="Only the image with this full name")] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Images on a page")] = 100,
    offset: Annotated[int, Query(ge=0, description="Images to skip")] = 0,
) -> ExcludedPage:
    """A page of the images that can be restored."""
    images = context.collection.excluded(keep.named(name))
    page = [ExcludedImage(**vars(image)) for image in images[offset : offset + limit]]
    return ExcludedPage(excluded=page, total=len(images))


@router.get("/sources")
def list_sources(context: Shared) -> SourceList:
    """The folders and archives that have been indexed."""
    return SourceList(sources=context.collection.sources())


@router.delete("/sources/{name}")
def remove_source(context: Shared, name: str) -> RemovedSource:
    """Forget a source and its images. Its files are not touched."""
    return RemovedSource(name=name, removed=context.collection.remove_source(name))
