"""Writing a backup's file so that it is whole or absent, even if the process is killed."""

import errno
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from model.files import replacing
from ticnn.types.errors import Busy, DiskFull, StorageError

LOCK_NAME = ".backup.lock"
# The scratch files of `replacing`, and the journals that SQLite keeps beside one.
LEFTOVERS = f".{'[0-9a-f]' * 32}.tmp*"


def write_copy(source: sqlite3.Connection, target: Path) -> None:
    """Copy the state that `source` reads, page by page."""
    with replacing(target) as scratch, closing(sqlite3.connect(scratch)) as copy:
        copy.execute("PRAGMA journal_mode = OFF")  # a copy that fails is thrown away
        source.backup(copy)


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Keep other backups out of a folder, and remove what a killed one has left there."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK_NAME, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise Busy(f"Another backup is being written to {folder}. Choose another.") from error
    try:
        for leftover in folder.glob(LEFTOVERS):
            leftover.unlink()
        yield
    finally:
        lock.release()
        (folder / LOCK_NAME).unlink(missing_ok=True)


@contextmanager
def blaming(folder: Path) -> Iterator[None]:
    """A failure to write is the fault of the backup's disk. Others pass, as the source's."""
    full = (
        f"The disk that holds {folder} is full or failing, so no backup was made. "
        "Free some space there, or choose another disk; the collection is whole."
    )
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO):
            raise DiskFull(full) from error
        raise _unwritable(folder, error.strerror) from error
    except sqlite3.OperationalError as error:
        code = error.sqlite_errorcode
        if code in (sqlite3.SQLITE_IOERR_READ, sqlite3.SQLITE_IOERR_SHORT_READ):
            raise
        if code & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise DiskFull(full) from error
        if code & 0xFF in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
            raise _unwritable(folder, error) from error
        raise


def _unwritable(folder: Path, cause: object) -> StorageError:
    return StorageError(f"Cannot write the backup in {folder} ({cause}). Check its permissions.")
