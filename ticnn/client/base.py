"""The connection to a server, and what all the verbs of a `Client` share."""

from copy import copy
from typing import Any, Self

from ticnn.arguments import (
    ImageOrId,
    corners,
    filter_texts,
    id_of,
    native,
    whole_number,
)
from ticnn.connection import Connection, parsed
from ticnn.pictures import Picture, file_bytes
from ticnn.types.images import Image
from ticnn.types.names import DEFAULT_NAME

PAGE_SIZE = 1000  # the most that the API gives


class Base:
    def __init__(
        self,
        url: str,
        key: str | None = None,
        *,
        collection: str | None = None,
        timeout: float | None = 120,
        retries: int = 5,
    ) -> None:
        seconds = None if timeout is None else float(timeout)
        name = DEFAULT_NAME if collection is None else collection
        self._connection = Connection(url, key, seconds, whole_number(retries, "retries"), name)

    def __repr__(self) -> str:
        named = "" if self.name == DEFAULT_NAME else f", collection={self.name!r}"
        return f"ticnn.Client({str(self._connection)!r}{named})"

    @property
    def name(self) -> str:
        """The name of its collection on the server, or `default`."""
        return self._connection.collection

    def sibling(self, name: str) -> Self:
        """A client for another collection of the same server, with the same key."""
        other = copy(self)
        other._connection = self._connection.to(name)
        return other

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Release the connections."""
        self._connection.close()

    def thumbnail(self, image: ImageOrId) -> bytes:
        """An upright JPEG of at most 256 pixels a side."""
        return self._connection.send("GET", f"{image_route(image)}/thumbnail").content

    def _ask(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        return self._connection.json(method, path, **request)

    def _bytes(self, picture: Picture) -> bytes:
        return file_bytes(picture)

    def _image(self, image: dict[str, Any]) -> Image:
        return parsed(Image, image)._shown_by(self.thumbnail)


def image_route(image: ImageOrId) -> str:
    return f"/v1/images/{id_of(image)}"


def upload_field(data: bytes) -> dict[str, tuple[str, bytes]]:
    return {"image": ("picture", data)}


def query_parameters(**options: Any) -> dict[str, Any]:
    """The server checks them against its own declaration, so a new option needs nothing here."""
    params = {name: native(value) for name, value in options.items() if value is not None}
    if "filter" in params:
        params["filter"] = filter_texts(params["filter"])
    if "box" in params:
        params["box"] = ",".join(map(str, corners(params["box"])))
    return params
