"""Applying a metadata CSV. Nothing is embedded."""

import logging
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from indexer.catalogue.joins import Join, suggestion
from indexer.catalogue.tables import NoHeader, Row, match_rows
from indexer.execution.threads import chunks
from indexer.store.store import Store
from ticnn.types.errors import InvalidInput, Problem, TicnnError
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import as_number, check_metadata, is_ambiguous_number

log = logging.getLogger(__name__)

WITH_UNIT = re.compile(r"[$€£¥] ?[\d.,]+|[\d.,]+(\s?[$€£¥%]|\s[^\W\d]{1,3})")


class MetadataFile:
    """It is read when it is made, so that a bad one stops a job before the job starts."""

    def __init__(self, store: Store, path: Path, join: Join) -> None:
        self._store = store
        self._path = path
        self._join = join
        try:
            self._rows = join.read(path)
        except NoHeader as error:
            raise InvalidInput(f"{error} {self._suggestion()}".strip()) from None

    def apply(self, max_bytes: int, result: JobResult, *, replace: bool) -> None:
        """With `replace`, only its rows hold the fields that a file of this name has ever set."""
        store = self._store
        matched, problems = self._join.match(self._rows, store.images.names())
        result.matched_rows = len({row.line for _, row in matched})
        columns = set(self._rows[0].cells) if matched else set()
        preference = f"fields of {self._path.name!a}"
        ever_set = columns | set(store.preferences.get(preference, []))
        cleared = ever_set if replace and matched else set()
        # Noted first, so that a run which is cut short leaves no field without its owner.
        store.preferences.set(preference, sorted(ever_set))
        problems += _merge(store, matched, cleared, max_bytes, result)
        if cleared:
            store.preferences.set(preference, sorted(columns))
        _report(self._rows, problems, result)
        if not matched and (self._rows or replace):
            reason = f"No row matches an image, so no metadata was changed. {self._suggestion()}"
            result.warn(self._path.name, reason.strip())

    def _suggestion(self) -> str:
        with suppress(InvalidInput):  # no line serves as a header
            return suggestion(self._path, self._store.images.names())
        return ""


def apply_metadata(store: Store, rows: list[Row], max_bytes: int, result: JobResult) -> None:
    """Merge rows that name their images into those images' metadata."""
    matched, problems = match_rows(rows, store.images.names())
    _report(rows, problems + _merge(store, matched, (), max_bytes, result), result)


def _merge(
    store: Store,
    matched: list[tuple[int, Row]],
    cleared: Collection[str],
    max_bytes: int,
    result: JobResult,
) -> list[Problem]:
    """An empty cell removes its field. The `cleared` fields go wherever no row sets them."""
    by_image, problems = _row_of_each_image(store, matched)
    for ids in chunks(sorted({*by_image, *store.images.having(cleared)}), 1000):
        with store.transaction():
            for image in store.images.many(ids).values():
                row = by_image.get(image.id, Row(0, image.name, {}))
                cells = dict.fromkeys(cleared, "") | row.cells
                merged = {**image.metadata, **cells}
                merged = {key: value for key, value in merged.items() if cells.get(key) != ""}
                try:
                    check_metadata(merged, max_bytes)
                except TicnnError as error:
                    problems.append(Problem(row.name, f"Line {row.line}: {error}"))
                    continue
                if merged != image.metadata:
                    store.edits.set_metadata(image.id, merged)
                    result.metadata_updated += 1
    return problems


def _row_of_each_image(
    store: Store, matched: list[tuple[int, Row]]
) -> tuple[dict[int, Row], list[Problem]]:
    """A file's row is also that of its later pages or frames, unless they have their own."""
    first: dict[int, Row] = {}
    contradictions = []
    for image_id, row in matched:
        earlier = first.setdefault(image_id, row)
        if earlier.cells != row.cells:
            reason = f"Line {row.line} contradicts line {earlier.line}, which was used."
            contradictions.append(Problem(row.name, reason))
    parents = store.parts.parents()
    inherited = {part: first[parent] for part, parent in parents.items() if parent in first}
    return inherited | first, list(dict.fromkeys(contradictions))


def _report(rows: list[Row], problems: list[Problem], result: JobResult) -> None:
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
