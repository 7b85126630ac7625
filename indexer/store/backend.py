"""What the tables ask of a database. They are written once, in the SQL that both kinds share."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any, Protocol

from indexer.store.format import FORMAT
from indexer.store.place import Place
from indexer.store.presence import Presence
from ticnn.types.errors import Busy, NotFound, StorageError

BUSY_SECONDS = 30  # the longest wait for a turn to write, or for a connection


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...
    def __iter__(self) -> Iterator[Any]: ...


class Connection(Protocol):
    """Each `?` in a query stands for a value."""

    def execute(self, query: str, values: Sequence[Any] = ..., /) -> Rows: ...
    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> object: ...


class _OpenTransaction(threading.local):
    connection: Connection | None = None
    writes = False


class Backend(ABC):
    """A pool of connections. A thread's nested blocks share one transaction."""

    like_in_any_case = "LIKE"  # the operator that ignores the case of ASCII letters
    is_read_only = False

    def __init__(self, place: Place, name: str) -> None:
        self.place = place
        self.name = name
        self._identity: int | None = None  # of a named collection's file or schema
        self._open = _OpenTransaction()
        # This process's writers queue here. Waiting in the database would hold a connection
        # each, and SQLite's wait polls, so that a busy writer could starve the others.
        self._writing = threading.Lock()
        self._background: list[threading.Thread] = []

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the data. It never waits for a writer."""
        with self._joined(write=False, deadline=time.monotonic() + BUSY_SECONDS) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing, and on disk when the outermost block ends.

        Writers take turns across all processes. So what one has read stays true until it
        commits, and sequence numbers become visible in their order. One that has not had its
        turn after `BUSY_SECONDS` raises `Busy`, however many are waiting before it.
        """
        deadline = time.monotonic() + BUSY_SECONDS
        nested = self._open.connection is not None
        if nested and not self._open.writes:
            raise RuntimeError("A snapshot only reads. To write, open a transaction around it.")
        turn = nullcontext() if nested else self._turn_to_write()
        with turn, self._joined(write=True, deadline=deadline) as db:
            yield db

    def version(self) -> int:
        """The format version, 0 where there is no collection yet. Reading it changes nothing."""
        version = self._stored_version()
        if version > FORMAT:
            raise StorageError(
                f"The collection in {self.place} has format {version}, and this ticnn "
                f"reads up to {FORMAT}. Upgrade ticnn; the collection was not changed."
            )
        return version

    def holds_collection(self) -> bool:
        return self.version() > 0

    def in_background(self, work: Callable[[], None]) -> None:
        """Run `work`, such as saving a cache, on a thread that `close` waits for."""
        thread = threading.Thread(target=work, name="ticnn-cache")
        thread.start()
        self._background.append(thread)

    def close(self) -> None:
        while self._background:
            self._background.pop().join()
        self._disconnect()

    @abstractmethod
    def sibling(self, name: str) -> "Backend":
        """Asked of the default collection: any one in its place. Nothing is read or created yet."""

    @abstractmethod
    def erase(self, name: str) -> None:
        """Asked of the default collection, inside a write: delete a named one with its caches."""

    @abstractmethod
    def migrating(self) -> AbstractContextManager[bool]:
        """A write that first creates or upgrades the tables. It gives whether they are new."""

    @abstractmethod
    def among(self, column: str, id_list: str) -> tuple[str, str]:
        """A clause that keeps the ids of a JSON list, and its one value."""

    def key(self, text: str) -> str:
        """What stands for `text` in an index that is only asked for equal ones."""
        return text

    @abstractmethod
    def last_ids(self) -> dict[str, int]:
        """By table, the highest id ever given out."""

    @abstractmethod
    def finish_copy(self, last_ids: Mapping[str, int]) -> None:
        """After rows were written with ids of their own: carry on above these."""

    @abstractmethod
    def cache_directory(self) -> Path:
        """A folder on this machine for files that can be rebuilt from the tables.

        It may not exist yet. Several processes may share it, and it may hold files from an
        earlier collection in the same place, so a cache must check what it loads.
        """

    @abstractmethod
    def presence(self, owner: str) -> Presence:
        """The lock by which other processes see that `owner` is alive."""

    @abstractmethod
    def faults(self) -> list[str]:
        """What the database itself finds wrong."""

    @abstractmethod
    def bytes_on_disk(self) -> int: ...

    @abstractmethod
    def back_up(self, directory: Path) -> None:
        """Write one snapshot into a new folder, as a collection of its own."""

    @abstractmethod
    def _disconnect(self) -> None: ...

    @abstractmethod
    def _stored_version(self) -> int: ...

    @abstractmethod
    def _transaction(self, write: bool, deadline: float) -> AbstractContextManager[Connection]:
        """Waits for the right to begin until `deadline`, on the monotonic clock."""

    @abstractmethod
    def _explaining(self) -> AbstractContextManager[None]:
        """Turns the database library's errors into ours."""

    def _require_same(self, identity: int | None) -> None:
        """Work that began on a removed collection must not go on, least of all in a namesake."""
        if self._identity is None:
            self._identity = identity
        elif identity != self._identity:
            raise NotFound(f"The collection {self.name!r} has been removed.")

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._writing.acquire(timeout=BUSY_SECONDS):
            raise Busy(f"Another writer is holding the collection in {self.place}. Try again.")
        try:
            yield
        finally:
            self._writing.release()

    @contextmanager
    def _joined(self, write: bool, deadline: float) -> Iterator[Connection]:
        """This thread's open transaction, or else a new one."""
        with self._explaining():
            if self._open.connection is not None:
                yield self._open.connection
                return
            with self._transaction(write, deadline) as db:
                self._open.connection = db
                self._open.writes = write
                try:
                    yield db
                finally:
                    self._open.connection = None


def milliseconds_until(deadline: float) -> int:
    """At least one, since a database may take zero for no limit."""
    return max(1, round(1000 * (deadline - time.monotonic())))
