"""Images that have left the collection and may come back with their id and metadata.

| `excluded` | `pruned_at` | The image |
|---|---|---|
| yes | empty | was excluded. It holds its name, and scans pass over its file |
| no | empty | was deleted, or restored while out of reach. It holds its name until a scan |
| either | set | has no file. It is forgotten after `KEEP_DAYS`, unless its bytes come back |

An excluded upload never has a file, so its bytes are kept here for the same time. A file's later
parts go with its first, and are kept for as long as that is.

The thumbnail is kept for an excluded image, to show it by, and where a scan may have to recognise
the picture in an edited file: for an image that holds its name, and for a file's pages and frames.
"""

import json
import time
from collections.abc import Iterable, Iterator
from dataclasses import astuple
from typing import Any

from indexer.records import Image, RemovedImage
from indexer.store.backend import Backend
from indexer.store.edits import Edits
from indexer.store.images import (
    COLUMNS,
    FIRST_PARTS,
    SELECTED,
    id_list,
    image_fields,
    paged,
    parts_clause,
)
from indexer.store.selection import name_starts_with

KEEP_DAYS = 30
_THUMBNAIL = "(SELECT data FROM thumbnails WHERE image_id = id)"
# A later part counts only while its file is stored.
_HAS_ITS_FILE = "EXISTS (SELECT 1 FROM images WHERE images.id = removed.parent_id)"
_EXCLUDED = f"excluded = 1 AND ({FIRST_PARTS} OR (pruned_at IS NULL AND {_HAS_ITS_FILE}))"


