"""Applying a metadata CSV. Nothing is embedded."""

import logging
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from indexer.catalogue.columns import read_columns
from indexer.catalogue.items import items_from_rows
from indexer.catalogue.joins import Join, suggestion
from indexer.catalogue.tables import NoHeader, Row
from indexer.execution.threads import chunks
from indexer.ingest import item_tables
from indexer.ingest.scan.forecast import Forecast
from indexer.sources import printable
from indexer.store.store import Store
from indexer.store.table_fields import Cells
from ticnn.types.errors import InvalidInput, Problem, TicnnError
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import Metadata, check_metadata

log = logging.getLogger(__name__)

COMMIT_IMAGES = 1000
LOGGED_ROWS = 10


class MetadataTable:
    """It is read when it is made, so that a bad one stops a job before the job starts."""

    def __init__(self, store: Store, path: Path, join: Join) -> None:
        self._store = store
        self._path = path
        self._name = printable(os.fsencode(os.path.abspath(path)))
        self._join = join
        try:
            self._rows, self._unclear = read_columns(join.read(path))
        except NoHeader as error:
            raise InvalidInput(f"{error} {self._suggestion()}".strip()) from None

    def apply(self, max_bytes: int, result: JobResult, images: Forecast, *, replace: bool) -> None:
        """With `replace`, what this table set earlier and sets no longer is removed."""
        matched, problems = self._join.match(self._rows, images.names())
        result.matched_rows = len({row.line for _, row in matched})
        rows, contradictions = _row_of_each_image(matched, images.parents())
        if not self._join.key_column:  # rows that share a key are an item's variants
            problems += contradictions
        earlier = self._store.table_fields.images_by_table(self._path.name)
        editions = {name for name in earlier if self._is_edition(name, earlier[name], rows)}
        dropped = [earlier[name] for name in editions] if replace and rows else []
        for ids in chunks(sorted(set(rows).union(*dropped)), COMMIT_IMAGES):
            with self._store.snapshot() if result.dry_run else self._store.transaction():
                owners = self._store.table_fields.fetch(ids)
                for image_id, metadata in images.metadata(ids).items():
                    row = rows.get(image_id, Row(0, str(image_id), {}))
                    merged, own = _merged(metadata, row, owners[image_id], editions, replace)
                    try:
                        check_metadata(merged, max_bytes)
                    except TicnnError as error:
                        problems.append(Problem(row.name, f"Line {row.line}: {error}"))
                        continue
                    result.metadata_updated += merged != metadata
                    if not result.dry_run:
                        self._save(image_id, metadata, merged, owners[image_id], editions, own)
        if not result.dry_run:
            self._make_items(matched, result, replace)
        self._report(problems, result)
        if not matched and (self._rows or replace):
            reason = f"No row matches an image, so no metadata was changed. {self._suggestion()}"
            result.warn(self._path.name, reason.strip())

    def _make_items(self, matched: list[tuple[int, Row]], result: JobResult, replace: bool) -> None:
        key_column = self._join.key_column
        if key_column:
            changes = items_from_rows(
                self._store, self._path.name, matched, result, replace=replace
            )
            result.count_items(changes.added, changes.updated, changes.removed)
        if matched:
            item_tables.remember(self._store, self._path, key_column, replace=replace)

    def _is_edition(self, name: str, images: set[int], rows: Mapping[int, Row]) -> bool:
        """Whether a table of the same file name is an earlier edition of this one.

        In another folder it is only if they share an image: every shoot may have a metadata.csv.
        """
        return name == self._name or not images.isdisjoint(rows)

    def _save(
        self,
        image_id: int,
        metadata: Metadata,
        merged: Metadata,
        owners: Mapping[str, Cells],
        editions: set[str],
        own: Cells,
    ) -> None:
        if merged != metadata:
            self._store.edits.set_metadata(image_id, merged)
        now = {name: cells for name, cells in owners.items() if name not in editions}
        now |= {self._name: own} if own else {}
        if now != owners:
            self._store.table_fields.put(image_id, now)

    def _report(self, problems: list[Problem], result: JobResult) -> None:
        result.unmatched_rows += problems
        for problem in problems[:LOGGED_ROWS]:
            log.warning("Metadata for %s: %s", problem.name, problem.reason)
        if len(problems) > LOGGED_ROWS:
            more = f"{len(problems) - LOGGED_ROWS:,}"
            log.warning("%s more rows of %s were not used.", more, self._path.name)
        for reason in self._unclear:
            result.warn(self._path.name, reason)

    def _suggestion(self) -> str:
        with suppress(InvalidInput):  # no line serves as a header
            return suggestion(self._path, self._store.images.names())
        return ""


def _merged(
    metadata: Metadata, row: Row, owners: Mapping[str, Cells], editions: set[str], replace: bool
) -> tuple[Metadata, Cells]:
    """An image's new metadata, and the part of it that is this table's.

    An empty cell removes its field. Replacing spares a value that has been changed since this
    table set it, and one that another table has set too.
    """
    earlier = [item for name in editions & owners.keys() for item in owners[name].items()]
    others = [item for name in owners.keys() - editions for item in owners[name].items()]
    own = {field: value for field, value in earlier if metadata.get(field) == value}
    merged = dict(metadata)
    if replace:
        for field, value in own.items():
            if (field, value) not in others and field not in row.cells:
                del merged[field]
        own = {}
    merged |= row.cells
    emptied = {field for field, cell in row.cells.items() if not cell}
    return (
        {field: value for field, value in merged.items() if field not in emptied},
        {field: cell for field, cell in (own | row.cells).items() if cell},
    )


def _row_of_each_image(
    matched: list[tuple[int, Row]], parents: Mapping[int, int]
) -> tuple[dict[int, Row], list[Problem]]:
    """A file's row is also that of its later pages or frames, unless they have their own."""
    first: dict[int, Row] = {}
    contradictions = []
    for image_id, row in matched:
        earlier = first.setdefault(image_id, row)
        if earlier.cells != row.cells:
            reason = f"Line {row.line} contradicts line {earlier.line}, which was used."
            contradictions.append(Problem(row.name, reason))
    of_parts = {part: first[parent] for part, parent in parents.items() if parent in first}
    return of_parts | first, list(dict.fromkeys(contradictions))
