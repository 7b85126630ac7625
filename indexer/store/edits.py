"""Changing images. Every change gets a sequence number."""

import json
import time
from collections.abc import Iterable
from dataclasses import asdict, astuple

from indexer.records import Content, Image, Origin, Sidecar
from indexer.store.backend import Backend, Connection
from indexer.store.descriptors import pack
from indexer.store.images import Pending
from indexer.store.lookups import index_names, reindex_fields
from model.descriptor import Descriptors
from ticnn.types.errors import ModelChanged
from ticnn.types.metadata import Metadata

_ID_BY_NAME = "SELECT id FROM images WHERE name = ?"
_UNCHANGED = "FROM images WHERE id = ? AND sha256 = ?"
_CONTENT = "size, sha256, width, height, media_type, source_id, path, mtime_ns, facts, pending"
_CONTENT_MARKS = "?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
_SHARED = "source_id, path, mtime_ns, facts, sidecar, missing"  # by a file's parts
_MADE_FROM_BYTES = (
    "descriptors",
    "patches",
    "thumbnails",
    "originals",
    "local_features",
    "keypoints",
)


class Edits:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def put(
        self, name: str, content: Content, origin: Origin | bytes | None, generation: int
    ) -> int:
        """Add an image, or replace the one of that name, which keeps its id and metadata.

        `origin` is where the file is, or an upload's own bytes. An upload's later parts have none.
        """
        values = _content_values(content, origin)
        with self._database.write() as db:
            _check_generation(db, generation)
            replaced = db.execute(_ID_BY_NAME, [name]).fetchone()
            if replaced:
                (image_id,) = replaced
                db.execute(
                    f"UPDATE images SET ({_CONTENT}) = ({_CONTENT_MARKS}) WHERE id = ?",
                    [*values, image_id],
                )
                self.set_missing(image_id, False)
                for table in _MADE_FROM_BYTES:
                    db.execute(f"DELETE FROM {table} WHERE image_id = ?", [image_id])
                self._share_with_parts(image_id)
                db.execute(  # for a job to remove those of the earlier bytes
                    "UPDATE images SET pending = ? WHERE id = ? "
                    "AND EXISTS (SELECT 1 FROM images WHERE parent_id = ?)",
                    [Pending.PARTS.value, image_id, image_id],
                )
            else:
                db.execute("UPDATE state SET images = images + 1")
                db.execute(
                    f"INSERT INTO images ({_CONTENT}, name, added_at) "
                    f"VALUES ({_CONTENT_MARKS}, ?, ?)",
                    [*values, name, time.time()],
                )
                (image_id,) = db.execute(_ID_BY_NAME, [name]).fetchone()
                self._take_name(image_id, name)
            if replaced or content.facts:
                reindex_fields(self._database, image_id)
            _attach(db, image_id, content, origin, generation)
            _log(db, image_id, "replaced" if replaced else "added")
            return int(image_id)

    def put_back(
        self, image: Image, content: Content, origin: Origin | bytes | None, generation: int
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
            self._take_name(image.id, image.name)
            self._share_with_parts(image.id)
            if image.metadata or content.facts:
                self.set_metadata(image.id, image.metadata)

    def relocate(self, image_id: int, name: str, origin: Origin) -> None:
        """The same bytes are now at another path, or have another time."""
        with self._database.write() as db:
            db.execute(
                "UPDATE images SET (source_id, path, mtime_ns) = (?, ?, ?) WHERE id = ?",
                [*astuple(origin), image_id],
            )
            self.set_missing(image_id, False)
            self._rename(image_id, name)
            self._share_with_parts(image_id)
            _log(db, image_id, "edited")

    def set_missing(self, image_id: int, missing: bool) -> None:
        """For a file's first part and its later ones. The search indexes drop or regain them."""
        with self._database.write() as db:
            query = "SELECT id FROM images WHERE (id = ? OR parent_id = ?) AND missing != ?"
            for (changed,) in db.execute(query, [image_id, image_id, int(missing)]).fetchall():
                db.execute("UPDATE images SET missing = ? WHERE id = ?", [int(missing), changed])
                _log(db, changed, "replaced")

    def attach(self, image_id: int, parent_id: int, part: str) -> None:
        """Make an image a later page or frame of another's file."""
        with self._database.write() as db:
            query = "UPDATE images SET (parent_id, part) = (?, ?) WHERE id = ?"
            db.execute(query, [parent_id, part, image_id])
            self._take_from_parent(image_id, parent_id)

    def set_metadata(self, image_id: int, metadata: Metadata) -> None:
        self._set_json(image_id, "metadata", metadata)

    def set_facts(self, image_id: int, facts: Metadata) -> None:
        with self._database.write():
            self._set_json(image_id, "facts", facts)
            self._share_with_parts(image_id)

    def set_sidecar(self, image_id: int, sidecar: Sidecar | None) -> None:
        with self._database.write():
            self._set_json(image_id, "sidecar", sidecar and asdict(sidecar))
            self._share_with_parts(image_id)

    def delete(self, ids: Iterable[int]) -> int:
        """A file's first part takes the later ones with it. A scan adds a later one again."""
        deleted = 0
        with self._database.write() as db:
            for image_id in ids:
                parts = "FROM images WHERE id = ? OR parent_id = ?"
                rows = db.execute(f"SELECT id, parent_id {parts}", [image_id, image_id]).fetchall()
                db.execute(f"DELETE {parts}", [image_id, image_id])
                for gone, parent_id in rows:
                    _log(db, gone, "deleted")
                    db.execute(
                        "DELETE FROM table_fields WHERE image_id = ? "
                        "AND NOT EXISTS (SELECT 1 FROM removed WHERE id = image_id)",
                        [gone],
                    )
                    if parent_id not in (None, image_id):
                        query = "UPDATE images SET pending = ? WHERE id = ? AND source_id > 0"
                        db.execute(query, [Pending.PARTS.value, parent_id])
                deleted += len(rows)
            db.execute("UPDATE state SET images = images - ?", [deleted])
        return deleted

    def add_descriptor(
        self, image: Image, generation: int, descriptor: Descriptors, patches: bytes | None = None
    ) -> None:
        """Dropped if the image was replaced or deleted meanwhile."""
        with self._database.write() as db:
            written = db.execute(
                f"INSERT INTO descriptors SELECT id, ?, ? {_UNCHANGED} "
                "ON CONFLICT (image_id, generation) DO UPDATE SET vector = excluded.vector",
                [generation, pack(descriptor), image.id, image.sha256],
            )
            if written.rowcount:
                _put_patches(db, image.id, generation, patches)
                db.execute(
                    "INSERT INTO changes (image_id, kind, generation) VALUES (?, 'replaced', ?)",
                    [image.id, generation],
                )

    def _set_json(self, image_id: int, column: str, value: object) -> None:
        text = None if value is None else json.dumps(value, ensure_ascii=False)
        with self._database.write() as db:
            db.execute(f"UPDATE images SET {column} = ? WHERE id = ?", [text, image_id])
            reindex_fields(self._database, image_id)
            _log(db, image_id, "edited")

    def _rename(self, image_id: int, name: str) -> None:
        with self._database.write() as db:
            db.execute("UPDATE images SET name = ? WHERE id = ?", [name, image_id])
            db.execute("DELETE FROM name_keys WHERE image_id = ?", [image_id])
            self._take_name(image_id, name)

    def _take_name(self, image_id: int, name: str) -> None:
        """Filters find the image by its new name, and so do the items that list that name."""
        index_names(self._database, {image_id: name})
        with self._database.write() as db:
            db.execute("UPDATE item_images SET image_id = ? WHERE image_name = ?", [image_id, name])

    def _share_with_parts(self, parent_id: int) -> None:
        """Give a file's later parts its name, its place and its facts."""
        with self._database.write() as db:
            query = "SELECT name FROM images WHERE id = ?"
            for (name,) in db.execute(query, [parent_id]).fetchall():
                query = "UPDATE removed SET name = ? || part WHERE parent_id = ?"
                db.execute(query, [f"{name}#", parent_id])
                query = "SELECT id, part FROM images WHERE parent_id = ?"
                for image_id, part in db.execute(query, [parent_id]).fetchall():
                    query = "SELECT 1 FROM images WHERE name = ?"  # itself, or an upload
                    if not db.execute(query, [f"{name}#{part}"]).fetchone():
                        self._rename(image_id, f"{name}#{part}")
                    self._take_from_parent(image_id, parent_id)
                    _log(db, image_id, "edited")

    def _take_from_parent(self, image_id: int, parent_id: int) -> None:
        with self._database.write() as db:
            shared = f"(SELECT {_SHARED} FROM images WHERE id = ?)"
            query = f"UPDATE images SET ({_SHARED}) = {shared} WHERE id = ?"
            db.execute(query, [parent_id, image_id])
            reindex_fields(self._database, image_id)


def _check_generation(db: Connection, generation: int) -> None:
    if db.execute("SELECT generation FROM state").fetchone()[0] != generation:
        raise ModelChanged


def _content_values(content: Content, origin: Origin | bytes | None) -> list[object]:
    place = astuple(origin) if isinstance(origin, Origin) else (None, None, None)
    pending = Pending.PARTS.value if content.has_parts else None
    if content.facts is None:
        pending = Pending.FACTS.value
    shape = [content.width, content.height, content.media_type]
    facts = json.dumps(content.facts or {}, ensure_ascii=False)
    return [content.size, content.sha256, *shape, *place, facts, pending]


def _attach(
    db: Connection, image_id: int, content: Content, origin: Origin | bytes | None, generation: int
) -> None:
    vector = pack(content.descriptor)
    db.execute("INSERT INTO descriptors VALUES (?, ?, ?)", [image_id, generation, vector])
    _put_patches(db, image_id, generation, content.patches)
    db.execute("INSERT INTO thumbnails VALUES (?, ?)", [image_id, content.thumbnail])
    if isinstance(origin, bytes):
        db.execute("INSERT INTO originals VALUES (?, ?)", [image_id, origin])


def _put_patches(db: Connection, image_id: int, generation: int, patches: bytes | None) -> None:
    if patches is not None:
        db.execute(
            "INSERT INTO patches VALUES (?, ?, ?) "
            "ON CONFLICT (image_id, generation) DO UPDATE SET data = excluded.data",
            [image_id, generation, patches],
        )


def _log(db: Connection, image_id: int, kind: str) -> None:
    db.execute("INSERT INTO changes (image_id, kind) VALUES (?, ?)", [image_id, kind])
