"""Who is told where an original lies: the command line, and requests that may write."""

from contextvars import ContextVar
from typing import Annotated

from pydantic import Field, PlainSerializer

# The API sets it for each request. Outside a request it is true.
shows_locations = ContextVar("shows_locations", default=True)


def _if_shown(location: str | None) -> str | None:
    return location if shows_locations.get() else None


Location = Annotated[
    str | None,
    Field(description="The original's path or URL. Null for an upload, and for a read-only key"),
    PlainSerializer(_if_shown),
]
