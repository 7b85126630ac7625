"""Adding, listing, editing and deleting images."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Depends, File, Form, Header, Query, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from service.api.audience import hide_views
from service.api.context import Opened, Shared
from service.api.downloads import Download, requested_range
from service.api.ignored import WarningRoute
from service.api.search_parameters import Keep
from service.disclosure import POSITION, require_write_key
from ticnn.hosting import LAST_ID
from ticnn.types.errors import InvalidInput
from ticnn.types.images import Image, ImagePage
from ticnn.types.metadata import Metadata, check_metadata

router = APIRouter(
    prefix="/v1/images",
    tags=["Images"],
    route_class=WarningRoute,
    dependencies=[Depends(hide_views)],
)


@dataclass(frozen=True)
class AddedImage(Image):
    """An image that was just stored."""

    warning: str | None = None
    removed_id: int | None = None
    """A removed image with the same bytes, which could be restored in place of this one."""


class ImageChanges(BaseModel):
    model_config = ConfigDict(extra="forbid")

    metadata: dict[str, Any] = Field(
        description="Values, or lists of them, to merge in; null removes a field",
        examples=[{"colour": "red", "draft": None}],
    )


async def _required_version(
    if_match: Annotated[str, Header(description="Answer 412 unless this is its `version`")] = "*",
) -> str | None:
    return None if if_match == "*" else if_match.strip('"')


Version = Annotated[str | None, Depends(_required_version)]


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
        stored = context.collection.upload(
            data, name or image.filename or None, fields, replace=replace or replace_field
        )
    response.status_code = 201 if stored.is_new else 200
    response.headers["Location"] = f"/v1/images/{stored.image.id}"
    return AddedImage(**asdict(stored.image), warning=stored.warning, removed_id=stored.removed_id)


@router.get("")
def list_images(
    collection: Opened,
    keep: Keep,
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
    newest_first = order == "newest"
    return collection.page(
        **keep, newest_first=newest_first, limit=limit, after=after, offset=offset, up_to=up_to
    )


@router.get("/{id}")
def get_image(collection: Opened, response: Response, id: int) -> Image:
    """One image's record. Its `version` is also the `ETag`."""
    image = collection.get(id)
    response.headers["ETag"] = f'"{image.version}"'
    return image


@router.patch("/{id}")
def edit_image(
    collection: Opened,
    id: int,
    changes: ImageChanges,
    version: Version,
) -> Image:
    """Change an image's metadata."""
    return collection.update_metadata(id, changes.metadata, version=version)


@router.delete("/{id}", status_code=204)
def delete_image(
    collection: Opened,
    id: int,
    version: Version,
    exclude: Annotated[bool, Query(description="Keep it out of scans until restored")] = False,
) -> None:
    """Remove an image from the collection. A file in a source is not touched."""
    collection.delete(id, exclude=exclude, version=version)


@router.get(
    "/{id}/thumbnail", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def thumbnail(
    collection: Opened, id: int, if_none_match: Annotated[str, Header()] = ""
) -> Response:
    """An upright JPEG, at most 256 pixels a side."""
    # Always revalidated, because a replaced image keeps its id.
    headers = {
        "ETag": f'"{collection.get(id).sha256}"',
        "Cache-Control": "private, no-cache",
    }
    if headers["ETag"] in if_none_match:
        return Response(status_code=304, headers=headers)
    return Response(collection.thumbnail(id), media_type="image/jpeg", headers=headers)


@router.get(
    "/{id}/preview", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}}
)
def preview(collection: Opened, id: int) -> Response:
    """An upright JPEG of at most 1,600 pixels a side, made from the original: a page, say."""
    headers = {"Cache-Control": "no-store"}
    return Response(collection.preview(id), media_type="image/jpeg", headers=headers)


@router.get(
    "/{id}/rendering", response_class=Response, responses={200: {"content": {"image/png": {}}}}
)
def rendering(collection: Opened, id: int) -> Response:
    """An upright PNG at full size, up to 6,000 pixels a side: for comparing copies closely."""
    headers = {"Cache-Control": "no-store"}
    return Response(collection.rendering(id), media_type="image/png", headers=headers)


@router.get(
    "/{id}/file",
    response_class=Response,
    responses={
        200: {"content": {"*/*": {}}},
        206: {"content": {"*/*": {}}, "description": "The range that was asked for"},
    },
)
def original_file(
    collection: Opened,
    id: int,
    byte_range: Annotated[str, Header(alias="Range", examples=["bytes=0-1023"])] = "",
    if_range: Annotated[str, Header(description="The whole file unless this is its ETag")] = "",
) -> Response:
    """The original bytes, or one range of them.

    A read-only key is refused a file that records a position. `rendering` gives its pixels.
    """
    image = collection.first_part(id)
    if any(name in image.file for name in POSITION):
        require_write_key("download a file that records a position, but only its `rendering`")
    filename = quote(image.name.rpartition("/")[2], safe="")
    headers = {
        "Content-Disposition": f"inline; filename*=UTF-8''{filename}",
        "Cache-Control": "no-store",
        "ETag": f'"{image.sha256}"',
    }
    part = requested_range(byte_range, image.size) if if_range in ("", headers["ETag"]) else None
    return Download(collection.open_original(id), part, image.media_type, headers)
