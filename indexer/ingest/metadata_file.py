"""Applying a metadata CSV. Nothing is embedded."""

import logging
import re

from indexer.execution.threads import chunks
from indexer.ingest.result import JobResult
from indexer.metadata.tables import Row, match_rows
from indexer.metadata.values import as_number, check_metadata, is_ambiguous_number
from indexer.records import Problem
from indexer.store.store import Store
from model.errors import TicnnError

log = logging.getLogger(__name__)

WITH_UNIT = re.compile(r"[$€£¥] ?[\d.,]+|[\d.,]+(\s?[$€£¥%]|\s[^\W\d]{1,3})")


def apply_metadata(store: Store, rows: list[Row], max_bytes: int, result: JobResult) -> None:
    """A row's cells are merged into its image's metadata. An empty cell removes the field."""
    matched, problems = match_rows(rows, store.images.names())
    first: dict[int, Row] = {}
    for image_id, row in matched:
        earlier = first.setdefault(image_id, row)
        if earlier.cells != row.cells:
            reason = f"Line {row.line} contradicts line {earlier.line}, which was used."
            problems.append(Problem(row.name, reason))
    for ids in chunks(first, 1000):
        with store.transaction():
            for image in store.images.many(ids).values():
                row = first[image.id]
                merged = {**image.metadata, **row.cells}
                merged = {key: value for key, value in merged.items() if row.cells.get(key) != ""}
                try:
                    check_metadata(merged, max_bytes)
                except TicnnError as error:
                    problems.append(Problem(row.name, f"Line {row.line}: {error}"))
                    continue
                if merged != image.metadata:
                    store.edits.set_metadata(image.id, merged)
                    result.metadata_updated += 1
    unclear = _unclear_numbers(rows)
    result.unmatched_rows += problems
    result.warnings += unclear
    for problem in problems + unclear:
        log.warning("Metadata for %s: %s", problem.name, problem.reason)


def _unclear_numbers(rows: list[Row]) -> list[Problem]:
    """The first cell of each column that looks like a quantity, yet has no number for a filter."""
    found: dict[str, Problem] = {}
    for row in rows:
        for column, cell in row.cells.items():
            if is_ambiguous_number(cell):
                remedy = f"Write {cell.replace(',', '')} or {cell.replace(',', '.')}."
            elif WITH_UNIT.fullmatch(cell) and as_number(cell) is None:
                remedy = "Leave the unit out to filter on it."
            else:
                continue
            reason = f"Line {row.line}: range filters skip {column} {cell!r}. {remedy}"
            found.setdefault(column, Problem(row.name, reason))
    return list(found.values())
