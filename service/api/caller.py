"""Who makes a request, and for which collection."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from ticnn.types.keys import Grant, Role
from ticnn.types.names import DEFAULT_NAME, route_prefix

# For a picture's address that is wrong in any way. It tells no stranger which collections exist.
NO_PICTURE = "There is no such picture. Search again for a new address."


@dataclass(frozen=True)
class Caller:
    grant: Grant
    collection: str = DEFAULT_NAME  # the name of the one that the request is for
    key_id: str | None = None  # of a stored key
    has_key: bool = False

    @property
    def role(self) -> Role:
        """A server without keys gives `write`, and a route that needs no key `search`."""
        return self.grant.role

    @property
    def prefix(self) -> str:
        """What this collection's routes start with: /v1 or /v1/collections/NAME."""
        return route_prefix(self.collection)

    @property
    def is_scoped(self) -> bool:
        """Whether its key is for some collections only."""
        return self.grant.collections is not None

    def require(self, collection: str) -> None:
        """Raise `Forbidden` unless its key covers that collection."""
        self.grant.require(collection)


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


Calling = Annotated[Caller, Depends(_caller)]
