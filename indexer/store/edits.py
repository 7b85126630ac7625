"""Changing images. Every change gets a sequence number."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import astuple

from indexer.errors import ModelChanged
from indexer.metadata.values import Metadata, as_number, as_text
from indexer.records import Content, Image, Origin
from indexer.store.backend import Backend, Connection
from indexer.store.descriptors import pack
from model.descriptor import Descriptors

_UNCHANGED = "FROM images WHERE id = ? AND sha256 = ?"


class Edits:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def put(self, name: str, content: Content, origin: Origin | bytes, generation: int) -> int:
        """Add an image, or replace the one of that name, which keeps its id and metadata.

        `origin` is where the file is, or an upload's own bytes.
        """
        place = astuple(origin) if isinstance(origin, Origin) else (None, None, None)
        values = [content.size, content.sha256, content.width, content.height, content.media_type]
        columns = "size, sha256, width, height, media_type, source_id, path, mtime_ns"
        with self._database.write() as db:
            if db.execute("SELECT generation FROM state").fetchone()[0] != generation:
                raise ModelChanged
            replaced = db.execute(
                f"UPDATE images SET ({columns}) = (?, ?, ?, ?, ?, ?, ?, ?) "
                "WHERE name = ? RETURNING id",
                [*values, *place, name],
            ).fetchone()
            if replaced:
                for table in (
                    "descriptors",
                    "thumbnails",
                    "originals",
                    "local_features",
                    "keypoints",
                ):
                    db.execute(f"DELETE FROM {table} WHERE image_id = ?", replaced)
            else:
                db.execute("UPDATE state SET images = images + 1")
            (image_id,) = (
                replaced
                or db.execute(
                    f"INSERT INTO images ({columns}, name, added_at) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
                    [*values, *place, name, time.time()],
                ).fetchone()
            )
            vector = pack(content.descriptor)
            db.execute("INSERT INTO descriptors VALUES (?, ?, ?)", [image_id, generation, vector])
            db.execute("INSERT INTO thumbnails VALUES (?, ?)", [image_id, content.thumbnail])
            if isinstance(origin, bytes):
                db.execute("INSERT INTO originals VALUES (?, ?)", [image_id, origin])
            _log(db, image_id, "replaced" if replaced else "added")
            return int(image_id)

    def relocate(self, image_id: int, name: str, origin: Origin) -> None:
        """The same bytes are now at another path, or have another time."""
        with self._database.write() as db:
            db.execute(
                "UPDATE images SET (name, source_id, path, mtime_ns) = (?, ?, ?, ?) WHERE id = ?",
                [name, *astuple(origin), image_id],
            )
            _log(db, image_id, "edited")

    def set_metadata(self, image_id: int, metadata: Metadata) -> None:
        with self._database.write() as db:
            text = json.dumps(metadata, ensure_ascii=False)
            db.execute("UPDATE images SET metadata = ? WHERE id = ?", [text, image_id])
            db.execute("DELETE FROM fields WHERE image_id = ?", [image_id])
            index_fields(self._database, {image_id: metadata})
            _log(db, image_id, "edited")

    def delete(self, ids: Iterable[int]) -> int:
        deleted = 0
        with self._database.write() as db:
            for image_id in ids:
                if db.execute("DELETE FROM images WHERE id = ?", [image_id]).rowcount:
                    _log(db, image_id, "deleted")
                    deleted += 1
            db.execute("UPDATE state SET images = images - ?", [deleted])
        return deleted

    def add_descriptor(self, image: Image, generation: int, descriptor: Descriptors) -> None:
        """For a reindex. Dropped if the image was replaced or deleted meanwhile."""
        with self._database.write() as db:
            db.execute(
                f"INSERT INTO descriptors SELECT id, ?, ? {_UNCHANGED} "
                "ON CONFLICT (image_id, generation) DO UPDATE SET vector = excluded.vector",
                [generation, pack(descriptor), image.id, image.sha256],
            )

    def add_local_features(self, image: Image, data: bytes) -> None:
        """Dropped if the image was replaced or deleted meanwhile."""
        with self._database.write() as db:
            db.execute(
                f"INSERT INTO local_features SELECT id, ? {_UNCHANGED} "
                "ON CONFLICT (image_id) DO UPDATE SET data = excluded.data",
                [data, image.id, image.sha256],
            )


def index_fields(database: Backend, by_image: Mapping[int, Metadata]) -> None:
    """Write the rows that filters look up."""
    rows = [
        (
            image_id,
            database.key(field),
            None if isinstance(value, float) else database.key(as_text(value)),
            as_number(value),
        )
        for image_id, metadata in by_image.items()
        for field, value in metadata.items()
    ]
    with database.write() as db:
        db.executemany("INSERT INTO fields VALUES (?, ?, ?, ?)", rows)


def _log(db: Connection, image_id: int, kind: str) -> None:
    db.execute("INSERT INTO changes (image_id, kind) VALUES (?, ?)", [image_id, kind])
