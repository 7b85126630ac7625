"""The folders and archives that images came from."""

from indexer.metadata.values import free_name
from indexer.records import SourceRecord
from indexer.store.backend import Backend


class Sources:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def all(self) -> dict[int, SourceRecord]:
        with self._database.read() as db:
            rows = db.execute("SELECT id, name, location FROM sources ORDER BY id")
            return {row[0]: SourceRecord(*row) for row in rows}

    def sizes(self) -> dict[int | None, int]:
        """Images by source; None counts the uploads."""
        with self._database.read() as db:
            return dict(db.execute("SELECT source_id, count(*) FROM images GROUP BY source_id"))

    def register(self, location: bytes, natural_name: str, given_name: str | None) -> SourceRecord:
        """Find a source by the name given for it, else by its location, else add it."""
        with self._database.write() as db:
            known = self.all().values()
            if given_name is None:
                for source in known:
                    if source.location == location:
                        return source
                given_name = free_name(natural_name, {source.name for source in known})
            moved = "UPDATE sources SET location = ? WHERE name = ? RETURNING id"
            added = "INSERT INTO sources (location, name) VALUES (?, ?) RETURNING id"
            values = location, given_name
            (number,) = db.execute(moved, values).fetchone() or db.execute(added, values).fetchone()
            return SourceRecord(number, given_name, location)
