"""Named collections, and keys with a scope."""

from collections.abc import Iterable
from urllib.parse import quote

from ticnn.arguments import native
from ticnn.client.base import Base
from ticnn.connection import parsed
from ticnn.types.keys import CollectionInfo, Key, NewKey, Role, listed
from ticnn.types.names import checked_name


class Keys(Base):
    def collections(self) -> list[CollectionInfo]:
        """The server's collections that the key covers, the default one first."""
        return parsed(list[CollectionInfo], self._ask("GET", "/v1/collections")["collections"])

    def add_collection(self, name: str) -> CollectionInfo:
        """Make a named collection. `sibling` gives a client for it."""
        return parsed(CollectionInfo, self._ask("POST", "/v1/collections", json={"name": name}))

    def remove_collection(self, name: str) -> None:
        """Erase a named collection, with its uploads and its keys. No source's file is touched."""
        self._connection.send("DELETE", f"/v1/collections/{checked_name(name)}")

    def keys(self) -> list[Key]:
        """The stored keys that are no wider than the one in use, the oldest first."""
        return parsed(list[Key], self._ask("GET", "/v1/keys")["keys"])

    def add_key(
        self,
        role: Role,
        *,
        collections: str | Iterable[str] | None = None,
        origins: str | Iterable[str] = (),
        rate_limit: int | None = None,
        label: str = "",
    ) -> NewKey:
        """Make a key, as `Collection.add_key` does. It cannot be wider than the one in use."""
        body = {
            "role": role,
            "collections": None if collections is None else listed(collections),
            "origins": listed(origins),
            "rate_limit": native(rate_limit),
            "label": label,
        }
        return parsed(NewKey, self._ask("POST", "/v1/keys", json=body))

    def revoke_key(self, key_id: str) -> None:
        """The server refuses it from its next request on."""
        self._connection.send("DELETE", f"/v1/keys/{quote(key_id, safe='')}")
