"""The collection's models, and their descriptors."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from indexer.maintenance.descriptor_files import ImportResult, NamedVectors
from service.api.context import Shared
from service.api.ignored import WarningRoute
from service.schemas import JobState, ModelList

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


class DescriptorList(BaseModel):
    model: str
    fingerprint: str
    dimensions: int
    ids: list[int]
    names: list[str]
    descriptors: list[list[float]]
    next: int | None = Field(description="Pass it as `after` for the next page")


@router.get("/models")
def list_models(context: Shared) -> ModelList:
    """The models, the default one first, and how many images each has described."""
    return ModelList(models=context.collection.models.all())


@router.post("/models", status_code=202)
def add_model(context: Shared, response: Response, request: ModelRequest) -> JobState:
    """Add a model, or complete one. A job embeds the images in the background."""
    task = context.submit_model(context.model_source(request.name), request.use_thumbnails)
    response.headers["Location"] = f"/v1/jobs/{task.id}"
    return JobState.of(task)


@router.put("/default-model")
def set_default_model(context: Shared, request: ModelChoice) -> ModelList:
    """Choose the model of searches that name none. It must have described every image."""
    context.collection.models.set_default(request.name)
    return list_models(context)


@router.delete("/models/{name:path}", status_code=204)
def remove_model(context: Shared, name: str) -> None:
    """Forget an additional model and its descriptors."""
    context.collection.models.remove(name)


@router.get("/descriptors")
def list_descriptors(
    context: Shared,
    model: Annotated[str | None, Query(description="By default, the default one")] = None,
    after: Annotated[int, Query(ge=0, lt=2**63, description="The previous page's `next`")] = 0,
    limit: Annotated[int, Query(ge=1, le=1000, description="Images on a page")] = 100,
) -> DescriptorList:
    """Stored descriptors, in the order of their images' ids."""
    page = context.collection.models.page(model, after, limit)
    ids = page.ids.tolist()
    return DescriptorList(
        model=page.model.name,
        fingerprint=page.model.fingerprint,
        dimensions=page.model.dimensions,
        ids=ids,
        names=page.names,
        descriptors=page.descriptors.tolist(),
        next=ids[-1] if len(ids) == limit else None,
    )


@router.put("/descriptors")
def import_descriptors(context: Shared, request: DescriptorUpload) -> ImportResult:
    """Store descriptors for named images. An unknown `model` is added, as descriptors only."""
    given = NamedVectors.of(request.names, request.descriptors, request.model, request.fingerprint)
    return context.collection.models.import_vectors(given)
