"""The keys that a server accepts: those of its settings, and the stored ones.

The store is asked for every request, so a key that any process makes or revokes counts at once.
"""

import secrets

from starlette.datastructures import Headers

from service.api.caller import Caller
from service.settings import Settings
from ticnn import Collection
from ticnn.types.errors import Unauthorized
from ticnn.types.keys import EVERYTHING, WAY_IN, Grant


class Keyring:
    def __init__(self, collection: Collection, settings: Settings) -> None:
        self._collection = collection
        self._settings = settings
        self._is_needed = settings.has_keys or collection.needs_keys()

    def is_needed(self) -> bool:
        """A server that has once asked for keys does so until it stops."""
        if not self._is_needed and self._collection.needs_keys():
            self._is_needed = True
        return self._is_needed

    @property
    def was_needed(self) -> bool:
        """The same as last seen, for when the store cannot be asked."""
        return self._is_needed

    def has_owner(self) -> bool:
        """Whether some key may do everything."""
        if self._settings.api_key:
            return True
        stored = self._collection.keys()
        return any(key.role == "write" and key.collections is None for key in stored)

    def identify(self, headers: Headers, collection: str) -> Caller:
        secret = _key_in(headers)
        if _is_among(secret, self._settings.api_key):
            return Caller(EVERYTHING, collection, has_key=True)
        if _is_among(secret, self._settings.read_key):
            return Caller(Grant("read"), collection, has_key=True)
        key = self._collection.find_key(secret) if secret else None
        if key:
            return Caller(key, collection, key.id, has_key=True)
        cause = "The API key is wrong or revoked." if secret else "This server needs an API key."
        remedy = "Send it as 'Authorization: Bearer KEY' or 'X-API-Key: KEY'."
        way_in = "" if self._settings.api_key else f" {WAY_IN}"
        raise Unauthorized(f"{cause} {remedy}{way_in}")

    def origins(self, collection: str | None) -> list[str]:
        """Those of all the keys that cover a collection, or with None of all keys."""
        keys = self._collection.keys()
        covering = [key for key in keys if collection is None or key.covers(collection)]
        return [origin for key in covering for origin in key.origins]


def _key_in(headers: Headers) -> str:
    scheme, _, token = headers.get("authorization", "").partition(" ")
    return headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else "")


def _is_among(key: str, keys: list[str]) -> bool:
    return any(secrets.compare_digest(key.encode("latin-1"), known.encode()) for known in keys)
