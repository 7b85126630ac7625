"""Searching."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, File, Query, Response, UploadFile

from service.api.audience import Public, Searched, hide_views
from service.api.caller import NO_PICTURE
from service.api.context import Context, Opened, RequireClient, Shared
from service.api.ignored import WarningRoute
from service.api.search_parameters import Asked, AskedSimilar, AskedText, AskedVector
from service.schemas import Answer, NamedAnswer
from ticnn import Collection, FieldSummary, Results
from ticnn.hosting import MOST_VALUES
from ticnn.hosting.turns import MOST_RESULTS_AT_ONCE
from ticnn.types.errors import NotFound, TooLarge
from ticnn.types.search_options import SearchOptions

router = APIRouter(prefix="/v1", tags=["Search"], route_class=WarningRoute)

Picture = Annotated[UploadFile, File(description="The picture")]


@dataclass(frozen=True)
class BatchAnswer:
    """The answers, in the order of the files."""

    answers: list[NamedAnswer]


@dataclass(frozen=True)
class FieldList:
    """The fields, the most common first."""

    fields: list[FieldSummary]


@router.post("/query")
def query(
    context: Shared, searched: Searched, options: Asked, image: Picture, check: RequireClient
) -> Answer:
    """Find the images that show the same object or scene as a picture.

    A search key gets only what is public, at most 50 results, and picture URLs that need no key.
    """
    answer = partial(Answer.timed, partial(_search, context, searched, image, options))
    is_bulk = not isinstance(searched, Public) and _is_bulk(context, options)
    return context.host.turns.one(answer, check, is_bulk=is_bulk)


@router.post("/query/batch")
def query_batch(
    context: Shared,
    options: Asked,
    image: Annotated[list[UploadFile], File(description="Repeat the field for each picture")],
    check: RequireClient,
) -> BatchAnswer:
    """Search for several pictures. A bad file fails only its own answer.

    They stay out of the search log, unless `log=true` is given.
    """
    limit = context.settings.max_batch
    if len(image) > limit:
        raise TooLarge(
            f"A batch takes at most {limit} pictures. Split it or raise TICNN_MAX_BATCH."
        )

    def answer(upload: UploadFile) -> NamedAnswer:
        search = partial(_search, context, context.collection, upload, {"log": False} | options)
        return NamedAnswer.of(upload.filename or "", search)

    is_bulk = _verifies(context, options)
    return BatchAnswer(context.host.turns.each(answer, image, check, is_bulk=is_bulk))


@router.post("/query/vector")
def query_vector(collection: Opened, given: AskedVector) -> Answer:
    """Find the images whose descriptors are nearest to a vector. Options may stand in the body."""
    return Answer.timed(partial(collection.search_vector, **given))


@router.get("/search")
def search_text(searched: Searched, given: AskedText) -> Answer:
    """Find images by words. It needs a model that reads text, such as `siglip2`."""
    return Answer.timed(partial(searched.search_text, **given))


@router.get(
    "/pictures/{token}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def public_picture(collection: Opened, token: str) -> Response:
    """The thumbnail of a public result, at its `thumbnail_url`. It needs no key."""
    jpeg = collection.public_picture(token)
    if jpeg is None:
        raise NotFound(NO_PICTURE)
    # An hour, so that caches soon drop the picture of a product that is withdrawn.
    headers = {"Cache-Control": "max-age=3600", "Cross-Origin-Resource-Policy": "cross-origin"}
    return Response(jpeg, media_type="image/jpeg", headers=headers)


@router.post("/preview", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}})
def preview_query(context: Shared, image: Picture) -> Response:
    """A picture as a search sees it: an upright JPEG of at most 1,600 pixels a side.

    The headers `X-Image-Width` and `X-Image-Height` give the full size, which boxes and outlines
    refer to. Nothing is stored.
    """
    with context.bytes_of(image) as data:
        jpeg, (width, height) = context.collection.preview_query(data)
    headers = {"X-Image-Width": str(width), "X-Image-Height": str(height)}
    return Response(jpeg, media_type="image/jpeg", headers=headers)


@router.get("/images/{id}/similar", dependencies=[Depends(hide_views)])
def similar(context: Shared, options: AskedSimilar, id: int, check: RequireClient) -> Answer:
    """Search from a stored image. It is among the results, unless `exclude_self` is set."""
    answer = partial(Answer.timed, partial(context.collection.similar, id, **options))
    return context.host.turns.one(answer, check, is_bulk=_is_bulk(context, options))


@router.get("/fields")
def list_fields(
    collection: Opened,
    values: Annotated[int, Query(ge=0, le=MOST_VALUES, description="For each field")] = 20,
) -> FieldList:
    """The fields that a filter can name, each with its most common values."""
    return FieldList(collection.fields(values))


def _search(
    context: Context, searched: Collection | Public, upload: UploadFile, options: dict[str, Any]
) -> Results:
    with context.bytes_of(upload) as data:
        return searched.search(data, **options)


def _verifies(context: Context, options: dict[str, Any]) -> bool:
    given = {name: value for name, value in options.items() if name != "box"}
    given.setdefault("rerank", context.settings.rerank)
    return SearchOptions.of(**given).verifies


def _is_bulk(context: Context, options: dict[str, Any]) -> bool:
    return options.get("k", 0) > MOST_RESULTS_AT_ONCE and _verifies(context, options)
