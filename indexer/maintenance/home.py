"""A directory or database as the home of several collections.

The default collection's store lists the named ones, and holds the keys of all. Each named
collection is a whole store of its own, in a sub-folder or a schema.
"""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

from indexer.store.keys import KeyTable
from indexer.store.place import named_directory
from indexer.store.store import Store
from model.catalogue import load_model
from model.checkpoint import Checkpoint
from ticnn.types.errors import Conflict, InvalidInput, NotFound, Outage, StorageError
from ticnn.types.keys import CollectionInfo
from ticnn.types.names import DEFAULT_NAME, checked_name, no_such_collection


class Home:
    def __init__(self, default: Store) -> None:
        self.default = default
        self.keys = KeyTable(default.database)
        self._database = default.database

    def named(self) -> dict[str, float]:
        """The named collections in order, with when each was made. That tells namesakes apart."""
        with self._database.read() as db:
            return dict(db.execute("SELECT name, created_at FROM collections ORDER BY name"))

    def created_at(self, name: str) -> float:
        with self._database.read() as db:
            row = db.execute("SELECT created_at FROM collections WHERE name = ?", [name]).fetchone()
        if row is None:
            raise no_such_collection(name)
        return float(row[0])

    def require(self, name: str) -> None:
        if name != DEFAULT_NAME:
            self.created_at(name)

    def open(self, name: str) -> Store:
        """The caller closes it."""

        def refuse() -> Checkpoint:
            raise StorageError(
                f"The collection {name!r} is listed in {self.default.place}, but is not there. "
                f"Restore it with `ticnn copy BACKUP PLACE --in {name} --into {name}`, "
                f"or run `ticnn collections remove {name}`."
            )

        self.require(name)
        return Store(self._database.sibling(name), refuse)

    def describe(self, name: str) -> CollectionInfo:
        """One that cannot be read must not hide the others."""
        self.require(name)
        try:
            with closing(self.open(name)) as store:
                return CollectionInfo(name, store.state().images)
        except Outage:
            raise
        except StorageError:
            return CollectionInfo(name, None)

    def faults(self) -> list[str]:
        """Of named collections that cannot be opened, as in a backup that was cut short."""
        lost = [name for name in self.named() if self.describe(name).images is None]
        return [f"The named collection {name!r} is gone or cannot be read." for name in lost]

    def add(self, name: str, first_model: Callable[[], Checkpoint] = load_model) -> None:
        """One that lies in its place already, such as a restored one, is taken as it is."""
        if checked_name(name) in (DEFAULT_NAME, *self.named()):
            raise Conflict(f"There is a collection named {name!r} already. Choose another name.")
        Store(self._database.sibling(name), first_model).close()
        self.register(name)

    def register(self, name: str) -> None:
        with self._database.write() as db:
            query = "INSERT INTO collections VALUES (?, ?) ON CONFLICT DO NOTHING"
            db.execute(query, [name, time.time()])

    def remove(self, name: str) -> None:
        """Its keys go too, so that they never open a later collection of the same name."""
        if name == DEFAULT_NAME:
            raise InvalidInput("The default collection cannot be removed: it lists the others.")
        with self._database.write() as db:
            self.require(name)
            db.execute("DELETE FROM collections WHERE name = ?", [name])
            self.keys.withdraw(name)
            self._database.erase(name)

    def disown(self) -> None:
        """For a default collection that has become a named one, which lists and guards nothing."""
        with self._database.write() as db:
            db.execute("DELETE FROM collections")
            self.keys.clear()

    def back_up(self, directory: Path) -> int:
        """Write every collection, each as it is at one moment, and count their images."""
        with self.default.snapshot():
            names = self.named()
            images = back_up(self.default, directory)
        for name in names:
            with suppress(NotFound), closing(self.open(name)) as store:  # unless just removed
                images += back_up(store, named_directory(directory, name))
        return images


def back_up(store: Store, directory: Path) -> int:
    """Write one collection, and count its images."""
    with store.snapshot():
        images = store.state().images
        store.backup(directory)
    return images
