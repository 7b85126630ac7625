"""A collection as the first release wrote it. The fixture is never regenerated.

It has ids 1, 2 and 4 of five, a source, an upload, metadata, local features and a job.
"""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

from indexer.backends.connecting import connect
from indexer.backends.postgres.schema import FORMAT_1
from indexer.store.descriptors import Packed
from indexer.store.place import place_of

TABLES = "models state sources images fields thumbnails originals local_features descriptors"


def unpack(folder):
    with zipfile.ZipFile(Path(__file__).parent.parent / "fixtures" / "format-1.zip") as archive:
        archive.extractall(folder)
    return folder


def load_into_postgresql(folder, url):
    """Write the rows of an unpacked fixture into PostgreSQL's tables of format 1."""
    with (
        closing(sqlite3.connect(folder / "collection.sqlite3")) as old,
        closing(connect(place_of(url))) as database,
        database.write() as db,
    ):
        db.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
        for statement in FORMAT_1.split(";"):
            db.execute(statement)
        db.execute("UPDATE format SET version = 1")
        for table in [*TABLES.split(), "changes", "tasks"]:
            rows = old.execute(f"SELECT * FROM {table}").fetchall()
            if table == "descriptors":
                rows = [(*key, Packed(vector)) for *key, vector in rows]
            db.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        database.finish_copy(dict(old.execute("SELECT name, seq FROM sqlite_sequence")))
