"""Keeping the items that a table with a key column made up to date, in later jobs.

Only the items follow the table. Images' metadata changes when a job is given the table itself.
"""

import os
from pathlib import Path
from typing import NamedTuple

from indexer.catalogue.columns import read_columns
from indexer.catalogue.items import items_from_rows
from indexer.catalogue.joins import Join
from indexer.store.store import Store
from ticnn.types.errors import InvalidInput
from ticnn.types.job_result import JobResult

_PREFERENCE = "item_tables"  # by each table's real path


class _Table(NamedTuple):
    name: str  # of its file, as it was given
    key_column: str
    replace: bool
    stamp: str | None  # None if its file was gone


def remember(store: Store, path: Path, key_column: str | None, *, replace: bool) -> None:
    """A table takes the place of an earlier one with its file name."""
    with store.transaction():
        earlier = _remembered(store)
        tables = {place: table for place, table in earlier.items() if table.name != path.name}
        if key_column:
            place = os.path.realpath(path)
            tables[place] = _Table(path.name, key_column, replace, _stamp(place))
        if tables != earlier:
            store.preferences.set(_PREFERENCE, tables)


def follow(store: Store, result: JobResult, but: Path | None) -> None:
    """Read each table again if it has changed, or if the job has brought or renamed images."""
    has_new_names = bool(result.added or result.moved)
    for place, table in _remembered(store).items():
        stamp = _stamp(place)
        if stamp is None or (but and but.name == table.name):
            continue
        if has_new_names or stamp != table.stamp:
            join = Join(key_column=table.key_column)
            try:
                rows, _ = read_columns(join.read(Path(place)))
            except InvalidInput as error:
                result.warn(table.name, f"Its items were not brought up to date. {error}")
                continue
            matched, _ = join.match(rows, store.images.names())
            changes = items_from_rows(store, table.name, matched, result, replace=table.replace)
            result.count_items(changes.added, changes.updated, changes.removed)
            with store.transaction():
                now = _remembered(store) | {place: table._replace(stamp=stamp)}
                store.preferences.set(_PREFERENCE, now)


def _remembered(store: Store) -> dict[str, _Table]:
    return {
        place: _Table(*table) for place, table in store.preferences.get(_PREFERENCE, {}).items()
    }


def _stamp(place: str) -> str | None:
    """A link in the table's place counts as gone, since it could lead out of a server's roots."""
    if not os.path.isfile(place) or os.path.realpath(place) != place:
        return None
    status = os.stat(place)
    return f"{status.st_size} {status.st_mtime_ns}"
