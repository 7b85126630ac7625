"""The tables of the search log.

A search with a `view_id` was confirmed as an item, and its photo is also that image, a view of the
item. It stays as long as the image does. Every other search expires.

`grouped_by` is the fingerprint of the model that gave a miss its `descriptor` and its `group_id`.
"""

import json
import time
from dataclasses import astuple, dataclass, fields

import numpy as np

from indexer.store.backend import Backend
from model.descriptor import Descriptors
from ticnn.types.errors import NotFound
from ticnn.types.feedback import Status

KEPT_DAYS = 30
MOST_SEARCHES = 10_000
MOST_BYTES = 500_000_000  # of their photos

Shown = tuple[int, str | None, float | None]  # a result's image id, item id and confidence


@dataclass(frozen=True)
class StoredSearch:
    id: str
    asked_at: float
    visit: str
    answer: str  # a JSON list of `Shown`
    size: int  # of its photo
    miss: int  # 0 or 1
    status: Status = "open"
    item: str | None = None
    view_id: int | None = None
    group_id: str | None = None
    grouped_by: str | None = None

    @property
    def shown(self) -> list[Shown]:
        return list(map(tuple, json.loads(self.answer)))


_COLUMNS = ", ".join(each.name for each in fields(StoredSearch))
# A view's item may have been renamed since.
_VIEWED = "SELECT items.id FROM item_images JOIN items USING (item) WHERE image_id = view_id"
_SELECTED = _COLUMNS.replace("item,", f"coalesce(({_VIEWED} LIMIT 1), item),")
_CURRENT = "(view_id IS NOT NULL OR asked_at >= ?)"


class SearchTable:
    """A search that has expired counts as absent, even before `trim` has deleted it."""

    def __init__(self, database: Backend) -> None:
        self._database = database

    def add(self, search: StoredSearch, photo: bytes) -> None:
        marks = ", ".join("?" for _ in fields(search))
        with self._database.write() as db:
            db.execute(f"INSERT INTO searches ({_COLUMNS}) VALUES ({marks})", astuple(search))
            db.execute("INSERT INTO search_photos VALUES (?, NULL, ?)", [search.id, photo])
            self.trim()

    def all(self) -> list[StoredSearch]:
        """The oldest first."""
        with self._database.read() as db:
            query = f"SELECT {_SELECTED} FROM searches WHERE {_CURRENT} ORDER BY asked_at, id"
            return [StoredSearch(*row) for row in db.execute(query, [_expiry()])]

    def get(self, search_id: str) -> StoredSearch:
        row = None
        if search_id.isascii():  # a database refuses half of a surrogate pair
            with self._database.read() as db:
                query = f"SELECT {_SELECTED} FROM searches WHERE id = ? AND {_CURRENT}"
                row = db.execute(query, [search_id, _expiry()]).fetchone()
        if row is None:
            raise NotFound(
                "The log has no such search. Give the search_id of an answer from the last "
                f"{KEPT_DAYS} days."
            )
        return StoredSearch(*row)

    def photo(self, search_id: str) -> bytes:
        with self._database.read() as db:
            query = "SELECT data FROM search_photos WHERE search_id = ?"
            (data,) = db.execute(query, [self.get(search_id).id]).fetchone()
        return bytes(data)

    def save_feedback(self, search: StoredSearch) -> None:
        with self._database.write() as db:
            db.execute(
                "UPDATE searches SET miss = ?, status = ?, item = ?, view_id = ? WHERE id = ?",
                [search.miss, search.status, search.item, search.view_id, search.id],
            )

    def save_group(
        self, search_id: str, group_id: str, fingerprint: str, descriptor: Descriptors
    ) -> None:
        with self._database.write() as db:
            db.execute(
                "UPDATE searches SET group_id = ?, grouped_by = ? WHERE id = ?",
                [group_id, fingerprint, search_id],
            )
            db.execute(
                "UPDATE search_photos SET descriptor = ? WHERE search_id = ?",
                [descriptor.astype("<f2").tobytes(), search_id],
            )

    def ungrouped(self, fingerprint: str) -> list[str]:
        """The ids of the misses that this model has not grouped, the oldest first."""
        with self._database.read() as db:
            rows = db.execute(
                f"SELECT id FROM searches WHERE miss = 1 AND coalesce(grouped_by, '') != ? "
                f"AND {_CURRENT} ORDER BY asked_at, id",
                [fingerprint, _expiry()],
            )
            return [search_id for (search_id,) in rows]

    def grouped(self, fingerprint: str) -> list[tuple[str, str, Descriptors]]:
        """The id, the group and the descriptor of each miss that this model has grouped."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT id, group_id, descriptor FROM searches "
                "JOIN search_photos ON search_id = id WHERE miss = 1 AND grouped_by = ?",
                [fingerprint],
            ).fetchall()
        return [
            (search_id, group_id, np.frombuffer(data, "<f2").astype(np.float32))
            for search_id, group_id, data in rows
        ]

    def delete(self, search_id: str) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM searches WHERE id = ?", [search_id])

    def clear(self) -> int:
        """Delete all that would expire, and count them."""
        with self._database.write() as db:
            return db.execute("DELETE FROM searches WHERE view_id IS NULL").rowcount

    def trim(self) -> None:
        """Delete what has expired, and the oldest beyond the limits. It writes only if it must."""
        with self._database.read() as db:
            count, size, oldest = db.execute(
                "SELECT count(*), sum(size), min(asked_at) FROM searches WHERE view_id IS NULL"
            ).fetchone()
        if not count or (count <= MOST_SEARCHES and size <= MOST_BYTES and oldest >= _expiry()):
            return
        with self._database.write() as db:
            db.execute(
                """DELETE FROM searches WHERE id IN (
                    SELECT id FROM (
                        SELECT id, asked_at, count(*) OVER newer AS n, sum(size) OVER newer AS bytes
                        FROM searches WHERE view_id IS NULL
                        WINDOW newer AS (ORDER BY asked_at DESC ROWS UNBOUNDED PRECEDING)
                    ) AS counted WHERE asked_at < ? OR n > ? OR bytes > ?)""",
                [_expiry(), MOST_SEARCHES, MOST_BYTES],
            )


def _expiry() -> float:
    return time.time() - KEPT_DAYS * 24 * 3600
