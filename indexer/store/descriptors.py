"""Reading one model's descriptors, and the log of changes to them."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from indexer.records import Ids, ModelInfo
from indexer.store.backend import Backend
from indexer.store.images import LAST_ID, id_list
from model.descriptor import Descriptors
from ticnn.types.errors import StorageError

PAGE = 4096
_NOT_MISSING = "NOT EXISTS (SELECT 1 FROM images WHERE id = descriptors.image_id AND missing = 1)"
NONE_MISSING = "image_id NOT IN (SELECT id FROM images WHERE missing = 1)"


class Packed(bytes):
    """A descriptor as little-endian float32: a blob to SQLite, a `vector` to PostgreSQL."""


def pack(descriptor: Descriptors) -> Packed:
    return Packed(descriptor.astype("<f4").tobytes())


class DescriptorTable:
    def __init__(self, database: Backend, model: ModelInfo, *, for_search: bool = False) -> None:
        """`for_search` leaves out the images whose files are missing."""
        self._database = database
        self.model = model
        # The first is quicker for a few rows, and the second for the whole table.
        self._each_kept = _NOT_MISSING if for_search else "TRUE"
        self._all_kept = NONE_MISSING if for_search else "TRUE"

    def fetch(self, ids: Iterable[int]) -> tuple[Ids, Descriptors]:
        """Those of `ids` that exist, ascending, and their descriptors (N, D)."""
        return self._select(*self._database.among("image_id", id_list(ids)), LAST_ID)

    def pages(self) -> Iterator[tuple[Ids, Descriptors]]:
        """All ids (N,) and their descriptors (N, D), ascending, a page at a time."""
        ids, descriptors = self.page(0, PAGE)
        while len(ids):
            yield ids, descriptors
            ids, descriptors = self.page(int(ids[-1]), PAGE)

    def ids(self) -> Ids:
        """The images that this model has described, ascending."""
        with self._database.read() as db:
            query = f"SELECT image_id FROM descriptors WHERE generation = ? AND {self._all_kept}"
            rows = db.execute(f"{query} ORDER BY image_id", [self.model.generation])
            return np.fromiter((row[0] for row in rows), np.int64)

    def count(self) -> int:
        with self._database.read() as db:
            query = f"SELECT count(*) FROM descriptors WHERE generation = ? AND {self._all_kept}"
            return int(db.execute(query, [self.model.generation]).fetchone()[0])

    def page(self, after: int, limit: int) -> tuple[Ids, Descriptors]:
        return self._select("image_id > ?", after, limit)

    def changed_since(self, sequence: int) -> tuple[int, Ids]:
        """Up to a page of later changes: the last one's number, and the pictures they touch."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT sequence, image_id, kind != 'edited' AND coalesce(generation = ?, TRUE) "
                "FROM changes WHERE sequence > ? ORDER BY sequence LIMIT ?",
                [self.model.generation, sequence, PAGE],
            ).fetchall()
        ids = np.array([image_id for _, image_id, concerns_it in rows if concerns_it], np.int64)
        return (rows[-1][0] if rows else sequence), np.unique(ids)

    def stamp(self, sequence: int) -> int | None:
        """A change's random number, which differs in a copy that has since gone its own way."""
        with self._database.read() as db:
            row = db.execute("SELECT stamp FROM changes WHERE sequence = ?", [sequence]).fetchone()
        return row[0] if row else None

    def _select(self, clause: str, value: Any, limit: int) -> tuple[Ids, Descriptors]:
        with self._database.read() as db:
            rows = db.execute(
                f"SELECT image_id, vector FROM descriptors WHERE {clause} AND generation = ? "
                f"AND {self._each_kept} ORDER BY image_id LIMIT ?",
                [value, self.model.generation, limit],
            ).fetchall()
        packed = b"".join([row[1] for row in rows])
        if len(packed) != 4 * len(rows) * self.model.dimensions:
            raise StorageError("A stored descriptor is damaged. Run `ticnn check`.")
        vectors = np.frombuffer(packed, "<f4").reshape(len(rows), self.model.dimensions)
        return np.array([row[0] for row in rows], np.int64), vectors