class Removals:
    def __init__(self, database: Backend) -> None:
        self._database = database
        self._edits = Edits(database)

    def get(self, image_id: int) -> RemovedImage | None:
        return next(iter(self._select("id = ?", [image_id])), None)

    def named(self, name: str) -> RemovedImage | None:
        """The one that still holds this name."""
        found = self._select(f"name = ? AND pruned_at IS NULL AND {FIRST_PARTS}", [name])
        return next(iter(found), None)

    def holding_names(self, source_id: int, prefix: str = "") -> Iterator[RemovedImage]:
        clause, values = name_starts_with(prefix)
        clause += f" AND source_id = ? AND pruned_at IS NULL AND {FIRST_PARTS}"
        return paged(self._select, clause, [*values, source_id])

    def with_content(self, sha256: str) -> list[RemovedImage]:
        return self._select(f"sha256 = ? AND {FIRST_PARTS} ORDER BY id", [sha256])

    def parts_of(self, parent_id: int) -> list[RemovedImage]:
        return self._select(*parts_clause(parent_id, None))

    def current_parts(self, file: Image, part: str | None = None) -> list[RemovedImage]:
        """The removed parts of a file's present bytes. Those of format 2 go by their number."""
        clause, values = parts_clause(file.id, part)
        return self._select(
            f"(sha256 = ? OR thumbnail IS NULL) AND {clause}", [file.sha256, *values]
        )

    def earlier_pages(self, file: Image) -> list[tuple[RemovedImage, bytes]]:
        """The pages or frames of the other bytes that this name has had, with their thumbnails."""
        later, values = name_starts_with(f"{file.name}#")
        clause = f"thumbnail IS NOT NULL AND (name = ? OR {later}) AND sha256 != ? ORDER BY id"
        pages = self._select(clause, [file.name, *values, file.sha256])
        pages = [page for page in pages if page.origin or not _is_one_picture(page)]
        return [(page, self.thumbnail(page.id) or b"") for page in pages]

    def thumbnail(self, image_id: int) -> bytes | None:
        with self._database.read() as db:
            row = db.execute("SELECT thumbnail FROM removed WHERE id = ?", [image_id]).fetchone()
        return row[0] if row else None

    def excluded(self, name: str | None = None) -> Iterator[RemovedImage]:
        """All, or those of one name."""
        if name is None:
            return paged(self._select, _EXCLUDED, [])
        return paged(self._select, f"{_EXCLUDED} AND name = ?", [name])

    def excluded_among(self, ids: Iterable[int]) -> list[RemovedImage]:
        clause, value = self._database.among("id", id_list(ids))
        return self._select(f"{_EXCLUDED} AND {clause} ORDER BY id", [value])

    def later_part_counts(self) -> dict[int, int]:
        """By the id of a removed file, how many pages or frames return with it."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT file.id, count(*) FROM removed AS page JOIN removed AS file "
                "ON file.id = page.parent_id AND file.sha256 = page.sha256 "
                "WHERE page.excluded = 0 AND page.pruned_at IS NULL GROUP BY file.id"
            )
            return dict(rows)

    def excluded_by_source(self) -> dict[int, int]:
        with self._database.read() as db:
            rows = db.execute(
                "SELECT source_id, count(*) FROM removed "
                f"WHERE excluded = 1 AND pruned_at IS NULL AND {FIRST_PARTS} GROUP BY source_id"
            )
            return dict(rows)

    def original(self, image_id: int) -> bytes | None:
        """An excluded upload's bytes."""
        with self._database.read() as db:
            row = db.execute("SELECT original FROM removed WHERE id = ?", [image_id]).fetchone()
        return row[0] if row else None

    def exclude(self, image: Image) -> None:
        expires = image.origin is None and not image.part
        self._take_out(image, excluded=True, pruned_at=time.time() if expires else None)

    def set_aside(self, image: Image) -> None:
        """Take out a source's image until the next scan, which brings it back as it was."""
        self._take_out(image, excluded=False, pruned_at=None)

    def attach(self, page: RemovedImage, file: Image, part: str) -> None:
        """An excluded page has turned up at this place in a changed file."""
        with self._database.write() as db:
            db.execute(
                "UPDATE removed SET (name, size, sha256, parent_id, part, pruned_at) "
                "= (?, ?, ?, ?, ?, NULL) WHERE id = ?",
                [f"{file.name}#{part}", file.size, file.sha256, file.id, part, page.id],
            )

    def set_thumbnail(self, image_id: int, thumbnail: bytes) -> None:
        with self._database.write() as db:
            db.execute("UPDATE removed SET thumbnail = ? WHERE id = ?", [thumbnail, image_id])

    def prune(self, image: Image) -> None:
        """Take an image's name away, whether it is in the collection or already removed."""
        if isinstance(image, RemovedImage):
            with self._database.write() as db:
                db.execute("UPDATE removed SET pruned_at = ? WHERE id = ?", [time.time(), image.id])
        else:
            self._take_out(image, excluded=False, pruned_at=time.time())

    def update(self, image: RemovedImage) -> None:
        """Record which file it stands for, and whether it is excluded."""
        origin = astuple(image.origin) if image.origin else (None, None, None)
        state = [int(image.excluded), image.pruned_at]
        with self._database.write() as db:
            db.execute(
                "UPDATE removed SET (name, size, sha256, source_id, path, mtime_ns, excluded, "
                "pruned_at) = (?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
                [image.name, image.size, image.sha256, *origin, *state, image.id],
            )

    def set_metadata(self, image: Image) -> None:
        with self._database.write() as db:
            text = json.dumps(image.metadata, ensure_ascii=False)
            db.execute("UPDATE removed SET metadata = ? WHERE id = ?", [text, image.id])

    def release_source(self, source_id: int) -> None:
        """For a source that is being forgotten: its removed images count as pruned from now."""
        with self._database.write() as db:
            db.execute(
                "UPDATE removed SET excluded = 0, pruned_at = coalesce(pruned_at, ?) "
                "WHERE source_id = ?",
                [time.time(), source_id],
            )

    def forget(self, image_id: int) -> None:
        with self._database.write() as db:
            db.execute("DELETE FROM removed WHERE id = ?", [image_id])

    def forget_expired(self) -> None:
        with self._database.write() as db:
            expired = "FROM removed WHERE pruned_at < ?"
            oldest = [_oldest_kept()]
            db.execute(f"DELETE FROM table_fields WHERE image_id IN (SELECT id {expired})", oldest)
            db.execute(f"DELETE {expired}", oldest)
            db.execute(
                "DELETE FROM removed WHERE parent_id IS NOT NULL "
                "AND NOT EXISTS (SELECT 1 FROM images WHERE images.id = removed.parent_id) "
                "AND NOT EXISTS (SELECT 1 FROM removed AS file WHERE file.id = removed.parent_id)"
            )

    def _take_out(self, image: Image, *, excluded: bool, pruned_at: float | None) -> None:
        thumbnail = "NULL" if pruned_at and _is_one_picture(image) and not excluded else _THUMBNAIL
        with self._database.write() as db:
            db.execute(
                f"INSERT INTO removed ({COLUMNS}, excluded, pruned_at, thumbnail, original) "
                f"SELECT {COLUMNS}, ?, ?, {thumbnail}, "
                "(SELECT data FROM originals WHERE image_id = id) FROM images WHERE id = ?",
                [int(excluded), pruned_at, image.id],
            )
            db.execute(
                f"INSERT INTO removed ({COLUMNS}, excluded, thumbnail) "
                f"SELECT {COLUMNS}, 0, {_THUMBNAIL} FROM images WHERE parent_id = ?",
                [image.id],
            )
            self._edits.delete([image.id])

    def _select(self, clause: str, values: list[Any]) -> list[RemovedImage]:
        with self._database.read() as db:
            rows = db.execute(
                f"SELECT excluded, pruned_at, {SELECTED} FROM removed "
                f"WHERE (pruned_at IS NULL OR pruned_at >= ?) AND {clause}",
                [_oldest_kept(), *values],
            ).fetchall()
        return [
            RemovedImage(**image_fields(row), excluded=bool(excluded), pruned_at=pruned_at)
            for excluded, pruned_at, *row in rows
        ]


def _is_one_picture(image: Image) -> bool:
    return image.media_type.startswith("image/") and image.media_type != "image/tiff"


def _oldest_kept() -> float:
    return time.time() - KEEP_DAYS * 24 * 3600
