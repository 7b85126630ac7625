"""Model generations. One answers queries; a second exists while a reindex is under way."""

from indexer.errors import ModelChanged
from indexer.records import ModelInfo
from indexer.store.backend import Backend
from model.checkpoint import Checkpoint

_FACTS = "name, architecture, input_size, dimensions, fingerprint"
_SELECT = f"SELECT generation, {_FACTS} FROM models"
SWEEP_ROWS = 10_000


class Models:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def active(self) -> ModelInfo:
        with self._database.read() as db:
            query = f"{_SELECT} WHERE generation = (SELECT generation FROM state)"
            return ModelInfo(*db.execute(query).fetchone())

    def all(self) -> list[ModelInfo]:
        with self._database.read() as db:
            return [ModelInfo(*row) for row in db.execute(f"{_SELECT} ORDER BY generation")]

    def checkpoint(self, generation: int) -> Checkpoint:
        with self._database.read() as db:
            query = "SELECT checkpoint FROM models WHERE generation = ?"
            row = db.execute(query, [generation]).fetchone()
        if row is None:
            raise ModelChanged
        return Checkpoint.from_bytes(row[0])

    def add(self, checkpoint: Checkpoint) -> ModelInfo:
        """Store a model, or find it if it is stored already."""
        row = [checkpoint.name, checkpoint.architecture, checkpoint.input_size]
        row += [checkpoint.dimensions, checkpoint.fingerprint, checkpoint.to_bytes()]
        with self._database.write() as db:
            find = f"{_SELECT} WHERE fingerprint = ?"
            rows = db.execute(find, [checkpoint.fingerprint]).fetchall()
            if not rows:
                insert = (
                    f"INSERT INTO models ({_FACTS}, checkpoint) VALUES (?, ?, ?, ?, ?, ?) "
                    f"RETURNING generation, {_FACTS}"
                )
                rows = db.execute(insert, row).fetchall()
        return ModelInfo(*rows[0])

    def activate(self, generation: int) -> None:
        """Make this the only model."""
        with self._database.write() as db:
            if not db.execute("UPDATE state SET generation = ?", [generation]).rowcount:
                db.execute("INSERT INTO state VALUES (?, 0)", [generation])
            db.execute("DELETE FROM models WHERE generation != ?", [generation])

    def sweep(self) -> None:
        """Delete the descriptors of retired models, in commits short enough to let others write."""
        with self._database.read() as db:
            (last,) = db.execute("SELECT coalesce(max(image_id), 0) FROM descriptors").fetchone()
        for start in range(0, last + 1, SWEEP_ROWS):
            with self._database.write() as db:
                db.execute(
                    "DELETE FROM descriptors WHERE image_id BETWEEN ? AND ? "
                    "AND generation NOT IN (SELECT generation FROM models)",
                    [start, start + SWEEP_ROWS - 1],
                )
