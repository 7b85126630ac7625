"""Named collections, and keys with a scope.

`by` is the grant of whoever asks, such as a server's client. It is shown nothing outside that.
"""

import secrets
from collections.abc import Iterable
from datetime import UTC, datetime

from ticnn.arguments import PathLike, whole_number
from ticnn.collection.base import Base, model_of
from ticnn.types.errors import Forbidden, InvalidInput, NotFound, unknown_choice
from ticnn.types.keys import (
    EVERYTHING,
    HIGHEST_RATE_LIMIT,
    LONGEST_LABEL,
    ROLES,
    SEARCH_RATE_LIMIT,
    WAY_IN,
    CollectionInfo,
    Grant,
    Key,
    NewKey,
    Role,
    checked_origin,
    listed,
)
from ticnn.types.names import DEFAULT_NAME, checked_name


class Keys(Base):
    def collections(self, *, by: Grant = EVERYTHING) -> list[CollectionInfo]:
        """Every collection in this directory or database, the default one first."""
        home = self._engine.home
        return [home.describe(name) for name in (DEFAULT_NAME, *home.named()) if by.covers(name)]

    def add_collection(self, name: str, *, model: PathLike | None = None) -> CollectionInfo:
        """Make a named collection beside this one. `sibling` opens it."""
        self._engine.add_sibling(name, None if model is None else model_of(model))
        return self._engine.home.describe(name)

    def remove_collection(self, name: str) -> None:
        """Erase a named collection, with its uploads and its keys. No source's file is touched."""
        self._engine.home.remove(checked_name(name))

    def keys(self, *, by: Grant = EVERYTHING) -> list[Key]:
        """The stored keys, the oldest first. A named collection lists those that cover it."""
        keys = [key for key in self._engine.home.keys.all() if by.excess(key) is None]
        return [key for key in keys if self.name == DEFAULT_NAME or key.covers(self.name)]

    def add_key(
        self,
        role: Role,
        *,
        collections: str | Iterable[str] | None = None,
        origins: str | Iterable[str] = (),
        rate_limit: int | None = None,
        label: str = "",
        by: Grant = EVERYTHING,
    ) -> NewKey:
        """Make a key. From then on, a server of this place answers nobody who has none.

        Without `collections`, it is for this collection. But a `read` or `write` key that is made
        in the default collection is for all. `rate_limit` is in requests a minute, and 0 sets none.
        """
        if role not in ROLES:
            raise unknown_choice("role", role, ROLES)
        if len(label) > LONGEST_LABEL or not label.isprintable():
            raise InvalidInput(f"A label is one line of at most {LONGEST_LABEL} characters.")
        key = Key(
            role,
            self._scope(role, collections, by),
            list(dict.fromkeys(map(checked_origin, listed(origins)))) or by.origins,
            _rate_limit(role, rate_limit, by),
            id=secrets.token_hex(6),
            label=label,
            created_at=datetime.now(UTC),
        )
        excess = by.excess(key)
        if excess:
            raise Forbidden(f"A key cannot make one that is wider than itself in its {excess}.")
        secret = f"ticnn_{role}_{secrets.token_hex(24)}"
        home = self._engine.home
        with home.default.transaction():
            for name in key.collections or ():
                home.require(name)
            is_first = not home.keys.were_made()
            home.keys.add(key, secret)
        return NewKey(**vars(key), key=secret, warning=self._warn(_notes(key, is_first=is_first)))

    def revoke_key(self, key_id: str, *, by: Grant = EVERYTHING) -> None:
        """Every server refuses it from its next request on. The last one's going opens none."""
        if key_id not in [key.id for key in self.keys(by=by)]:
            raise NotFound("There is no key with that id. `ticnn keys` lists them.")
        self._engine.home.keys.revoke(key_id)

    def reset_keys(self) -> None:
        """Revoke all stored keys, and let a server that starts from now on go without any."""
        self._engine.home.keys.clear()

    def needs_keys(self) -> bool:
        """Whether a key has been made, so that a server of this place asks for one."""
        return self._engine.home.keys.were_made()

    def find_key(self, secret: str) -> Key | None:
        """The stored key that has this secret, unless it is revoked."""
        return self._engine.home.keys.find(secret)

    def _scope(self, role: Role, given: str | Iterable[str] | None, by: Grant) -> list[str] | None:
        if given is not None:
            names = sorted(set(map(checked_name, listed(given))))
            if not names:
                raise InvalidInput("A key needs a collection. Name one, or leave the list out.")
            return names
        if self.name != DEFAULT_NAME:
            return [self.name]
        # A search key is public, so it never comes to cover a collection that is made later.
        return by.collections or ([DEFAULT_NAME] if role == "search" else None)


def _rate_limit(role: Role, given: int | None, by: Grant) -> int | None:
    if given is None:
        usual = SEARCH_RATE_LIMIT if role == "search" else None
        return min(filter(None, [usual, by.rate_limit]), default=None)
    limit = whole_number(given, "rate_limit")
    if not 0 <= limit <= HIGHEST_RATE_LIMIT:
        raise InvalidInput(
            f"The rate limit must be from 1 to {HIGHEST_RATE_LIMIT:,} requests a minute, "
            f"or 0 for none, not {limit}."
        )
    return limit or None


def _notes(key: Key, *, is_first: bool) -> list[str]:
    if is_first and key.excess(EVERYTHING):
        return [f"From now on the server asks everyone for a key, you too. {WAY_IN}"]
    return []
