"""What the tables ask of a database. They are written once, in the SQL that both kinds share."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from indexer.errors import StorageError
from indexer.store.format import FORMAT
from indexer.store.place import Place
from indexer.store.presence import Presence

BUSY_SECONDS = 30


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


class Backend(ABC):
    """A pool of connections. A thread's nested blocks share one transaction."""

    def __init__(self, place: Place) -> None:
        self.place = place
        self._local = threading.local()
        # The database's own wait holds a connection; SQLite's also polls, and is not fair.
        self._writing = threading.RLock()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """One consistent view of the data."""
        with self._joined(write=False) as db:
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """All or nothing, and on disk when the outermost block ends.

        Writers take turns across all processes. So what one has read stays true until it
        commits, and sequence numbers become visible in their order.
        """
        with self._writing, self._joined(write=True) as db:
            yield db

    def version(self) -> int:
        """The format version, 0 where there is no collection yet. Reading it changes nothing."""
        if (version := self._stored_version()) > FORMAT:
            raise StorageError(
                f"The collection in {self.place} has format {version}, and this ticnn "
                f"reads up to {FORMAT}. Upgrade ticnn; the collection was not changed."
            )
        return version

    def migrate(self, initialise: Callable[[], None]) -> None:
        """Create or upgrade the tables. `initialise` fills a new database, in the same commit."""
        with self.migrating() as new:
            if new:
                initialise()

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
    def presence(self, owner: str) -> Presence: ...

    @abstractmethod
    def faults(self) -> list[str]:
        """What the database itself finds wrong."""

    @abstractmethod
    def bytes_on_disk(self) -> int: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _stored_version(self) -> int: ...

    @abstractmethod
    def _transaction(self, write: bool) -> AbstractContextManager[Connection]: ...

    @abstractmethod
    def _explaining(self) -> AbstractContextManager[None]:
        """Turns the driver's errors into ours."""

    @contextmanager
    def _joined(self, write: bool) -> Iterator[Connection]:
        with self._explaining():
            if (current := getattr(self._local, "db", None)) is not None:
                yield current
                return
            with self._transaction(write) as db:
                self._local.db = db
                try:
                    yield db
                finally:
                    self._local.db = None
