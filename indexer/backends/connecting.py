"""From a place to its backend."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from indexer.backends.driver import Driver
from indexer.backends.local.driver import LocalDriver
from indexer.store.backend import Backend
from indexer.store.place import Place, place_of
from indexer.store.store import Store
from model.checkpoint import Checkpoint
from model.optional import ensure_installed, remedy
from ticnn.types.errors import NotFound, StorageError


def driver_for(place: Place) -> Driver:
    if isinstance(place, Path):
        return LocalDriver(place)
    if not ensure_installed("psycopg"):
        raise StorageError(f"A collection in PostgreSQL needs psycopg. {remedy('psycopg')}")
    try:
        from indexer.backends.postgres.driver import PostgresDriver
    except ImportError as error:  # psycopg is there, but not its libpq
        raise StorageError(
            f"A collection in PostgreSQL needs psycopg ({error}). "
            'Install it with `pip install ".[postgresql]"`.'
        ) from error
    return PostgresDriver(place)


def connect(place: Place) -> Backend:
    """Nothing is read or created yet."""
    return driver_for(place).database()


def open_store(place: Place | str, first_model: Callable[[], Checkpoint]) -> Store:
    """The store in a directory or at a URL. `first_model` is called only to create one."""
    return Store(connect(place_of(place)), first_model)


def holds_collection(place: Place) -> bool:
    with closing(connect(place)) as database:
        return database.holds_collection()


def require_collection(place: Place) -> None:
    """For upkeep, where a mistyped place must not pass for a healthy, empty collection."""
    if not holds_collection(place):
        raise NotFound(f"There is no collection in {place}. Check the path or the URL.")
