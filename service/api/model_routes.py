"""The collection's models, and their descriptors."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from service.api.audience import without_views
from service.api.caller import Calling
from service.api.context import Hosting, Opened
from service.api.ignored import WarningRoute
from ticnn import JobState, ModelState
from ticnn.types.descriptors import DescriptorPage, ImportResult

router = APIRouter(prefix="/v1", tags=["Models"], route_class=WarningRoute)

Name = Annotated[str, Field(min_length=1, max_length=4096, examples=["siglip2"])]


class ModelChoice(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name


class ModelRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name = Field(description="A model's name, hf:ORG/NAME, or a file or folder under a root")
    use_thumbnails: bool = Field(False, description="Embed the thumbnail where an original is gone")


class DescriptorUpload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: Name
    fingerprint: str | None = Field(
        None, pattern="^[0-9a-f]{64}$", description="Of the model that made them, if ticnn ran it"
    )
    names: list[str] = Field(description="Of stored images", examples=[["photos/mug.jpg"]])
    descriptors: list[list[float]] = Field(description="One for each name")


class ModelList(BaseModel):
    models: list[ModelState] = Field(description="The default one first")


@router.get("/models")
def list_models(collection: Opened) -> ModelList:
    """The models, the default one first, and how many images each has described."""
    return ModelList(models=collection.models())


@router.post("/models", status_code=202)
def add_model(host: Hosting, response: Response, request: ModelRequest) -> JobState:
    """Add a model, or complete one. A job embeds the images in the background."""
    job = host.queue.start_model(request.name, use_thumbnails=request.use_thumbnails)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@router.put("/default-model")
def set_default_model(collection: Opened, request: ModelChoice) -> ModelList:
    """Choose the model of searches that name none. It must have described every image."""
    collection.set_default_model(request.name)
    return list_models(collection)


@router.delete("/models/{name:path}", status_code=204)
def remove_model(collection: Opened, name: str) -> None:
    """Forget an additional model and its descriptors."""
    collection.remove_model(name)


@router.get("/descriptors")
def list_descriptors(
    collection: Opened,
    caller: Calling,
    model: Annotated[str | None, Query(description="By default, the default one")] = None,
    after: Annotated[int, Query(ge=0, lt=2**63, description="The previous page's `next`")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000, description="Images on a page")] = 100,
) -> DescriptorPage:
    """Stored descriptors, in the order of their images' ids."""
    page = collection.descriptor_page(model, after=after, limit=limit)
    return page if caller.role == "write" else without_views(collection, page)


@router.put("/descriptors")
def import_descriptors(collection: Opened, request: DescriptorUpload) -> ImportResult:
    """Store descriptors for named images. An unknown `model` is added, as descriptors only."""
    return collection.store_descriptors(
        request.names, request.descriptors, request.model, fingerprint=request.fingerprint
    )
