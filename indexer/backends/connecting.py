"""From a place to its database."""

from contextlib import closing
from pathlib import Path

from indexer.backends.local.database import FILE_NAME, Database
from indexer.errors import NotFound, StorageError
from indexer.store.backend import Backend
from indexer.store.place import Place


def connect(place: Place) -> Backend:
    """Nothing is read or created yet."""
    if isinstance(place, Path):
        return Database(place / FILE_NAME)
    try:
        from indexer.backends.postgres.database import Postgres
    except ImportError as error:
        raise StorageError(
            f"A collection in PostgreSQL needs psycopg ({error}). "
            'Install it with `pip install ".[postgresql]"`.'
        ) from error
    return Postgres(place)


def holds_collection(place: Place) -> bool:
    if isinstance(place, Path) and not (place / FILE_NAME).exists():
        return False
    with closing(connect(place)) as database:
        return database.version() > 0


def require_collection(place: Place) -> None:
    """For upkeep, where a mistyped place must not pass for a healthy, empty collection."""
    if not holds_collection(place):
        raise NotFound(f"There is no collection in {place}. Check the path or the URL.")
