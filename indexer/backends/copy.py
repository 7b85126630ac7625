"""Copying a collection, row for row, between databases of either kind."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from indexer.store.backend import Backend
from indexer.store.descriptors import Packed
from indexer.store.images import file_facts
from indexer.store.items import Items
from indexer.store.lookups import index_fields, index_item_fields, index_names
from indexer.store.tasks import OPEN
from ticnn.types.errors import Conflict
from ticnn.types.metadata import with_facts
from ticnn.types.progress import Progress, Reporter

PAGE = 500
UNFINISHED = "It had not finished when the collection was copied. Start it again."

# Each table's key comes first. The rows that filters look up are made anew.
COLUMNS = {
    "models": "generation, name, architecture, input_size, dimensions, fingerprint, checkpoint",
    "state": "generation, images",
    "additional_models": "generation",
    "sources": "id, name, location, whole",
    "images": "id, name, size, sha256, width, height, media_type, added_at, source_id, path, "
    "mtime_ns, part, parent_id, pending, missing, metadata, facts, sidecar",
    "descriptors": "image_id, generation, vector",
    "patches": "image_id, generation, data",
    "thumbnails": "image_id, data",
    "local_features": "image_id, data",
    "keypoints": "image_id, batch, data",
    "keypoint_batches": "batch, stamp",
    "preferences": "name, value",
    "removed": "id, name, size, sha256, width, height, media_type, added_at, source_id, path, "
    "mtime_ns, metadata, excluded, pruned_at, part, parent_id, facts, sidecar, thumbnail",
    "table_fields": "image_id, table_name, fields",
    "originals": "image_id, data",
    "changes": "sequence, image_id, kind, stamp, generation",
    "tasks": "id, kind, status, request, progress, result, error, created_at, finished_at, "
    "owner, cancel",
    "duplicate_checks": "image_id, sha256, had_features",
    "comparisons": "first_sha256, second_sha256, verdict, leads",
    "duplicate_decisions": "decision, image_id, sha256, role",
    "keeper_gains": "keeper_id, had, got",
    "merged_copies": "copy_id, keeper_id, metadata",
    "feeds": "source_id, url, trusted, options, attempted_at, synced_at, outcome",
    "feed_pictures": "source_id, path, url, etag, modified, sha256, size",
    "items": "item, id, source_id, given_id, title, url, price, currency, in_stock, published, "
    "fields, variants, folded",
    "item_images": "item, made_by, place, image_name, image_id",
    "searches": "id, asked_at, visit, answer, size, miss, status, item, view_id, group_id, "
    "grouped_by",
    "search_photos": "search_id, descriptor, data",
    "group_links": "content, stamp, sequence, links",
    "group_choices": "image_id, content, label",
    "match_results": "side, content, stamp, side_stamp, shortlist, candidates",
    "match_decisions": "content, other, confirmed",
    "collections": "name, created_at",
    "api_keys": "id, sha256, role, collections, origins, rate_limit, label, created_at",
}
# These are copied as they are, last, and in an order that the foreign keys allow.
_IN_PAGES = ("feeds", "searches", "search_photos", "group_links", "group_choices")
_WHOLE = (  # they are small, or their key has several columns
    *("preferences", "table_fields", "feed_pictures", "item_images", "collections", "api_keys"),
    *("comparisons", "duplicate_decisions", "keeper_gains", "merged_copies"),
    *("match_results", "match_decisions"),
)
_SIGNS_OF_USE = (
    "images",
    "changes",
    "sources",
    "tasks",
    "items",
    "searches",
    "collections",
    "api_keys",
)


def copy_rows(source: Backend, target: Backend, report: Reporter) -> int:
    """Write one snapshot of `source` in one commit, close `target`, and count the images."""
    with closing(target), source.read(), target.migrating():
        return _Copy(source, target).run(report)


class _Copy:
    def __init__(self, source: Backend, target: Backend) -> None:
        self._source = source
        self._target = target
        # A server that runs on an unused target sees a new generation, and so loads its model.
        self._shift = target.last_ids().get("models", 0)

    def run(self, report: Reporter) -> int:
        self._clear_target()
        for generation, *model in self._select("models"):
            self._insert("models", [(generation + self._shift, *model)])
        ((generation, total),) = self._select("state")
        self._insert("state", [(generation + self._shift, total)])
        for (generation,) in self._select("additional_models"):
            self._insert("additional_models", [(generation + self._shift,)])
        for rows in self._pages("changes"):
            self._insert("changes", [(*row, model and model + self._shift) for *row, model in rows])
        for table in ("sources", "tasks", "keypoint_batches", "removed"):
            for rows in self._pages(table):
                self._insert(table, rows)
        self._removed_uploads()
        done = 0
        for images in self._pages("images"):
            self._images(images)
            done += len(images)
            report(Progress("copying", done, total))
        self._the_rest()
        with self._target.write() as db:
            db.execute(
                f"UPDATE tasks SET (status, error, finished_at) = ('failed', ?, ?) WHERE {OPEN}",
                [UNFINISHED, time.time()],
            )
        last_ids = self._source.last_ids()
        self._target.finish_copy(last_ids | {"models": last_ids["models"] + self._shift})
        return done

    def _clear_target(self) -> None:
        with self._target.write() as db:
            for table in _SIGNS_OF_USE:
                if db.execute(f"SELECT 1 FROM {table} LIMIT 1").fetchone():
                    raise Conflict(
                        f"{self._target.place} already holds a collection that has been used, "
                        "and was not changed. Choose a new or empty folder or database."
                    )
            for table in ("state", "models", "preferences"):
                db.execute(f"DELETE FROM {table}")

    def _removed_uploads(self) -> None:
        with self._source.read() as source, self._target.write() as target:
            uploads = source.execute("SELECT id FROM removed WHERE source_id IS NULL").fetchall()
            for (image_id,) in uploads:
                query = "SELECT original FROM removed WHERE id = ?"
                (data,) = source.execute(query, [image_id]).fetchone()
                target.execute("UPDATE removed SET original = ? WHERE id = ?", [data, image_id])

    def _images(self, images: list[Any]) -> None:
        self._insert("images", images)
        fields = {row[0]: with_facts(json.loads(row[-3]), file_facts(*row[-2:])) for row in images}
        index_fields(self._target, fields)
        index_names(self._target, {row[0]: row[1] for row in images})
        within = "image_id BETWEEN ? AND ?"
        ends = images[0][0], images[-1][0]
        of_a_model = f"{within} AND generation IN (SELECT generation FROM models)"
        for table, kind in ("descriptors", Packed), ("patches", bytes):
            rows = [
                (image_id, generation + self._shift, kind(data))
                for image_id, generation, data in self._select(table, of_a_model, *ends)
            ]
            self._insert(table, rows)
        for table in ("thumbnails", "local_features", "keypoints", "duplicate_checks"):
            self._insert(table, self._select(table, within, *ends))
        with self._source.read() as db:
            uploads = db.execute(f"SELECT image_id FROM originals WHERE {within}", ends).fetchall()
        for (image_id,) in uploads:  # singly, since one may have hundreds of megabytes
            self._insert("originals", self._select("originals", "image_id = ?", image_id))

    def _the_rest(self) -> None:
        for rows in self._pages("items"):
            self._insert("items", rows)
            items = Items(self._target).select("item BETWEEN ? AND ?", [rows[0][0], rows[-1][0]])
            index_item_fields(self._target, items)
        for table in _IN_PAGES:
            for rows in self._pages(table):
                self._insert(table, rows)
        for table in _WHOLE:
            self._insert(table, self._select(table))

    def _pages(self, table: str) -> Iterator[list[Any]]:
        key = COLUMNS[table].partition(",")[0]
        rows = self._select(table, f"TRUE ORDER BY {key} LIMIT ?", PAGE)
        while rows:
            yield rows
            rows = self._select(table, f"{key} > ? ORDER BY {key} LIMIT ?", rows[-1][0], PAGE)

    def _select(self, table: str, clause: str = "TRUE", *values: Any) -> list[Any]:
        with self._source.read() as db:
            query = f"SELECT {COLUMNS[table]} FROM {table} WHERE {clause}"
            return db.execute(query, values).fetchall()

    def _insert(self, table: str, rows: Sequence[Sequence[Any]]) -> None:
        marks = ", ".join("?" for _ in COLUMNS[table].split(","))
        with self._target.write() as db:
            db.executemany(f"INSERT INTO {table} ({COLUMNS[table]}) VALUES ({marks})", rows)
