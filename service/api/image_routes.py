"""Adding, listing, editing and deleting images."""

import json
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, File, Form, Header, Query, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from indexer.store.images import LAST_ID
from service.api.context import Shared
from service.api.downloads import Download, requested_range
from service.api.ignored import WarningRoute
from service.api.search_parameters import Keep
from service.schemas import AddedImage, ImagePage, StoredImage
from ticnn.types.errors import InvalidInput
from ticnn.types.metadata import Metadata, check_metadata

router = APIRouter(prefix="/v1/images", tags=["Images"], route_class=WarningRoute)


class ImageChanges(BaseModel):
    model_config = ConfigDict(extra="forbid")

    metadata: dict[str, Any] = Field(
        description="Values, or lists of them, to merge in; null removes a field",
        examples=[{"colour": "red", "draft": None}],
    )


def _parse_metadata(text: str, max_bytes: int) -> Metadata:
    try:
        parsed = json.loads(text)
    except RecursionError:
        raise InvalidInput("The metadata is nested too deeply. It must be flat.") from None
    except ValueError as error:
        raise InvalidInput(f"The field 'metadata' is not valid JSON: {error}.") from error
    return check_metadata(parsed, max_bytes)


@router.post(
    "", status_code=201, responses={200: {"model": AddedImage, "description": "Same or replaced"}}
)
def add_image(
    context: Shared,
    response: Response,
    image: Annotated[UploadFile, File(description="The picture")],
    name: Annotated[str | None, Form(description="Unique; by default the file's name")] = None,
    metadata: Annotated[
        str | None, Form(description="A flat JSON object", examples=['{"sku": "00123"}'])
    ] = None,
    replace: Annotated[bool, Query(description="Take the place of an image of that name")] = False,
    replace_field: Annotated[
        bool, Form(alias="replace", description="The same, as a field")
    ] = False,
) -> AddedImage:
    """Store a picture. It is on disk and searchable once this answers."""
    fields = _parse_metadata(metadata, context.settings.max_metadata_bytes) if metadata else None
    with context.bytes_of(image) as data:
        added = context.collection.add(
            data, name or image.filename or None, fields, replace=replace or replace_field
        )
    response.status_code = 201 if added.outcome == "created" else 200
    response.headers["Location"] = f"/v1/images/{added.image.id}"
    return AddedImage.of(added.image, warning=added.warning)


@router.get("", response_model_exclude_unset=True)
def list_images(
    context: Shared,
    keep: Keep,
    name: Annotated[str | None, Query(description="Only the image with this full name")] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="Images on a page")] = 100,
    after: Annotated[
        int | None, Query(ge=0, le=LAST_ID, description="The last page's `next`")
    ] = None,
    offset: Annotated[int, Query(ge=0, le=LAST_ID, description="Images to skip")] = 0,
    order: Literal["oldest", "newest"] = "oldest",
    up_to: Annotated[
        int | None,
        Query(ge=0, lt=LAST_ID, description="The highest id, so that new images shift no page"),
    ] = None,
) -> ImagePage:
    """A page of images."""
    collection = context.collection
    keep = keep.named(name)
    newest_first = order == "newest"
    if up_to is not None and newest_first:
        after = min(after or LAST_ID, up_to + 1)
    page = collection.images(
        keep, after=after, offset=offset, limit=limit + 1, newest_first=newest_first
    )
    if up_to is None:
        counts = {"total": collection.count(keep)}
    else:
        page = [image for image in page if image.id <= up_to]
        total, newer = collection.count_split(keep, up_to)
        counts = {"total": total, "newer": newer}
    listing = ImagePage(
        images=list(map(StoredImage.of, page[:limit])),
        next=page[limit - 1].id if len(page) > limit else None,
        **counts,
    )
    warnings = collection.filter_warnings(keep, found=listing.total > 0)
    if warnings:
        listing.warning = " ".join(warnings)
    return listing


@router.get("/{id}")
def get_image(context: Shared, id: int) -> StoredImage:
    """One image's record."""
    return StoredImage.of(context.collection.get(id))


@router.patch("/{id}")
def edit_image(context: Shared, id: int, changes: ImageChanges) -> StoredImage:
    """Change an image's metadata."""
    return StoredImage.of(context.collection.update_metadata(id, changes.metadata))


@router.delete("/{id}", status_code=204)
def delete_image(
    context: Shared,
    id: int,
    exclude: Annotated[bool, Query(description="Keep it out of scans until restored")] = False,
) -> None:
    """Remove an image from the collection. A file in a source is not touched."""
    context.collection.delete(id, exclude=exclude)


@router.get(
    "/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def thumbnail(context: Shared, id: int, if_none_match: Annotated[str, Header()] = "") -> Response:
    """An upright JPEG, at most 256 pixels a side."""
    # Always revalidated, because a replaced image keeps its id.
    headers = {
        "ETag": f'"{context.collection.get(id).sha256}"',
        "Cache-Control": "private, no-cache",
    }
    if headers["ETag"] in if_none_match:
        return Response(status_code=304, headers=headers)
    return Response(context.collection.thumbnail(id), media_type="image/jpeg", headers=headers)


@router.get(
    "/{id}/preview", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def preview(context: Shared, id: int) -> Response:
    """An upright JPEG of at most 1,600 pixels a side, made from the original: a page, say."""
    headers = {"Cache-Control": "no-store"}
    return Response(context.collection.preview(id), media_type="image/jpeg", headers=headers)


@router.get(
    "/{id}/rendering", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
def rendering(context: Shared, id: int) -> Response:
    """An upright PNG at full size, up to 6,000 pixels a side: for comparing copies closely."""
    headers = {"Cache-Control": "no-store"}
    return Response(context.collection.rendering(id), media_type="image/png", headers=headers)


@router.get(
    "/{id}/file",
    response_class=Response,
    responses={
        200: {"content": {"*/*": {}}},
        206: {"content": {"*/*": {}}, "description": "The range that was asked for"},
    },
)
def original_file(
    context: Shared,
    id: int,
    byte_range: Annotated[str, Header(alias="Range", examples=["bytes=0-1023"])] = "",
    if_range: Annotated[str, Header(description="The whole file unless this is its ETag")] = "",
) -> Response:
    """The original bytes, or one range of them."""
    image = context.collection.get(id)
    filename = quote(image.name.removesuffix(f"#{image.part}").rpartition("/")[2], safe="")
    headers = {
        "Content-Disposition": f"inline; filename*=UTF-8''{filename}",
        "Cache-Control": "no-store",
        "ETag": f'"{image.sha256}"',
    }
    part = requested_range(byte_range, image.size) if if_range in ("", headers["ETag"]) else None
    return Download(context.collection.open_original(id), part, image.media_type, headers)
