"""Which metadata table has set which of an image's fields, and to what."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping

from indexer.store.backend import Backend
from indexer.store.images import id_list

Cells = dict[str, str]


class TableFields:
    """A table is named by its file's path."""

    def __init__(self, database: Backend) -> None:
        self._database = database

    def images_by_table(self, file_name: str) -> dict[str, set[int]]:
        """For each table of this file name, the images whose fields it has set."""
        images: dict[str, set[int]] = defaultdict(set)
        with self._database.read() as db:
            for image_id, table in db.execute("SELECT image_id, table_name FROM table_fields"):
                if table.replace("\\", "/").rpartition("/")[2] == file_name:
                    images[table].add(image_id)
        return images

    def fetch(self, ids: Iterable[int]) -> dict[int, dict[str, Cells]]:
        """By image and table. Any other image gives an empty dictionary."""
        clause, value = self._database.among("image_id", id_list(ids))
        query = f"SELECT image_id, table_name, fields FROM table_fields WHERE {clause}"
        found: dict[int, dict[str, Cells]] = defaultdict(dict)
        with self._database.read() as db:
            for image_id, table, cells in db.execute(query, [value]):
                found[image_id][table] = json.loads(cells)
        return found

    def put(self, image_id: int, by_table: Mapping[str, Cells]) -> None:
        rows = [(image_id, table, json.dumps(cells)) for table, cells in by_table.items()]
        with self._database.write() as db:
            db.execute("DELETE FROM table_fields WHERE image_id = ?", [image_id])
            db.executemany("INSERT INTO table_fields VALUES (?, ?, ?)", rows)
