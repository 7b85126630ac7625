"""The later pages and frames of files, and the files that a job has yet to finish.

A file's first part has its plain name and stands for it: scans see only that image. Each later
part is an image with the same hash and origin, whose `parent_id` is the first one's id.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from indexer.execution.threads import chunks
from indexer.records import Content, Ids, Image, RemovedImage
from indexer.store.backend import Backend
from indexer.store.edits import Edits
from indexer.store.images import PAGE, Images, Pending, id_list, ids_where
from indexer.store.removals import Removals
from ticnn.types.metadata import Metadata


class Parts:
    def __init__(self, database: Backend) -> None:
        self._database = database
        self._images = Images(database)
        self._edits = Edits(database)
        self._removals = Removals(database)

    def parents(self) -> dict[int, int]:
        """By the id of each later part, that of its file's first."""
        with self._database.read() as db:
            return dict(db.execute("SELECT id, parent_id FROM images WHERE parent_id IS NOT NULL"))

    def one(self, file: Image, part: str) -> Image | None:
        """It may be a removed one."""
        found = self._images.parts_of(file.id, part) or self._removals.current_parts(file, part)
        return found[-1] if found else None

    def of(self, parent_id: int) -> list[Image]:
        """The removed ones included."""
        with self._database.read():
            return [*self._images.parts_of(parent_id), *self._removals.parts_of(parent_id)]

    def settled(self, file: Image) -> set[str]:
        """The fragments of the parts that are stored or excluded, for the file's present bytes."""
        with self._database.read():
            stored = [each for each in self._images.parts_of(file.id) if each.sha256 == file.sha256]
            excluded = [each for each in self._removals.current_parts(file) if each.excluded]
        return {each.part for each in [*stored, *excluded]}

    def with_later_parts(self, ids: Ids) -> Ids:
        clause, value = self._database.among("parent_id", id_list(ids))
        later = ids_where(self._database, f"parent_id IS NOT NULL AND {clause}", [value], None)
        return np.union1d(ids, later)

    def put(
        self,
        file: Image,
        part: str,
        content: Content,
        former: RemovedImage | Metadata,
        generation: int,
    ) -> None:
        """Store a part under the id and metadata of a removed one, or as new with some metadata."""
        name = f"{file.name}#{part}"
        with self._database.write() as db:
            if isinstance(former, RemovedImage):
                image_id = former.id
                self._edits.put_back(replace(former, name=name), content, file.origin, generation)
            else:
                image_id = self._edits.put(name, content, file.origin, generation)
                if former:
                    self._edits.set_metadata(image_id, former)
                    db.execute(
                        "INSERT INTO table_fields SELECT ?, table_name, fields "
                        "FROM table_fields WHERE image_id = ?",
                        [image_id, file.id],
                    )
            self._edits.attach(image_id, file.id, part)

    def pending(self, work: Pending, among: Ids | None, covers: Callable[[str], bool]) -> Ids:
        """The uploads that wait for this work, and the waiting files that `covers` names."""
        waiting = ids_where(
            self._database, "pending IS NOT NULL AND pending = ?", [work.value], among
        )
        pages = (self._images.many(page).values() for page in chunks(waiting, PAGE))
        images = (image for page in pages for image in page)
        return np.array([i.id for i in images if i.origin is None or covers(i.name)], np.int64)

    def set_pending(self, image_id: int, work: Pending | None) -> None:
        with self._database.write() as db:
            db.execute(
                "UPDATE images SET pending = ? WHERE id = ?", [work and work.value, image_id]
            )
