"""The names of collections. One becomes a folder, a schema and a part of a URL."""

import re

from ticnn.types.errors import InvalidInput, NotFound

DEFAULT_NAME = "default"  # of the collection that is meant when none is named
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)[0-9]")


def checked_name(name: str) -> str:
    """Only lower case passes, since many file systems take `Boots` and `boots` for one folder."""
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{name!r} cannot name a collection. Use up to 40 lower-case letters, digits, - and _, "
            "and start with a letter or a digit."
        )
    if _WINDOWS_DEVICE.fullmatch(name):
        raise InvalidInput(f"{name!r} cannot name a folder on Windows. Choose another name.")
    return name


def no_such_collection(name: str) -> NotFound:
    return NotFound(
        f"There is no collection named {name!r}. `ticnn collections` lists them, and "
        "`ticnn collections add NAME` makes one."
    )


def route_prefix(name: str) -> str:
    """What a collection's routes start with."""
    return "/v1" if name == DEFAULT_NAME else f"/v1/collections/{name}"


def route_in(name: str, route: str) -> str:
    """A route of the default collection, as that of the named one. Any other stays as it is."""
    if not route.startswith("/v1/") or route.startswith("/v1/collections/"):
        return route
    return route_prefix(name) + route.removeprefix("/v1")
