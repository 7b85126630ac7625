"""Images' compact local features, numbered by the commit that stored them.

The index of local features follows these batch numbers, as the index of descriptors follows
the log of changes.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain

import numpy as np

from indexer.records import Ids, Image
from indexer.store.backend import Backend
from indexer.store.images import id_list, ids_where
from indexer.store.preferences import Preferences

PAGE = 500
_PREFERENCE = "local_features"


class Keypoints:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def wanted(self) -> bool:
        """Whether jobs and uploads make local features. They do unless told otherwise."""
        return bool(Preferences(self._database).get(_PREFERENCE, True))

    def set_wanted(self, wanted: bool) -> None:
        Preferences(self._database).set(_PREFERENCE, wanted)

    def add(self, features: Sequence[tuple[Image, bytes]]) -> None:
        """Store one batch. An image that was replaced or deleted meanwhile is passed over."""
        if not features:
            return
        with self._database.write() as db:
            batch = self.last_batch() + 1
            db.execute("INSERT INTO keypoint_batches (batch) VALUES (?)", [batch])
            db.executemany(
                "INSERT INTO keypoints SELECT id, ?, ? FROM images WHERE id = ? AND sha256 = ? "
                "ON CONFLICT (image_id) DO NOTHING",
                [(batch, data, image.id, image.sha256) for image, data in features],
            )
            clause, ids = self._database.among("image_id", id_list(i.id for i, _ in features))
            db.execute(f"DELETE FROM local_features WHERE {clause}", [ids])

    def missing(self, among: Ids | None = None) -> Ids:
        """The images that have none yet, ascending."""
        clause = "NOT EXISTS (SELECT 1 FROM keypoints WHERE image_id = id)"
        return ids_where(self._database, clause, [], among)

    def fetch(self, ids: Iterable[int]) -> dict[int, bytes]:
        clause, value = self._database.among("image_id", id_list(ids))
        with self._database.read() as db:
            return dict(db.execute(f"SELECT image_id, data FROM keypoints WHERE {clause}", [value]))

    def with_thumbnails(self, ids: Iterable[int]) -> dict[int, tuple[bytes | None, bytes]]:
        """All that verification reads of each image: its features, if any, and its thumbnail."""
        clause, value = self._database.among("id", id_list(ids))
        with self._database.read() as db:
            rows = db.execute(
                "SELECT id, keypoints.data, thumbnails.data FROM images "
                "LEFT JOIN keypoints ON keypoints.image_id = id "
                f"LEFT JOIN thumbnails ON thumbnails.image_id = id WHERE {clause}",
                [value],
            )
            return {image_id: (row, thumbnail or b"") for image_id, row, thumbnail in rows}

    def last_batch(self) -> int:
        with self._database.read() as db:
            query = "SELECT coalesce(max(batch), 0) FROM keypoint_batches"
            return int(db.execute(query).fetchone()[0])

    def stamp(self, batch: int) -> int | None:
        """A batch's random mark, which tells this history from another of the same length."""
        with self._database.read() as db:
            query = "SELECT stamp FROM keypoint_batches WHERE batch = ?"
            row = db.execute(query, [batch]).fetchone()
        return row[0] if row else None

    def count(self, after: int, until: int) -> int:
        """How many images the batches in (after, until] still hold."""
        with self._database.read() as db:
            query = "SELECT count(*) FROM keypoints WHERE batch > ? AND batch <= ?"
            return int(db.execute(query, [after, until]).fetchone()[0])

    def listing(self, after: int, until: int) -> tuple[Ids, Ids]:
        """The images of the batches in (after, until], and the batch of each, ascending."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT image_id, batch FROM keypoints WHERE batch > ? AND batch <= ? "
                "ORDER BY batch, image_id",
                [after, until],
            )
            pairs = np.fromiter(chain.from_iterable(rows), np.int64).reshape(-1, 2)
        return pairs[:, 0], pairs[:, 1]

    def pages(self, ids: Ids) -> Iterator[dict[int, bytes]]:
        return (self.fetch(ids[start : start + PAGE]) for start in range(0, len(ids), PAGE))
