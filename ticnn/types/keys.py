"""Keys with a scope, and the collections that they cover."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from ticnn.types.errors import Forbidden, InvalidInput
from ticnn.types.images import IF_GIVEN
from ticnn.types.keyed import Keyed

Role = Literal["search", "read", "write"]
ROLES: tuple[Role, ...] = get_args(Role)
SEARCH_RATE_LIMIT = 600  # requests a minute, for a search key that is given no other
HIGHEST_RATE_LIMIT = 1_000_000
LONGEST_LABEL = 200
ANY_ORIGIN = "*"
WAY_IN = "On the server's machine, `ticnn keys add --role write` makes one that may do everything."

_ORIGIN = re.compile(r"(https?)://([\w.-]+|\[[0-9a-f:.]+\])(?::([0-9]{1,5}))?/?")
_DEFAULT_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True)
class CollectionInfo(Keyed):
    """One of the collections in a directory or database."""

    name: str
    images: int | None
    """None if the collection cannot be read."""


@dataclass(frozen=True)
class Grant(Keyed):
    """What a key allows."""

    role: Role
    collections: list[str] | None = None
    """None stands for all, later ones too."""
    origins: list[str] = field(default_factory=list)
    """The web origins whose pages may use it. With none, TICNN_CORS_ORIGINS holds."""
    rate_limit: int | None = None
    """Requests a minute, or None for no limit."""

    def covers(self, collection: str) -> bool:
        return self.collections is None or collection in self.collections

    def require(self, collection: str) -> None:
        """The refusal is the same whether or not there is such a collection."""
        if not self.covers(collection):
            raise Forbidden(
                f"This key does not cover the collection {collection!r}. It is for "
                f"{', '.join(self.collections or ())}, under /v1/collections/NAME/."
            )

    def excess(self, other: "Grant") -> str | None:
        """In what another grant is wider than this one, if in anything."""
        if ROLES.index(other.role) > ROLES.index(self.role):
            return "role"
        if self.collections is not None and not _is_part(other.collections, self.collections):
            return "collections"
        has_origins = self.origins and ANY_ORIGIN not in self.origins
        if has_origins and not _is_part(other.origins, self.origins):
            return "origins"
        if self.rate_limit and (other.rate_limit is None or other.rate_limit > self.rate_limit):
            return "rate limit"
        return None


EVERYTHING = Grant("write")


@dataclass(frozen=True, kw_only=True)
class Key(Grant):
    """A stored key. Only a hash of its secret is kept."""

    id: str
    label: str
    created_at: datetime


@dataclass(frozen=True, kw_only=True)
class NewKey(Key):
    """A key that has just been made."""

    key: str = field(repr=False)
    """The secret. It cannot be shown again."""
    warning: str | None = field(default=None, metadata=IF_GIVEN)


def checked_origin(text: str) -> str:
    """The origin as a browser sends it: in lower case and ASCII, and without a default port."""
    if text == ANY_ORIGIN:
        return text
    refusal = InvalidInput(
        f"{text!r} is not an origin. Write it as https://shop.example, without a path, "
        f"or as {ANY_ORIGIN} for any."
    )
    parts = _ORIGIN.fullmatch(str(text).strip().lower())
    if parts is None:
        raise refusal
    scheme, host, port = parts.groups()
    try:
        host = host.encode("idna").decode()
    except UnicodeError:
        raise refusal from None
    is_default = port is None or int(port) == _DEFAULT_PORTS[scheme]
    return f"{scheme}://{host}" if is_default else f"{scheme}://{host}:{int(port)}"


def listed(texts: str | Iterable[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)


def _is_part(some: list[str] | None, whole: Iterable[str]) -> bool:
    """An empty list sets no bound, and so is part of nothing."""
    return bool(some) and set(some or ()) <= set(whole)
