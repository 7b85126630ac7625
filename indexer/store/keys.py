"""The keys of a directory or database. A secret is stored only as its hash.

A revoked key keeps its row, so that a server whose last key is revoked still asks for one.
"""

import hashlib
import json
from datetime import UTC, datetime
from typing import Any

from indexer.store.backend import Backend
from ticnn.types.keys import Key

_COLUMNS = "role, collections, origins, rate_limit, id, label, created_at"


class KeyTable:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def add(self, key: Key, secret: str) -> None:
        lists = json.dumps(key.collections), json.dumps(key.origins)
        row = [key.role, *lists, key.rate_limit, key.id, key.label, key.created_at.timestamp()]
        with self._database.write() as db:
            query = f"INSERT INTO api_keys ({_COLUMNS}, sha256) VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
            db.execute(query, [*row, _hash(secret)])

    def all(self) -> list[Key]:
        """Those that are not revoked, the oldest first."""
        return self._select("sha256 IS NOT NULL ORDER BY created_at, id")

    def find(self, secret: str) -> Key | None:
        return next(iter(self._select("sha256 = ?", _hash(secret))), None)

    def were_made(self) -> bool:
        with self._database.read() as db:
            return db.execute("SELECT 1 FROM api_keys LIMIT 1").fetchone() is not None

    def revoke(self, key_id: str) -> None:
        with self._database.write() as db:
            db.execute("UPDATE api_keys SET sha256 = NULL WHERE id = ?", [key_id])

    def withdraw(self, collection: str) -> None:
        """Take a collection out of every key, and revoke those that were for it alone."""
        with self._database.write() as db:
            for key in self.all():
                if key.collections == [collection]:
                    self.revoke(key.id)
                elif key.collections and collection in key.collections:
                    others = [name for name in key.collections if name != collection]
                    query = "UPDATE api_keys SET collections = ? WHERE id = ?"
                    db.execute(query, [json.dumps(others), key.id])

    def clear(self) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM api_keys")

    def _select(self, clause: str, *values: Any) -> list[Key]:
        with self._database.read() as db:
            rows = db.execute(f"SELECT {_COLUMNS} FROM api_keys WHERE {clause}", values).fetchall()
        return [
            Key(
                role,
                json.loads(collections),
                json.loads(origins),
                rate_limit,
                id=key_id,
                label=label,
                created_at=datetime.fromtimestamp(created_at, UTC),
            )
            for role, collections, origins, rate_limit, key_id, label, created_at in rows
        ]


def _hash(secret: str) -> str:
    """A secret has 192 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
