"""Changing images. Every change gets a sequence number."""

import json
import time
from collections.abc import Iterable, Mapping
from dataclasses import astuple

from indexer.errors import ModelChanged
from indexer.metadata.values import as_number, as_text
from indexer.records import Content, Image, Metadata, Origin
from indexer.store.backend import Backend, Connection
from indexer.store.descriptors import pack
from model.descriptor import Descriptors

_UNCHANGED = "FROM images WHERE id = ? AND sha256 = ?"
_CONTENT = "size, sha256, width, height, media_type, source_id, path, mtime_ns"
_CONTENT_MARKS = "?, ?, ?, ?, ?, ?, ?, ?"
_MADE_FROM_BYTES = ("descriptors", "thumbnails", "originals", "local_features", "keypoints")


class Edits:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def put(self, name: str, content: Content, origin: Origin | bytes, generation: int) -> int:
        """Add an image, or replace the one of that name, which keeps its id and metadata.

        `origin` is where the file is, or an upload's own bytes.
        """
        values = _content_values(content, origin)
        with self._database.write() as db:
            _check_generation(db, generation)
            replaced = db.execute(
                f"UPDATE images SET ({_CONTENT}) = ({_CONTENT_MARKS}) WHERE name = ? RETURNING id",
                [*values, name],
            ).fetchone()
            if replaced:
                (image_id,) = replaced
                for table in _MADE_FROM_BYTES:
                    db.execute(f"DELETE FROM {table} WHERE image_id = ?", [image_id])
            else:
                db.execute("UPDATE state SET images = images + 1")
                (image_id,) = db.execute(
                    f"INSERT INTO images ({_CONTENT}, name, added_at) "
                    f"VALUES ({_CONTENT_MARKS}, ?, ?) RETURNING id",
                    [*values, name, time.time()],
                ).fetchone()
            _attach(db, image_id, content, origin, generation)
            _log(db, image_id, "replaced" if replaced else "added")
            return int(image_id)

    def put_back(
        self, image: Image, content: Content, origin: Origin | bytes, generation: int
    ) -> None:
        """Add a removed image again under its id, name and metadata. The name must be free."""
        with self._database.write() as db:
            _check_generation(db, generation)
            db.execute("DELETE FROM removed WHERE id = ?", [image.id])
            db.execute("UPDATE state SET images = images + 1")
            db.execute(
                f"INSERT INTO images ({_CONTENT}, id, name, added_at) "
                f"VALUES ({_CONTENT_MARKS}, ?, ?, ?)",
                [*_content_values(content, origin), image.id, image.name, image.added_at],
            )
            _attach(db, image.id, content, origin, generation)
            _log(db, image.id, "added")
            if image.metadata:
                self.set_metadata(image.id, image.metadata)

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
        """Dropped if the image was replaced or deleted meanwhile."""
        with self._database.write() as db:
            written = db.execute(
                f"INSERT INTO descriptors SELECT id, ?, ? {_UNCHANGED} "
                "ON CONFLICT (image_id, generation) DO UPDATE SET vector = excluded.vector",
                [generation, pack(descriptor), image.id, image.sha256],
            )
            if written.rowcount:
                db.execute(
                    "INSERT INTO changes (image_id, kind, generation) VALUES (?, 'replaced', ?)",
                    [image.id, generation],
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


def _check_generation(db: Connection, generation: int) -> None:
    if db.execute("SELECT generation FROM state").fetchone()[0] != generation:
        raise ModelChanged


def _content_values(content: Content, origin: Origin | bytes) -> list[object]:
    place = astuple(origin) if isinstance(origin, Origin) else (None, None, None)
    return [content.size, content.sha256, content.width, content.height, content.media_type, *place]


def _attach(
    db: Connection, image_id: int, content: Content, origin: Origin | bytes, generation: int
) -> None:
    vector = pack(content.descriptor)
    db.execute("INSERT INTO descriptors VALUES (?, ?, ?)", [image_id, generation, vector])
    db.execute("INSERT INTO thumbnails VALUES (?, ?)", [image_id, content.thumbnail])
    if isinstance(origin, bytes):
        db.execute("INSERT INTO originals VALUES (?, ?)", [image_id, origin])


def _log(db: Connection, image_id: int, kind: str) -> None:
    db.execute("INSERT INTO changes (image_id, kind) VALUES (?, ?)", [image_id, kind])
