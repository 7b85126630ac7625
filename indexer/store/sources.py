"""The folders, archives and feeds that images came from."""

import shutil

from indexer.records import SourceRecord
from indexer.store.backend import Backend
from indexer.store.feeds import cache_folder
from ticnn.types.metadata import free_name


class Sources:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def all(self) -> dict[int, SourceRecord]:
        with self._database.read() as db:
            rows = db.execute("SELECT id, name, location, whole FROM sources ORDER BY id")
            return {
                number: SourceRecord(number, name, location, bool(whole))
                for number, name, location, whole in rows
            }

    def sizes(self) -> dict[int | None, int]:
        """Images by source; None counts the uploads."""
        with self._database.read() as db:
            return dict(db.execute("SELECT source_id, count(*) FROM images GROUP BY source_id"))

    def register(self, location: bytes, natural_name: str, given_name: str | None) -> SourceRecord:
        """Find a source by the name given for it, else by its location, else add it."""
        with self._database.write():
            known = self.all().values()
            if given_name is None:
                for source in known:
                    if source.location == location:
                        return source
                given_name = free_name(natural_name, {source.name for source in known})
            return self.save(given_name, location, whole=True)

    def save(self, name: str, location: bytes, *, whole: bool) -> SourceRecord:
        """Change the source of this name, or add it."""
        changed = "UPDATE sources SET (location, whole) = (?, ?) WHERE name = ?"
        added = "INSERT INTO sources (location, whole, name) VALUES (?, ?, ?)"
        values = [location, int(whole), name]
        with self._database.write() as db:
            if not db.execute(changed, values).rowcount:
                db.execute(added, values)
            (source_id,) = db.execute("SELECT id FROM sources WHERE name = ?", [name]).fetchone()
        return SourceRecord(source_id, name, location, whole)

    def delete(self, source_id: int) -> None:
        """It must have no images left."""
        with self._database.write() as db:
            db.execute("DELETE FROM sources WHERE id = ?", [source_id])
        shutil.rmtree(cache_folder(self._database, source_id), ignore_errors=True)
