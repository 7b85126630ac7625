"""A collection's models, each with a number, its generation.

The default one has described every image. Additional ones describe images after it. Any other is
the target of a reindex that has not finished, and answers no query.
"""

from indexer.records import ModelInfo
from indexer.store.backend import Backend
from model.checkpoint import Checkpoint
from model.encoders.external import IMPORTED
from ticnn.types.errors import Conflict, ModelChanged
from ticnn.types.metadata import free_name

_FACTS = "name, architecture, input_size, dimensions, fingerprint"
_RENEWED = "architecture, input_size, checkpoint"
_SELECT = f"SELECT generation, {_FACTS} FROM models"
_IS_DEFAULT = "generation = (SELECT generation FROM state)"
_IS_ADDITIONAL = "generation IN (SELECT generation FROM additional_models)"
SWEEP_ROWS = 10_000


class Models:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def active(self) -> ModelInfo:
        with self._database.read() as db:
            query = f"{_SELECT} WHERE {_IS_DEFAULT}"
            return ModelInfo(*db.execute(query).fetchone())

    def searchable(self) -> list[ModelInfo]:
        """The default model, and then the additional ones."""
        with self._database.read() as db:
            query = (
                f"{_SELECT} WHERE {_IS_DEFAULT} OR {_IS_ADDITIONAL} ORDER BY NOT {_IS_DEFAULT}, 1"
            )
            return [ModelInfo(*row) for row in db.execute(query)]

    def exists(self, generation: int) -> bool:
        with self._database.read() as db:
            query = "SELECT 1 FROM models WHERE generation = ?"
            return db.execute(query, [generation]).fetchone() is not None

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
        """Store a model, or find it if it is stored already.

        The record of an external model is renewed: its files may have moved. Imported
        descriptors become those of the model that made them.
        """
        facts = [checkpoint.architecture, checkpoint.input_size, checkpoint.to_bytes()]
        with self._database.write() as db:
            find = f"{_SELECT} WHERE fingerprint = ?"
            row = db.execute(find, [checkpoint.fingerprint]).fetchone()
            if row is None:
                db.execute(
                    f"INSERT INTO models ({_RENEWED}, name, dimensions, fingerprint) "
                    "VALUES (?, ?, ?, ?, ?, ?)",
                    [*facts, checkpoint.name, checkpoint.dimensions, checkpoint.fingerprint],
                )
            elif ModelInfo(*row).dimensions != checkpoint.dimensions:
                raise Conflict(
                    f"The descriptors of {ModelInfo(*row).name!r} claim to be {checkpoint.name}'s, "
                    "but have another length. Remove that model first."
                )
            elif checkpoint.architecture != IMPORTED and ModelInfo(*row).is_external:
                renew = f"UPDATE models SET ({_RENEWED}) = (?, ?, ?) WHERE fingerprint = ?"
                db.execute(renew, [*facts, checkpoint.fingerprint])
            return ModelInfo(*db.execute(find, [checkpoint.fingerprint]).fetchone())

    def keep(self, generation: int) -> None:
        """Make a stored model an additional one, unless it is the default."""
        with self._database.write() as db:
            db.execute(
                "INSERT INTO additional_models SELECT generation FROM models "
                f"WHERE generation = ? AND NOT {_IS_DEFAULT} AND NOT {_IS_ADDITIONAL}",
                [generation],
            )
            self._name_apart(generation)

    def make_default(self, generation: int) -> None:
        """The former default becomes an additional model."""
        with self._database.write() as db:
            db.execute("INSERT INTO additional_models SELECT generation FROM state")
            db.execute("UPDATE state SET generation = ?", [generation])
            db.execute(f"DELETE FROM additional_models WHERE {_IS_DEFAULT}")

    def remove(self, generation: int) -> None:
        """Its descriptors stay until `sweep`."""
        with self._database.write() as db:
            db.execute("DELETE FROM models WHERE generation = ?", [generation])

    def activate(self, generation: int) -> None:
        """Make this the default model, and remove all others but the additional ones."""
        with self._database.write() as db:
            if not db.execute("UPDATE state SET generation = ?", [generation]).rowcount:
                db.execute("INSERT INTO state VALUES (?, 0)", [generation])
            db.execute(f"DELETE FROM additional_models WHERE {_IS_DEFAULT}")
            db.execute(f"DELETE FROM models WHERE NOT {_IS_DEFAULT} AND NOT {_IS_ADDITIONAL}")
            self._name_apart(generation)

    def _name_apart(self, generation: int) -> None:
        """Searches choose a model by its name, so a second `mine` becomes `mine-2`."""
        names = {model.generation: model.name for model in self.searchable()}
        if generation not in names:
            raise ModelChanged
        name = names.pop(generation)
        free = free_name(name, names.values())
        if free != name:
            with self._database.write() as db:
                db.execute("UPDATE models SET name = ? WHERE generation = ?", [free, generation])

    def sweep(self) -> None:
        """Delete what retired models have made, in commits short enough to let others write."""
        with self._database.read() as db:
            (last,) = db.execute("SELECT coalesce(max(image_id), 0) FROM descriptors").fetchone()
        for start in range(0, last + 1, SWEEP_ROWS):
            with self._database.write() as db:
                for table in "descriptors", "patches":
                    db.execute(
                        f"DELETE FROM {table} WHERE image_id BETWEEN ? AND ? "
                        "AND generation NOT IN (SELECT generation FROM models)",
                        [start, start + SWEEP_ROWS - 1],
                    )
