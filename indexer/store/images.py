"""Reading images."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

import numpy as np

from indexer.errors import NotFound
from indexer.metadata.filters import Condition, Filter
from indexer.metadata.values import as_number
from indexer.records import Ids, Image, Origin
from indexer.store.backend import Backend

Blob = Literal["thumbnails", "originals", "local_features"]
PAGE = 2000
LAST_ID = 2**63 - 1

_PLAIN = ("id", "name", "size", "sha256", "width", "height", "media_type", "added_at")
COLUMNS = f"{', '.join(_PLAIN)}, metadata, source_id, path, mtime_ns"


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

    def with_content(self, sha256: str, limit: int) -> list[Image]:
        return self._select("sha256 = ? ORDER BY id LIMIT ?", [sha256, limit])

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
        """Every image, or those of one source whose names start with `prefix`, page by page."""
        clause, values = name_starts_with(prefix)
        if source_id:
            clause += " AND source_id = ?"
            values.append(source_id)
        last = 0
        while True:
            page = self._select(f"{clause} AND id > ? ORDER BY id LIMIT ?", [*values, last, PAGE])
            if not page:
                return
            yield from page
            last = page[-1].id

    def names(self) -> Iterator[tuple[int, str]]:
        last = 0
        while True:
            with self._database.read() as db:
                query = "SELECT id, name FROM images WHERE id > ? ORDER BY id LIMIT ?"
                page = db.execute(query, [last, PAGE]).fetchall()
            if not page:
                return
            yield from page
            last = page[-1][0]

    def count(self, keep: Filter) -> int:
        clause, values = where(self._database, keep)
        query = (
            f"SELECT count(*) FROM images WHERE {clause}" if keep else "SELECT images FROM state"
        )
        with self._database.read() as db:
            return int(db.execute(query, values).fetchone()[0])

    def count_with_keypoints(self) -> int:
        with self._database.read() as db:
            return int(db.execute("SELECT count(*) FROM keypoints").fetchone()[0])

    def has_field(self, field: str) -> bool:
        with self._database.read() as db:
            query = "SELECT 1 FROM fields WHERE field = ? LIMIT 1"
            return db.execute(query, [self._database.key(field)]).fetchone() is not None

    def ids(self, keep: Filter) -> Ids:
        """The ids that a filter keeps, ascending."""
        clause, values = where(self._database, keep)
        with self._database.read() as db:
            rows = db.execute(f"SELECT id FROM images WHERE {clause}", values)
            return np.sort(np.fromiter((row[0] for row in rows), np.int64))

    def identical_pairs(self) -> list[tuple[int, int]]:
        """Each image that repeats an earlier one's bytes, after the first of them."""
        with self._database.read() as db:
            return db.execute(
                "SELECT first, id FROM (SELECT sha256, min(id) AS first FROM images "
                "GROUP BY sha256 HAVING count(*) > 1) AS repeated "
                "JOIN images USING (sha256) WHERE id != first"
            ).fetchall()

    def blob(self, table: Blob, image_id: int) -> bytes | None:
        with self._database.read() as db:
            row = db.execute(f"SELECT data FROM {table} WHERE image_id = ?", [image_id]).fetchone()
        return row[0] if row else None

    def _select(self, clause: str, values: list[Any]) -> list[Image]:
        with self._database.read() as db:
            rows = db.execute(f"SELECT {COLUMNS} FROM images WHERE {clause}", values).fetchall()
        return [Image(**image_fields(row)) for row in rows]


def id_list(ids: Iterable[int]) -> str:
    """Ids as one JSON parameter, which has no limit on its length."""
    return json.dumps(ids.tolist() if isinstance(ids, np.ndarray) else [int(i) for i in ids])


def image_fields(row: Sequence[Any]) -> dict[str, Any]:
    """A row of `COLUMNS` as the arguments of `Image`."""
    *plain, metadata, source_id, path, mtime_ns = row
    origin = Origin(source_id, path, mtime_ns) if source_id else None
    return dict(zip(_PLAIN, plain, strict=True), metadata=json.loads(metadata), origin=origin)


def name_starts_with(prefix: str) -> tuple[str, list[Any]]:
    """A clause that an index on names can answer, and its values."""
    if not prefix:
        return "TRUE", []
    return "name >= ? AND name < ?", [prefix, prefix + "\U0010ffff"]


def where(database: Backend, keep: Filter) -> tuple[str, list[Any]]:
    """A filter as a clause on the table of images, and its values."""
    clause, values = name_starts_with(keep.prefix)
    clauses = [clause]
    if keep.name:
        clauses.append("name = ?")
        values.append(keep.name)
    for condition in keep.conditions:
        query, operands = _matching(database, condition)
        clauses.append(f"id IN ({query})")
        values += operands
    return " AND ".join(clauses), values


def _matching(database: Backend, condition: Condition) -> tuple[str, list[Any]]:
    select = "SELECT image_id FROM fields WHERE field = ? AND"
    field = database.key(condition.field)
    numbers = list(map(as_number, condition.values))
    if condition.operator != "=":
        operator = ">=" if condition.operator == ">=" else "<="
        return f"{select} number {operator} ?", [field, *numbers]
    # Text must match to the letter, so 00123 is not 123. A JSON fraction has no text.
    # The || keeps SQLite from choosing the index of texts, in which every fraction is alike.
    fraction = "(text || '') IS NULL"
    marks = ", ".join("?" * len(numbers))
    return (
        f"{select} text IN ({marks}) UNION ALL {select} number IN ({marks}) AND {fraction}",
        [field, *map(database.key, condition.values), field, *numbers],
    )
