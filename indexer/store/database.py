"""Connections, transactions, and SQLite's errors in the user's terms."""

import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from indexer.errors import Busy, DiskFull, StorageError
from indexer.store.schema import APPLICATION_ID, FORMAT, MIGRATIONS
from model.files import replacing

FILE_NAME = "collection.sqlite3"
BUSY_SECONDS = 30
IDLE_CONNECTIONS = 8


class Database:
    """A pool of connections to one file. A thread's nested blocks share one transaction."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._idle: deque[sqlite3.Connection] = deque()
        self._local = threading.local()
        self._writing = threading.RLock()  # SQLite's own wait polls, and is not fair

    def version(self) -> int:
        """The format version, 0 for a new file. Reading it changes nothing."""
        with self.read() as db:
            (application,) = db.execute("PRAGMA application_id").fetchone()
            (version,) = db.execute("PRAGMA user_version").fetchone()
            (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if tables and application != APPLICATION_ID:
            raise StorageError(f"{self.path} is not a ticnn collection. Choose another folder.")
        if version > FORMAT:
            raise StorageError(
                f"The collection in {self.path.parent} has format {version}, and this ticnn "
                f"reads up to {FORMAT}. Upgrade ticnn; the collection was not changed."
            )
        return int(version)

    def migrate(self, initialise: Callable[[], None]) -> None:
        """Create or upgrade the tables. `initialise` fills a new database, in the same commit."""
        with self._connection() as db:
            db.execute("PRAGMA page_size = 16384")  # seven descriptors a page; at 4096, one
            db.execute("PRAGMA journal_mode = WAL")
        with self.write() as db:
            version = self.version()
            for statement in ";".join(MIGRATIONS[version:]).split(";"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT}")
            if version == 0:
                initialise()

    @contextmanager
    def read(self) -> Iterator[sqlite3.Connection]:
        """One consistent view of the data."""
        with self._transaction("BEGIN") as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[sqlite3.Connection]:
        """All or nothing, and on disk when the outermost block ends."""
        with self._writing, self._transaction("BEGIN IMMEDIATE") as db:
            yield db

    def copy_to(self, target: Path) -> None:
        with (
            self.read() as db,
            replacing(target) as scratch,
            closing(sqlite3.connect(scratch)) as copy,
        ):
            db.backup(copy)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        if (current := getattr(self._local, "db", None)) is not None:
            yield current
            return
        with self._connection() as db:
            db.execute(begin)
            self._local.db = db
            try:
                yield db
                db.commit()
            finally:
                self._local.db = None
                db.rollback()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        db = None
        try:
            try:
                db = self._idle.pop()
            except IndexError:
                db = self._connect()
            yield db
        except sqlite3.DatabaseError as error:
            if (explained := self._explain(error)) is None:
                raise
            raise explained from error
        finally:
            if db is not None and len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(db)
            elif db is not None:
                db.close()

    def _connect(self) -> sqlite3.Connection:
        db = sqlite3.connect(self.path, BUSY_SECONDS, isolation_level=None, check_same_thread=False)
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA foreign_keys = ON")
        db.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        return db

    def _explain(self, error: sqlite3.DatabaseError) -> Exception | None:
        folder = self.path.parent
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL:
                return DiskFull(
                    f"The disk that holds {folder} is full, so this write was not made. "
                    "Free some space and try again; the collection is whole."
                )
            case sqlite3.SQLITE_IOERR:
                return DiskFull(
                    f"The disk that holds {folder} failed ({error}); it may be full or over its "
                    "quota. Free some space and try again; this write was not made."
                )
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                return Busy(f"Another process is holding the collection in {folder}. Try again.")
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                return StorageError(f"{self.path} is damaged ({error}). Restore it from a backup.")
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                return StorageError(f"Cannot write in {folder} ({error}). Check its permissions.")
        return None
