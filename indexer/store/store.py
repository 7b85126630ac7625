"""The store: a database and its tables."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from indexer.records import Ids, Image, ModelInfo, Origin, RemovedImage, State
from indexer.store.backend import Backend
from indexer.store.descriptors import DescriptorTable
from indexer.store.duplicates import DuplicateTables
from indexer.store.edits import Edits
from indexer.store.feeds import Feeds
from indexer.store.format import FORMAT
from indexer.store.images import Images, ids_where
from indexer.store.item_edits import ItemEdits
from indexer.store.items import Items
from indexer.store.keypoints import Keypoints
from indexer.store.lookups import upgrade_lookups
from indexer.store.models import Models
from indexer.store.parts import Parts
from indexer.store.patches import PatchTable
from indexer.store.preferences import DOWNLOADS, Preferences
from indexer.store.removals import Removals
from indexer.store.selection import VIEW
from indexer.store.sources import Sources
from indexer.store.table_fields import TableFields
from indexer.store.tasks import TaskTable
from indexer.store.watch_problems import WatchProblems
from model.checkpoint import Checkpoint
from ticnn.types.errors import StorageError
from ticnn.types.items import ID_FIELD


class Store:
    def __init__(self, database: Backend, first_model: Callable[[], Checkpoint]) -> None:
        """`first_model` is called only to create a collection. Closing this closes `database`."""
        self.place = database.place
        self.database = database
        self.images = Images(database)
        self.edits = Edits(database)
        self.items = Items(database)
        self.item_edits = ItemEdits(database)
        self.removals = Removals(database)
        self.parts = Parts(database)
        self.preferences = Preferences(database)
        self.models = Models(database)
        self.sources = Sources(database)
        self.feeds = Feeds(database)
        self.tasks = TaskTable(database)
        self.keypoints = Keypoints(database)
        self.duplicates = DuplicateTables(database)
        self.table_fields = TableFields(database)
        self.watch_problems = WatchProblems(database)
        try:
            self._open(first_model)
        except BaseException:
            database.close()
            raise

    def _open(self, first_model: Callable[[], Checkpoint]) -> None:
        version = self.database.version()
        if version == 0:
            model = first_model()  # beforehand: a wrong model must leave nothing behind
            with self.database.migrating() as is_new:
                if is_new:  # else another process was quicker
                    self.models.activate(self.models.add(model).generation)
                    self.preferences.set(DOWNLOADS, True)
        elif version < FORMAT:
            with self.database.migrating():
                upgrade_lookups(self.database, version)

    @property
    def directory(self) -> Path:
        if not isinstance(self.place, Path):
            raise StorageError(f"The collection in {self.place} has no directory.")
        return self.place

    def snapshot(self) -> AbstractContextManager[object]:
        """Every read that this thread makes inside sees the same state."""
        return self.database.read()

    def transaction(self) -> AbstractContextManager[object]:
        """Every write that this thread makes inside is committed together."""
        return self.database.write()

    def state(self) -> State:
        with self.database.read() as db:
            sequence = "SELECT coalesce(max(sequence), 0) FROM changes"
            return State(
                *db.execute(f"SELECT generation, ({sequence}), images FROM state").fetchone()
            )

    def holder(self, name: str) -> Image | None:
        """Whatever has this name: an image, or a removed one whose file scans still follow."""
        return self.images.named(name) or self.removals.named(name)

    def rename(self, holder: Image, name: str, origin: Origin) -> None:
        """Record that a holder's bytes are now in another file."""
        if isinstance(holder, RemovedImage):
            self.removals.update(replace(holder, name=name, origin=origin))
        else:
            self.edits.relocate(holder.id, name, origin)

    def position(self) -> tuple[int, int]:
        """Moves on whenever one of the search indexes has something to catch up with."""
        return self.state().sequence, self.keypoints.last_batch()

    def descriptors(self, model: ModelInfo, *, for_search: bool = False) -> DescriptorTable:
        return DescriptorTable(self.database, model, for_search=for_search)

    def patches(self, model: ModelInfo) -> PatchTable:
        return PatchTable(self.database, model)

    def lacking(self, model: ModelInfo, among: Ids | None = None) -> Ids:
        """The images that a model has yet to describe, ascending."""
        table = "patches" if model.has_patches else "descriptors"
        clause = f"NOT EXISTS (SELECT 1 FROM {table} WHERE image_id = id AND generation = ?)"
        return ids_where(self.database, clause, [model.generation], among)

    def backup(self, directory: Path) -> None:
        self.database.back_up(directory)

    def faults(self) -> list[str]:
        """What the database and our own rules find wrong."""
        counts = {
            "images have no descriptor": """SELECT count(*) FROM images WHERE NOT EXISTS
                (SELECT 1 FROM descriptors JOIN state USING (generation) WHERE image_id = id)""",
            "images have no thumbnail": """SELECT count(*) FROM images
                WHERE NOT EXISTS (SELECT 1 FROM thumbnails WHERE image_id = id)""",
            "uploads have lost their original": """SELECT count(*) FROM images WHERE
                source_id IS NULL AND NOT EXISTS
                (SELECT 1 FROM originals WHERE image_id = coalesce(parent_id, id))""",
            "pages or frames have lost their file": """SELECT count(*) FROM images AS later
                WHERE parent_id IS NOT NULL
                AND NOT EXISTS (SELECT 1 FROM images WHERE id = later.parent_id)""",
            "images are miscounted": """SELECT abs(images - (SELECT count(*) FROM images))
                FROM state""",
            "images are both present and removed": """SELECT count(*) FROM removed
                JOIN images USING (id)""",
            "removed uploads have lost their original": """SELECT count(*) FROM removed
                WHERE source_id IS NULL AND original IS NULL AND parent_id IS NULL""",
            "exclusions belong to no source": """SELECT count(*) FROM removed
                WHERE pruned_at IS NULL AND parent_id IS NULL
                AND source_id NOT IN (SELECT id FROM sources)""",
            "images have patch codes but no descriptor": """SELECT count(*) FROM patches
                JOIN models USING (generation) LEFT JOIN descriptors USING (image_id, generation)
                WHERE descriptors.image_id IS NULL""",
            "images have local features of an unknown batch": """SELECT count(*) FROM keypoints
                WHERE batch NOT IN (SELECT batch FROM keypoint_batches)""",
            "items cannot be filtered": f"""SELECT count(*) FROM items WHERE NOT EXISTS
                (SELECT 1 FROM item_fields WHERE item_fields.item = items.item
                AND field = '{ID_FIELD}')""",
            "pictures are not linked to the item that names them": """SELECT count(*)
                FROM item_images JOIN images ON images.name = image_name
                WHERE coalesce(image_id, 0) != images.id""",
            "views of items are no uploads": f"""SELECT count(*) FROM item_images
                JOIN images ON images.id = image_id
                WHERE made_by = '{VIEW}' AND source_id IS NOT NULL""",
        }
        with self.database.read() as db:
            found = self.database.faults()
            for fault, query in counts.items():
                (count,) = db.execute(query).fetchone()
                if count:
                    found.append(f"{count} {fault}.")
        return found

    def close(self) -> None:
        self.watch_problems.close()
        self.database.close()
