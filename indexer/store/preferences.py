"""Choices that a collection remembers, as JSON."""

import json
from typing import Any

from indexer.store.backend import Backend

WITHOUT_ENDING = "without_ending"
LIGHT = "light"  # whether the models that must be downloaded are left out
DOWNLOADS = "downloads"  # whether jobs add those models by themselves
PUBLIC_FIELDS = "public_fields"  # of items, beyond the standard ones
FOR_ITEMS = "for_items"  # whether it has had items, or a job has set out to make some
BY_FOLDER = "items_by_folder"  # the ids of the sources whose folders are items


class Preferences:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def get(self, name: str, default: Any) -> Any:
        with self._database.read() as db:
            row = db.execute("SELECT value FROM preferences WHERE name = ?", [name]).fetchone()
        return json.loads(row[0]) if row else default

    def set(self, name: str, value: object) -> None:
        with self._database.write() as db:
            db.execute(
                "INSERT INTO preferences VALUES (?, ?) "
                "ON CONFLICT (name) DO UPDATE SET value = excluded.value",
                [name, json.dumps(value)],
            )
