"""The store: one SQLite file and its tables."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from indexer.errors import StorageError
from indexer.records import ModelInfo, State
from indexer.store.database import FILE_NAME, Database
from indexer.store.descriptors import DescriptorTable
from indexer.store.edits import Edits
from indexer.store.images import Images
from indexer.store.models import Models
from indexer.store.schema import FORMAT
from indexer.store.sources import Sources
from indexer.store.tasks import TaskTable
from model.checkpoint import Checkpoint
from model.files import is_litter


class Store:
    def __init__(self, directory: Path, first_model: Callable[[], Checkpoint]) -> None:
        """Open the store in `directory`. `first_model` is called only to create one."""
        self.directory = directory
        self._database = database = Database(directory / FILE_NAME)
        self.images, self.edits = Images(database), Edits(database)
        self.models, self.sources = Models(database), Sources(database)
        self.tasks = TaskTable(database)
        try:
            self._open(first_model)
        except BaseException:
            database.close()
            raise

    def _open(self, first_model: Callable[[], Checkpoint]) -> None:
        if not self._database.path.exists():
            require_empty(self.directory, "a collection", but=FILE_NAME)
            first_model()  # a wrong model must leave nothing behind
            self.directory.mkdir(parents=True, exist_ok=True)
        if self._database.version() < FORMAT:
            self._database.migrate(
                lambda: self.models.activate(self.models.add(first_model()).generation)
            )

    def snapshot(self) -> AbstractContextManager[object]:
        """Every read that this thread makes inside sees the same state."""
        return self._database.read()

    def transaction(self) -> AbstractContextManager[object]:
        """Every write that this thread makes inside is committed together."""
        return self._database.write()

    def state(self) -> State:
        with self._database.read() as db:
            sequence = "SELECT coalesce(max(sequence), 0) FROM changes"
            return State(
                *db.execute(f"SELECT generation, ({sequence}), images FROM state").fetchone()
            )

    def descriptors(self, model: ModelInfo) -> DescriptorTable:
        return DescriptorTable(self._database, model)

    def backup(self, directory: Path) -> None:
        require_empty(directory, "a backup")
        self._database.copy_to(directory / FILE_NAME)

    def faults(self) -> list[str]:
        """What SQLite and our own rules find wrong with the file."""
        counts = {
            "rows belong to an image that is gone": "SELECT count(*) FROM pragma_foreign_key_check",
            "images have no thumbnail": """SELECT count(*) FROM images
                WHERE id NOT IN (SELECT image_id FROM thumbnails)""",
            "uploads have lost their original": """SELECT count(*) FROM images
                WHERE source_id IS NULL AND id NOT IN (SELECT image_id FROM originals)""",
            "images are miscounted": """SELECT abs(images - (SELECT count(*) FROM images))
                FROM state""",
        }
        with self._database.read() as db:
            found = [row[0] for row in db.execute("PRAGMA integrity_check") if row[0] != "ok"]
            for fault, query in counts.items():
                if count := db.execute(query).fetchone()[0]:
                    found.append(f"{count} {fault}.")
        return found

    def close(self) -> None:
        self._database.close()


def require_empty(directory: Path, purpose: str, but: str = "\0") -> None:
    if directory.exists() and (
        not directory.is_dir()
        or any(not is_litter(p.name) and not p.name.startswith(but) for p in directory.iterdir())
    ):
        raise StorageError(
            f"{directory} holds other things, so it cannot become {purpose}. "
            "Choose a new or empty folder."
        )
