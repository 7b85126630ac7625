"""Searching."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, File, Query, Response, UploadFile

from indexer.execution.threads import in_parallel
from indexer.store.lookups import MOST_VALUES
from service.api.context import Context, Shared
from service.api.ignored import WarningRoute
from service.api.search_parameters import (
    Asked,
    AskedDetect,
    AskedSimilar,
    AskedText,
    AskedVector,
    Search,
)
from service.queries import (
    answer,
    detections,
    named_answer,
    similar_answer,
    text_answer,
    vector_answer,
)
from service.schemas import Answer, BatchAnswer, Detections, FieldList
from ticnn.types.errors import TooLarge

router = APIRouter(prefix="/v1", tags=["Search"], route_class=WarningRoute)


def _answer(context: Context, upload: UploadFile, search: Search) -> Answer:
    with context.bytes_of(upload) as data:
        return answer(context.collection, data, search.options, search.box)


@router.post("/query", response_model_exclude_unset=True)
def query(
    context: Shared, search: Asked, image: Annotated[UploadFile, File(description="The picture")]
) -> Answer:
    """Find the images that show the same object or scene as a picture."""
    return _answer(context, image, search)


@router.post("/query/batch", response_model_exclude_unset=True)
def query_batch(
    context: Shared,
    search: Asked,
    image: Annotated[list[UploadFile], File(description="Repeat the field for each picture")],
) -> BatchAnswer:
    """Search for several pictures. A bad file fails only its own answer."""
    limit = context.settings.max_batch
    if len(image) > limit:
        raise TooLarge(
            f"A batch takes at most {limit} pictures. Split it or raise TICNN_MAX_BATCH."
        )
    answers = in_parallel(
        lambda upload: named_answer(
            upload.filename or "", partial(_answer, context, upload, search)
        ),
        image,
    )
    return BatchAnswer(answers=list(answers))


@router.post("/query/vector", response_model_exclude_unset=True)
def query_vector(context: Shared, search: AskedVector) -> Answer:
    """Find the images whose descriptors are nearest to a vector. Options may stand in the body."""
    return vector_answer(context.collection, *search)


@router.get("/search", response_model_exclude_unset=True)
def search_text(context: Shared, search: AskedText) -> Answer:
    """Find images by words. It needs a model that reads text, such as `siglip2`."""
    return text_answer(context.collection, *search)


@router.post("/detect", response_model_exclude_unset=True)
def detect(
    context: Shared,
    search: AskedDetect,
    image: Annotated[UploadFile, File(description="The photo")],
) -> Detections:
    """Name every object of the collection that a photo shows, once each, with its outline."""
    with context.bytes_of(image) as data:
        return detections(context.collection, data, search.options)


@router.post("/preview", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def preview_query(
    context: Shared, image: Annotated[UploadFile, File(description="The picture")]
) -> Response:
    """A picture as a search sees it: an upright JPEG of at most 1,600 pixels a side.

    The headers `X-Image-Width` and `X-Image-Height` give the full size, which boxes and outlines
    refer to. Nothing is stored.
    """
    with context.bytes_of(image) as data:
        jpeg, (width, height) = context.collection.preview_file(data)
    headers = {"X-Image-Width": str(width), "X-Image-Height": str(height)}
    return Response(jpeg, media_type="image/jpeg", headers=headers)


@router.get("/images/{id}/similar", response_model_exclude_unset=True)
def similar(context: Shared, search: AskedSimilar, id: int) -> Answer:
    """Search from a stored image. It is among the results, unless `exclude_self` is set."""
    return similar_answer(context.collection, id, search.options, search.box)


@router.get("/fields")
def list_fields(
    context: Shared,
    values: Annotated[int, Query(ge=0, le=MOST_VALUES, description="For each field")] = 20,
) -> FieldList:
    """The fields that a filter can name, each with its most common values."""
    return FieldList(fields=context.collection.fields(values))
