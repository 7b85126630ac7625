"""Reading images and facts about the collection."""

from collections.abc import Iterator
from typing import SupportsIndex

from ticnn.arguments import (
    Filters,
    ImageOrId,
)
from ticnn.client.base import PAGE_SIZE, Base, image_route, query_parameters
from ticnn.connection import parsed
from ticnn.types.description import Description, FieldSummary
from ticnn.types.images import Image
from ticnn.types.serving import Permissions


class Reading(Base):
    def __len__(self) -> int:
        return self.count()

    def __bool__(self) -> bool:
        return True  # without asking the server for its length

    def __iter__(self) -> Iterator[Image]:
        return self.images()

    def get(self, image: ImageOrId) -> Image:
        """The image with this id. Raises `NotFound` if there is none."""
        return self._image(self._ask("GET", image_route(image)))

    def named(self, name: str) -> Image | None:
        """The image with this full name, or None."""
        page = self._ask("GET", "/v1/images", params={"name": name})
        fitting = sorted(page["images"], key=lambda image: image["name"] != name) if name else []
        return self._image(fitting[0]) if fitting else None

    def count(self, *, prefix: str = "", contains: str = "", filter: Filters | None = None) -> int:
        """The number of images that pass `filter`, and whose names fit `prefix` and `contains`."""
        params = query_parameters(prefix=prefix, contains=contains, filter=filter, limit=1)
        return int(self._ask("GET", "/v1/images", params=params)["total"])

    def images(
        self,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        newest_first: bool = False,
    ) -> Iterator[Image]:
        """Iterate over those images in the order of their ids, fetching a page at a time."""
        order = "newest" if newest_first else "oldest"
        params = query_parameters(
            prefix=prefix, contains=contains, filter=filter, order=order, limit=PAGE_SIZE
        )
        while True:
            page = self._ask("GET", "/v1/images", params=params)
            yield from map(self._image, page["images"])
            if page["next"] is None:
                return
            params["after"] = page["next"]

    def fields(self, values: SupportsIndex = 20) -> list[FieldSummary]:
        """What a filter can name: each field's `name`, `images` and `common` values."""
        listed = self._ask("GET", "/v1/fields", params=query_parameters(values=values))["fields"]
        return [parsed(FieldSummary, field) for field in listed]

    def preview(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 1,600 pixels a side, made from the original."""
        return self._connection.send("GET", f"{image_route(image)}/preview").content

    def rendering(self, image: ImageOrId) -> bytes:
        """An upright PNG at full size, up to 6,000 pixels a side."""
        return self._connection.send("GET", f"{image_route(image)}/rendering").content

    def original(self, image: ImageOrId) -> bytes:
        """The bytes of the image's file."""
        return self._connection.send("GET", f"{image_route(image)}/file").content

    def describe(self) -> Description:
        """The count of images, the sources, the model, the indexes and the device."""
        return parsed(Description, self._ask("GET", "/v1/collection"))

    def access(self) -> Permissions:
        """The kind of `key` in use, whether it `can_write`, and the `roots` that jobs may read."""
        return parsed(Permissions, self._ask("GET", "/v1/access"))
