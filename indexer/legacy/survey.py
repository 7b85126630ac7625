"""The first release's survey of one source. Jobs now use `indexer.ingest.survey.JobSurvey`."""

import os
import sqlite3
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

from indexer.errors import Conflict
from indexer.ingest.pruning import EMPTIED_FOLDER
from indexer.records import Image, SourceRecord
from indexer.sources import Folder, Source
from indexer.store.store import Store
from model.files import is_litter


class Survey:
    """Kept in a scratch database on disk, so memory does not grow with the number of files."""

    def __init__(self, store: Store, source: Source, record: SourceRecord) -> None:
        self._store = store
        self._source = source
        self._record = record
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE seen (name TEXT PRIMARY KEY, todo INTEGER) WITHOUT ROWID")
        self._db.execute("CREATE TABLE missing (id INTEGER PRIMARY KEY, sha256 TEXT, path BLOB)")
        self._db.execute("CREATE INDEX by_content ON missing (sha256)")
        self.todo = self.seen = self.present = 0
        self._unreadable: set[bytes] = set()

    def close(self) -> None:
        self._db.close()

    def see(self, name: str, *, todo: bool) -> bool:
        """False if the source has already shown a file of that name."""
        new = self._db.execute("INSERT OR IGNORE INTO seen VALUES (?, ?)", [name, todo]).rowcount
        self.seen += new
        self.todo += new and todo
        return bool(new)

    def unreadable(self, path: bytes) -> None:
        self._unreadable.add(path)

    def take(self, name: str) -> bool:
        """True, once, for a file that needs work."""
        query = "UPDATE seen SET todo = 0 WHERE name = ? AND todo"
        return bool(self._db.execute(query, [name]).rowcount)

    def untaken(self) -> Iterator[str]:
        return (row[0] for row in self._db.execute("SELECT name FROM seen WHERE todo"))

    def note_missing(self) -> None:
        """Call after the last `see`."""
        if not self._source.complete:
            return
        for image in self._store.images.each(self._record.id):
            if self._db.execute("SELECT 1 FROM seen WHERE name = ?", [image.name]).fetchone():
                self.present += 1
            elif image.origin and image.origin.path not in self._unreadable:
                row = [image.id, image.sha256, image.origin.path]
                self._db.execute("INSERT INTO missing VALUES (?, ?, ?)", row)

    def claim_move(self, sha256: str, path: bytes) -> Image | None:
        """A missing image with these bytes, if possible under the same file name."""
        name = b"/" + path.rpartition(b"/")[2]
        row = self._db.execute(
            "SELECT id FROM missing WHERE sha256 = ? ORDER BY substr(path, ?) != ?, id LIMIT 1",
            [sha256, -len(name), name],
        ).fetchone()
        if row is None:
            return None
        self._db.execute("DELETE FROM missing WHERE id = ?", row)
        self.present += 1
        return self._store.images.many(row).get(row[0])

    def missing(self) -> Iterator[int]:
        return (row[0] for row in self._db.execute("SELECT id FROM missing"))

    def check_safe_to_prune(self) -> None:
        folders: Counter[PurePosixPath] = Counter()
        for (path,) in self._db.execute("SELECT path FROM missing"):
            folders.update(PurePosixPath(os.fsdecode(path)).parents)
        if folders and not self.present:
            self._refuse("none of its images is there")
        for folder, count in folders.items():
            if os.fsencode(folder) in self._unreadable:
                self._refuse(f"{self._source.path / folder} cannot be read")
            if count >= EMPTIED_FOLDER and self._is_bare(folder):
                self._refuse(f"{self._source.path / folder}, which held {count} images, is empty")

    def _is_bare(self, folder: PurePosixPath) -> bool:
        path = self._source.path / folder
        return (
            isinstance(self._source, Folder)
            and path.is_dir()
            and all(map(is_litter, os.listdir(path)))
        )

    def _refuse(self, because: str) -> None:
        raise Conflict(
            f"Nothing was pruned from {self._record.name}: {because}, so it looks unmounted or "
            "empty. Mount it, or add --force if the files are really gone."
        )
