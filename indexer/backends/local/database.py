"""Connections, transactions, and SQLite's errors in the user's terms."""

import hashlib
import os
import shutil
import sqlite3
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import cast
from urllib.parse import quote

from platformdirs import user_cache_path

from indexer.backends.local import backup, storage
from indexer.backends.local.schema import APPLICATION_ID, MIGRATIONS
from indexer.store.backend import BUSY_SECONDS, Backend, milliseconds_until
from indexer.store.format import FORMAT
from indexer.store.place import NAMED_FOLDER, named_directory
from indexer.store.presence import FilePresence
from model.files import is_litter
from ticnn.types.errors import Busy, DiskFull, StorageError
from ticnn.types.names import DEFAULT_NAME

FILE_NAME = "collection.sqlite3"
IDLE_CONNECTIONS = 8
OLDEST_SQLITE = (3, 26)  # as in RHEL 8. So the SQL has no RETURNING and no NULLS LAST


class Database(Backend):
    """One SQLite file."""

    def __init__(self, path: Path, name: str = DEFAULT_NAME) -> None:
        _check_sqlite()
        super().__init__(path.parent, name)
        self.path = path
        self._idle: deque[sqlite3.Connection] = deque()
        self.is_read_only = storage.is_read_only(path)
        self._upgraded: TemporaryDirectory[str] | None = None
        self._copy_is_writable = False
        self._must_leave_wal = not self.is_read_only and storage.is_on_network(path.parent)

    def sibling(self, name: str) -> "Database":
        if name == DEFAULT_NAME:
            return Database(self.path)
        return Database(named_directory(self.path.parent, name) / FILE_NAME, name)

    def erase(self, name: str) -> None:
        """The folder is renamed first, so that the collection is whole or gone."""
        folder = named_directory(self.path.parent, name)
        try:
            removed = folder.rename(folder.with_name(f".removed-{uuid.uuid4().hex}"))
        except FileNotFoundError:
            return
        except OSError as error:
            raise StorageError(
                f"Cannot remove {folder} ({error.strerror}). Check its permissions. On Windows, "
                "a collection that a server has open is removed on its page or by its API."
            ) from error
        shutil.rmtree(removed, ignore_errors=True)

    @contextmanager
    def migrating(self) -> Iterator[bool]:
        self.version()  # refuses a folder or a file that is not ours
        if self.is_read_only:
            self._switch_to_copy()
        elif not self.holds_collection():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._explaining(), self._connection() as connection:
                connection.execute("PRAGMA page_size = 16384")  # seven descriptors; at 4096, one
                if not storage.is_on_network(self.path.parent):
                    connection.execute("PRAGMA journal_mode = WAL")
        with self.write() as db:
            version = self.version()
            for statement in ";".join(MIGRATIONS[version:]).split(";"):
                db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {FORMAT}")
            yield version == 0
        if self._upgraded:
            self._close_idle()
            self._copy_is_writable = False

    def among(self, column: str, id_list: str) -> tuple[str, str]:
        return f"{column} IN (SELECT value FROM json_each(?))", id_list

    def last_ids(self) -> dict[str, int]:
        with self.read() as db:
            return dict(db.execute("SELECT name, seq FROM sqlite_sequence"))

    def finish_copy(self, last_ids: Mapping[str, int]) -> None:
        with self.write() as db:
            db.execute("DELETE FROM sqlite_sequence")
            db.executemany("INSERT INTO sqlite_sequence VALUES (?, ?)", last_ids.items())

    def cache_directory(self) -> Path:
        if not self.is_read_only:
            return self.path.parent / "cache"
        name = hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:16]
        return user_cache_path("ticnn", appauthor=False) / "collections" / name

    def presence(self, owner: str) -> FilePresence:
        return FilePresence(self.path.parent / "locks", owner)

    def faults(self) -> list[str]:
        with self.read() as db:
            found = [row[0] for row in db.execute("PRAGMA integrity_check") if row[0] != "ok"]
            (orphans,) = db.execute("SELECT count(*) FROM pragma_foreign_key_check").fetchone()
        if orphans:
            found.append(f"{orphans} rows belong to an image that is gone.")
        return found

    def bytes_on_disk(self) -> int:
        """Without the named collections."""
        total = 0
        for folder, folders, names in os.walk(self.path.parent):
            folders[:] = [each for each in folders if each != NAMED_FOLDER]
            total += sum(_size(os.path.join(folder, name)) for name in names)
        return total

    def holds_collection(self) -> bool:
        return self.path.exists() and super().holds_collection()

    def back_up(self, directory: Path) -> None:
        require_empty(directory, "a backup")
        with backup.blaming(directory), backup.sole_writer(directory):
            require_empty(directory, "a backup")  # another backup may have just finished
            self.copy_to(directory / FILE_NAME)

    def copy_to(self, target: Path) -> None:
        with self.read() as db, backup.blaming(target.parent):
            backup.write_copy(cast(sqlite3.Connection, db), target)

    def _switch_to_copy(self) -> None:
        """A read-only collection of an older format is upgraded in a temporary copy."""
        folder = TemporaryDirectory(prefix="ticnn-")
        self.copy_to(Path(folder.name, FILE_NAME))
        self._close_idle()
        self._upgraded = folder
        self._copy_is_writable = True

    def _disconnect(self) -> None:
        self._close_idle()
        if self._upgraded:
            self._upgraded.cleanup()

    def _close_idle(self) -> None:
        while self._idle:
            self._idle.pop().close()

    def _stored_version(self) -> int:
        if not self.path.exists():
            self._must_leave_wal = False
            # A process that had a removed namesake open may have made these folders again.
            leftovers = () if self.name == DEFAULT_NAME else ("cache", "locks")
            require_empty(self.path.parent, "a collection", but=(FILE_NAME, *leftovers))
            return 0
        with self.read() as db:
            (application,) = db.execute("PRAGMA application_id").fetchone()
            (version,) = db.execute("PRAGMA user_version").fetchone()
            (tables,) = db.execute("SELECT count(*) FROM sqlite_master").fetchone()
        if tables and application != APPLICATION_ID:
            raise StorageError(f"{self.path} is not a ticnn collection. Choose another folder.")
        if self._must_leave_wal and version <= FORMAT:
            self._close_idle()
            with self._explaining(), self._connection() as db:
                db.execute("PRAGMA journal_mode = DELETE")
            self._must_leave_wal = False
        return int(version)

    @contextmanager
    def _transaction(self, write: bool, deadline: float) -> Iterator[sqlite3.Connection]:
        with self._connection() as db:
            db.execute(f"PRAGMA busy_timeout = {milliseconds_until(deadline)}")
            db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield db
                db.commit()
            finally:
                db.rollback()

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        if self.name != DEFAULT_NAME:
            self._require_same(_inode(self.path))
        try:
            db = self._idle.pop()
        except IndexError:
            db = self._connect()
        try:
            yield db
        finally:
            if len(self._idle) < IDLE_CONNECTIONS:
                self._idle.append(db)
            else:
                db.close()

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            explained = self._explain(error)
            if explained is None:
                raise
            raise explained from error

    def _connect(self) -> sqlite3.Connection:
        db = self._open_file()
        db.execute("PRAGMA synchronous = FULL")
        db.execute("PRAGMA foreign_keys = ON")
        db.execute(f"PRAGMA journal_size_limit = {64 << 20}")
        return db

    def _open_file(self) -> sqlite3.Connection:
        """SQLite reads a file in WAL mode only with that log beside it, or if it is immutable."""
        path = Path(self._upgraded.name, FILE_NAME) if self._upgraded else self.path
        connect = partial(
            sqlite3.connect, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        if not self.is_read_only or self._copy_is_writable:
            return connect(path)
        uri = f"file:{quote(os.fsencode(path.absolute()))}?mode=ro"
        if Path(f"{path}-shm").exists() or not storage.uses_wal(path):
            return connect(uri, uri=True)
        if not Path(f"{path}-wal").exists():
            return connect(f"{uri}&immutable=1", uri=True)
        # A log without its index: in this mode SQLite builds that in memory.
        db = connect(f"{uri}&vfs={'win32' if os.name == 'nt' else 'unix'}-none", uri=True)
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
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
            case sqlite3.SQLITE_READONLY if self.is_read_only:
                return StorageError(
                    f"The collection in {folder} is read-only, so it can only be searched and "
                    "backed up. Check its permissions, or make a writable one with `ticnn backup`."
                )
            case sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_PERM:
                return StorageError(f"Cannot write in {folder} ({error}). Check its permissions.")
        return None


def _check_sqlite() -> None:
    remedy = "Use a Python that is built with a newer one, or keep the collection in PostgreSQL."
    found = f"This Python has SQLite {sqlite3.sqlite_version}"
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise StorageError(f"{found}, and ticnn needs {oldest} or newer. {remedy}")
    with closing(sqlite3.connect(":memory:")) as db:
        try:
            db.execute("SELECT value FROM json_each('[]')")
        except sqlite3.OperationalError as error:  # optional before 3.38
            raise StorageError(f"{found}, without its JSON functions. {remedy}") from error


def require_empty(directory: Path, purpose: str, but: tuple[str, ...] = ()) -> None:
    """Hidden files do not count, nor do those whose names start with one of `but`."""
    if not directory.exists():
        return
    if not directory.is_dir() or any(
        not is_litter(path.name) and not path.name.startswith(but) for path in directory.iterdir()
    ):
        raise StorageError(
            f"{directory} holds other things, so it cannot become {purpose}. "
            "Choose a new or empty folder."
        )


def _inode(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except FileNotFoundError:
        return None


def _size(path: str) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:  # journals and scratch files come and go
        return 0
