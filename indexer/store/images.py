"""Reading images."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Any, Literal, TypeVar

import numpy as np

from indexer.records import Ids, Image, Origin
from indexer.store.backend import Backend
from indexer.store.selection import NO_VIEW, is_named, name_starts_with, where
from ticnn.types.errors import NotFound
from ticnn.types.filters import Filter
from ticnn.types.metadata import Metadata, composed

Blob = Literal["thumbnails", "originals", "local_features"]
Row = TypeVar("Row", bound=Image)
PAGE = 2000
LAST_ID = 2**63 - 1

_PLAIN = (
    *("id", "name", "size", "sha256", "width", "height", "media_type", "added_at"),
    *("part", "parent_id"),
)
COLUMNS = f"{', '.join(_PLAIN)}, metadata, source_id, path, mtime_ns, facts, sidecar"
SELECTED = f"{COLUMNS}, (SELECT location FROM sources WHERE sources.id = source_id)"
_SHOWN = f"missing = 0 AND {NO_VIEW}"
FIRST_PARTS = "parent_id IS NULL"  # the images that stand for their files
ANY_FIELDS = (
    "(SELECT field, text FROM fields UNION ALL SELECT field, text FROM item_fields) AS held"
)


class Pending(StrEnum):
    """What a job has yet to read of an image's file."""

    FACTS = "facts"  # it was stored in format 1
    PARTS = "parts"  # its later pages or frames


class Images:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def get(self, image_id: int) -> Image:
        found = self._select("id = ?", [int(image_id)]) if 0 < image_id <= LAST_ID else []
        if not found:
            raise NotFound(f"There is no image {image_id}. It may have been deleted.")
        return found[0]

    def many(self, ids: Iterable[int]) -> dict[int, Image]:
        clause, value = self._database.among("id", id_list(ids))
        return {image.id: image for image in self._select(f"{clause} ORDER BY id", [value])}

    def named(self, name: str) -> Image | None:
        return next(iter(self._select("name = ?", [name])), None)

    def named_in_any_form(self, name: str) -> Image | None:
        """To the letter, or else in another of Unicode's forms."""
        clause, values = is_named(name)
        return self.named(name) or next(iter(self._select(f"{clause} ORDER BY id", values)), None)

    def starting_with(self, prefix: str) -> list[Image]:
        clause, values = name_starts_with(prefix)
        return self._select(f"{clause} AND {FIRST_PARTS}", values)

    def with_content(self, sha256: str, limit: int, part: str = "") -> list[Image]:
        return self._select("sha256 = ? AND part = ? ORDER BY id LIMIT ?", [sha256, part, limit])

    def parts_of(self, parent_id: int, part: str | None = None) -> list[Image]:
        """A file's later pages or frames, or one of them."""
        return self._select(*parts_clause(parent_id, part))

    def pending(self, image_id: int) -> Pending | None:
        value = self._column("pending", image_id)
        return Pending(value) if value else None

    def own_facts(self, image_id: int) -> Metadata:
        """Without its sidecar's."""
        return file_facts(self._column("facts", image_id) or "{}", None)

    def sidecar_stamp(self, image_id: int) -> str | None:
        sidecar = self._column("sidecar", image_id)
        return str(json.loads(sidecar)["stamp"]) if sidecar else None

    def page(
        self,
        keep: Filter,
        after: int | None,
        offset: int,
        limit: int,
        *,
        newest_first: bool = False,
    ) -> list[Image]:
        clause, values = where(self._database, keep)
        if newest_first:
            order = "id < ? ORDER BY id DESC"
            after = after or LAST_ID
        else:
            order = "id > ? ORDER BY id"
            after = after or 0
        return self._select(
            f"{clause} AND {order} LIMIT ? OFFSET ?", [*values, after, limit, offset]
        )

    def each(self, source_id: int | None = None, prefix: str = "") -> Iterator[Image]:
        """Every file's first part, or those of one source whose names start with `prefix`."""
        clause, values = name_starts_with(prefix)
        if source_id:
            clause += " AND source_id = ?"
            values.append(source_id)
        return paged(self._select, f"{clause} AND {FIRST_PARTS}", values)

    def with_sidecars(self, prefix: str) -> Iterator[Image]:
        clause, values = name_starts_with(prefix)
        return paged(self._select, f"{clause} AND sidecar IS NOT NULL AND {FIRST_PARTS}", values)

    def names(self, *, only_shown: bool = False) -> Iterator[tuple[int, str]]:
        clause = f"id > ? AND {_SHOWN}" if only_shown else "id > ?"
        last = 0
        while True:
            with self._database.read() as db:
                query = f"SELECT id, name FROM images WHERE {clause} ORDER BY id LIMIT ?"
                page = db.execute(query, [last, PAGE]).fetchall()
            if not page:
                return
            yield from page
            last = page[-1][0]

    def holding_names(self, source_id: int) -> list[tuple[int, str]]:
        """The ids and names of a source's images, and of removed ones that keep their names."""
        with self._database.read() as db:
            return db.execute(
                "SELECT id, name FROM images WHERE source_id = ? UNION ALL SELECT id, name "
                "FROM removed WHERE source_id = ? AND pruned_at IS NULL ORDER BY name",
                [source_id, source_id],
            ).fetchall()

    def count(self, keep: Filter) -> int:
        clause, values = where(self._database, keep)
        query = (
            f"SELECT count(*) FROM images WHERE {clause}" if keep else "SELECT images FROM state"
        )
        with self._database.read() as db:
            return int(db.execute(query, values).fetchone()[0])

    def count_after(self, keep: Filter, image_id: int) -> int:
        clause, values = where(self._database, keep)
        with self._database.read() as db:
            query = f"SELECT count(*) FROM images WHERE {clause} AND id > ?"
            return int(db.execute(query, [*values, image_id]).fetchone()[0])

    def count_with_keypoints(self) -> int:
        with self._database.read() as db:
            return int(db.execute("SELECT count(*) FROM keypoints").fetchone()[0])

    def has_field(self, field: str) -> bool:
        """Whether any image or item has it."""
        with self._database.read() as db:
            query = f"SELECT 1 FROM {ANY_FIELDS} WHERE field = ? LIMIT 1"
            return db.execute(query, [self._database.key(composed(field))]).fetchone() is not None

    def ids(self, keep: Filter) -> Ids:
        """The ids that a filter keeps, ascending."""
        clause, values = where(self._database, keep)
        with self._database.read() as db:
            rows = db.execute(f"SELECT id FROM images WHERE {clause}", values)
            return np.sort(np.fromiter((row[0] for row in rows), np.int64))

    def present(self) -> Ids:
        """The images that a search can find, ascending."""
        return ids_where(self._database, "missing = 0", [], None)

    def shown(self) -> Ids:
        """Those of them that it may show, which shoppers' photos never are."""
        return ids_where(self._database, _SHOWN, [], None)

    def missing(self, among: Ids | None = None) -> Ids:
        """The images whose files are gone, ascending."""
        return ids_where(self._database, "missing = 1", [], among)

    def count_files(self, source_id: int, prefix: str) -> int:
        """How many of the images that `each` gives are not known to be missing."""
        clause, values = name_starts_with(prefix)
        query = f"SELECT count(*) FROM images WHERE {clause} AND source_id = ? AND missing = 0"
        with self._database.read() as db:
            return int(db.execute(f"{query} AND {FIRST_PARTS}", [*values, source_id]).fetchone()[0])

    def identical_pairs(self) -> list[tuple[int, int]]:
        """Each image that repeats an earlier one's bytes, after the first of them."""
        with self._database.read() as db:
            return db.execute(
                "SELECT first, id FROM (SELECT sha256, part, min(id) AS first FROM images "
                "GROUP BY sha256, part HAVING count(*) > 1) AS repeated "
                "JOIN images USING (sha256, part) WHERE id != first"
            ).fetchall()

    def blob(self, table: Blob, image_id: int) -> bytes | None:
        with self._database.read() as db:
            row = db.execute(f"SELECT data FROM {table} WHERE image_id = ?", [image_id]).fetchone()
        return row[0] if row else None

    def _column(self, column: str, image_id: int) -> Any:
        with self._database.read() as db:
            row = db.execute(f"SELECT {column} FROM images WHERE id = ?", [image_id]).fetchone()
        return row[0] if row else None

    def _select(self, clause: str, values: list[Any]) -> list[Image]:
        with self._database.read() as db:
            query = f"SELECT missing, {SELECTED} FROM images WHERE {clause}"
            rows = db.execute(query, values).fetchall()
        return [Image(**image_fields(row), missing=bool(missing)) for missing, *row in rows]


