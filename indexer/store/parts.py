"""The later pages and frames of files, and the files that a job has yet to finish.

A file's first part has its plain name and stands for it: scans see only that image. Each later
part is an image with the same hash and origin, whose `parent_id` is the first one's id.
"""

from collections.abc import Iterator
from dataclasses import replace

from indexer.records import Content, Image, RemovedImage
from indexer.store.backend import Backend
from indexer.store.edits import Edits
from indexer.store.images import PAGE, Images, Pending
from indexer.store.removals import Removals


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

    def one(self, parent_id: int, part: str) -> Image | None:
        """It may be a removed one."""
        found = self._images.parts_of(parent_id, part) or self._removals.parts_of(parent_id, part)
        return found[-1] if found else None

    def of(self, parent_id: int) -> dict[str, Image]:
        """By fragment, the removed ones included."""
        with self._database.read():
            found = [*self._removals.parts_of(parent_id), *self._images.parts_of(parent_id)]
        return {image.part: image for image in found}

    def put(
        self, parent: Image, part: str, content: Content, former: Image | None, generation: int
    ) -> None:
        """A new part starts with its file's metadata. `former` gives it an id and its own."""
        name = f"{parent.name}#{part}"
        with self._database.write():
            if isinstance(former, RemovedImage):
                image_id = former.id
                self._edits.put_back(replace(former, name=name), content, parent.origin, generation)
            else:
                image_id = self._edits.put(name, content, parent.origin, generation)
            self._edits.attach(image_id, parent.id, part)
            if former is None and parent.metadata:
                self._edits.set_metadata(image_id, parent.metadata)

    def pending(self, work: Pending) -> Iterator[tuple[int, str | None]]:
        """The id and name of each image that waits for this work. An upload's name is None."""
        query = (
            "SELECT id, CASE WHEN source_id IS NOT NULL THEN name END FROM images "
            "WHERE pending IS NOT NULL AND pending = ? AND id > ? ORDER BY id LIMIT ?"
        )
        last = 0
        while True:
            with self._database.read() as db:
                page = db.execute(query, [work.value, last, PAGE]).fetchall()
            if not page:
                return
            yield from page
            last = page[-1][0]

    def set_pending(self, image_id: int, work: Pending | None) -> None:
        with self._database.write() as db:
            db.execute(
                "UPDATE images SET pending = ? WHERE id = ?", [work and work.value, image_id]
            )
