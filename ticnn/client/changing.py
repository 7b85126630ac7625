"""Adding, editing, removing and restoring images."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, SupportsIndex
from urllib.parse import quote

from ticnn.arguments import (
    Filters,
    ImageOrId,
    Names,
    filter_texts,
    id_of,
    ids_of,
    name_list,
    native_metadata,
)
from ticnn.client.base import PAGE_SIZE, Base, image_route, query_parameters, upload_field
from ticnn.connection import parsed
from ticnn.pictures import Picture, file_bytes, upload_name
from ticnn.types.description import SourceInfo
from ticnn.types.errors import Problem
from ticnn.types.images import ChangedNames, ExcludedImage, Image
from ticnn.warning import joined, warn_caller


class Changing(Base):
    def add(
        self,
        picture: Picture,
        name: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        *,
        replace: bool = False,
    ) -> Image:
        """Upload a picture. It is searchable when this returns.

        The name defaults to the file's. If another picture has it, this raises `Conflict`, unless
        `replace` is set, which keeps the id.
        """
        data = file_bytes(picture)
        fields = {"name": upload_name(name, picture, data)}
        if metadata is not None:
            fields["metadata"] = json.dumps(native_metadata(metadata))
        params = {"replace": bool(replace)}
        added = self._ask(
            "POST", "/v1/images", params=params, data=fields, files=upload_field(data)
        )
        return self._image(added)

    def update_metadata(
        self, image: ImageOrId, changes: Mapping[str, Any], *, version: str | None = None
    ) -> Image:
        """Merge `changes` into an image's metadata. A None removes its field.

        Given the image's `version`, it raises `Outdated` if the image has changed since.
        """
        body = {"metadata": native_metadata(changes)}
        headers = _requiring(version)
        return self._image(self._ask("PATCH", image_route(image), json=body, headers=headers))

    def delete(
        self, image: ImageOrId, *, exclude: bool = False, version: str | None = None
    ) -> None:
        """Remove one image. Its file stays, so a rescan brings it back unless `exclude` is set.

        Given the image's `version`, it raises `Outdated` if the image has changed since.
        """
        params = {"exclude": bool(exclude)}
        headers = _requiring(version)
        self._connection.send("DELETE", image_route(image), params=params, headers=headers)

    def remove(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        ids: Iterable[ImageOrId] | None = None,
        versions: Mapping[int, str] | None = None,
        dry_run: bool = False,
    ) -> ChangedNames:
        """Remove the images that meet all that is given, and return their names.

        Later scans leave their files out, until `restore`. An image whose id is in `versions` stays
        unless it still has that `version`. With `dry_run` nothing changes.
        """
        body = _selection(names, prefix, contains, filter, ids)
        body["versions"] = {id_of(each): version for each, version in (versions or {}).items()}
        body["dry_run"] = bool(dry_run)
        return _changed_names(self._ask("POST", "/v1/remove", json=body))

    def restore(
        self,
        names: Names | None = None,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        ids: Iterable[ImageOrId] | None = None,
    ) -> ChangedNames:
        """Bring removed images back with their ids and metadata, and return their names.

        Without arguments it restores all. Several removed images can have one name, and `ids` tells
        them apart.
        """
        body = _selection(names, prefix, contains, filter, ids)
        return _changed_names(self._ask("POST", "/v1/restore", json=body))

    def excluded(
        self, *, prefix: str = "", contains: str = "", filter: Filters | None = None
    ) -> list[ExcludedImage]:
        """The images that `restore` can bring back."""
        images: list[ExcludedImage] = []
        while True:
            params = query_parameters(
                prefix=prefix, contains=contains, filter=filter, offset=len(images), limit=PAGE_SIZE
            )
            page = self._ask("GET", "/v1/excluded", params=params)
            images += parsed(list[ExcludedImage], page["excluded"])
            if len(images) >= page["total"]:
                return images

    def excluded_thumbnail(self, image_id: SupportsIndex) -> bytes:
        """As `thumbnail`, for one of the `excluded` images."""
        return self._connection.send("GET", f"/v1/excluded/{id_of(image_id)}/thumbnail").content

    def sources(self) -> list[SourceInfo]:
        """The folders and archives that have been indexed: `name`, `location` and `images`."""
        listed = self._ask("GET", "/v1/sources")["sources"]
        return [parsed(SourceInfo, source) for source in listed]

    def remove_source(self, name: str) -> int:
        """Forget a source and its images, and return their number. No file is touched."""
        return int(self._ask("DELETE", f"/v1/sources/{quote(name, safe='')}")["removed"])


def _changed_names(answer: dict[str, Any]) -> ChangedNames:
    waiting = parsed(list[Problem], answer.get("waiting", []))
    names = ChangedNames(answer["names"], answer["unmatched"], waiting, ids=answer["ids"])
    names.unmatched_ids = answer["unmatched_ids"]
    warn_caller(joined(names._notes()))
    names.warning = answer.get("warning")  # which the connection has given already
    return names


def _requiring(version: str | None) -> dict[str, str]:
    return {} if version is None else {"If-Match": f'"{version}"'}


def _selection(
    names: Names | None,
    prefix: str,
    contains: str,
    filter: Filters | None,
    ids: Iterable[ImageOrId] | None,
) -> dict[str, Any]:
    return {
        "names": None if names is None else name_list(names),
        "prefix": prefix or "",
        "contains": contains or "",
        "filter": filter_texts(filter),
        "ids": None if ids is None else ids_of(ids),
    }