def paged(
    select: Callable[[str, list[Any]], list[Row]], clause: str, values: list[Any]
) -> Iterator[Row]:
    """What `select` finds for a clause, in the order of the ids and a page at a time."""
    last = 0
    while True:
        page = select(f"{clause} AND id > ? ORDER BY id LIMIT ?", [*values, last, PAGE])
        if not page:
            return
        yield from page
        last = page[-1].id


def ids_where(database: Backend, clause: str, values: list[Any], among: Ids | None) -> Ids:
    """The images that meet a clause, ascending. `among` is None for all."""
    if among is not None:
        narrowing, value = database.among("id", id_list(among))
        clause += f" AND {narrowing}"
        values = [*values, value]
    with database.read() as db:
        rows = db.execute(f"SELECT id FROM images WHERE {clause} ORDER BY id", values)
        return np.fromiter((row[0] for row in rows), np.int64)


def id_list(ids: Iterable[int]) -> str:
    """Ids as one JSON parameter, which has no limit on its length."""
    return json.dumps(ids.tolist() if isinstance(ids, np.ndarray) else [int(i) for i in ids])


def parts_clause(parent_id: int, part: str | None) -> tuple[str, list[Any]]:
    if part is None:
        return "parent_id = ? ORDER BY id", [parent_id]
    return "parent_id = ? AND part = ? ORDER BY id", [parent_id, part]


def image_fields(row: Sequence[Any]) -> dict[str, Any]:
    """A row of `SELECTED` as the arguments of `Image`."""
    *plain, metadata, source_id, path, mtime_ns, facts, sidecar, location = row
    return dict(
        zip(_PLAIN, plain, strict=True),
        metadata=json.loads(metadata),
        origin=Origin(source_id, path, mtime_ns) if source_id else None,
        file=file_facts(facts, sidecar),
        source_location=location,
    )


def file_facts(facts: str, sidecar: str | None) -> Metadata:
    """From the two columns. A sidecar overrules the file."""
    own: Metadata = json.loads(facts)
    return own | json.loads(sidecar)["facts"] if sidecar else own
