"""Reading one model's patch codes, which are stored together with its descriptors."""

from collections.abc import Iterable

from indexer.records import ModelInfo
from indexer.store.backend import Backend
from indexer.store.images import id_list


class PatchTable:
    def __init__(self, database: Backend, model: ModelInfo) -> None:
        self._database = database
        self._generation = model.generation

    def fetch(self, ids: Iterable[int]) -> dict[int, bytes]:
        """The codes of those of `ids` that have any."""
        clause, value = self._database.among("image_id", id_list(ids))
        query = f"SELECT image_id, data FROM patches WHERE {clause} AND generation = ?"
        with self._database.read() as db:
            return dict(db.execute(query, [value, self._generation]))
