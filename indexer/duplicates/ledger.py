"""The comparisons that have been made, in memory, and the copies that they connect."""

import json
import logging
import threading
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict

from indexer.duplicates.verdicts import Comparison, Leads, Verdict
from indexer.records import Image
from indexer.store.duplicates import Compared, DuplicateTables
from ticnn.types.errors import Busy, StorageError

log = logging.getLogger(__name__)

METHOD = 2  # raise it when stored leads are no longer right, so that copies are judged again


class Ledger:
    """Files are known by their hashes. Safe to use from several threads."""

    def __init__(self, tables: DuplicateTables) -> None:
        self._tables = tables
        self._lock = threading.Lock()
        self._comparisons: dict[tuple[str, str], Comparison] = {}
        self._copies: dict[str, list[str]] = defaultdict(list)
        self._parents: dict[str, str] = {}
        self._unsaved: list[Compared] = []
        self._stored = 0
        self._has_warned = False

    def load(self) -> None:
        """Take in what earlier runs and other processes have stored."""
        if self._tables.comparison_count() == self._stored:
            return
        rows = self._tables.comparisons()
        with self._lock:
            self._stored = len(rows)
            for first, second, verdict, leads in rows:
                self._note(first, second, _decoded(verdict, leads))

    def get(self, first: str, second: str) -> Comparison | None:
        if first == second:
            return Comparison(Verdict.COPY)
        found = self._comparisons.get((min(first, second), max(first, second)))
        return found.reversed() if found and first > second else found

    def add(self, first: str, second: str, comparison: Comparison) -> None:
        if first > second:
            first, second, comparison = second, first, comparison.reversed()
        row = Compared(first, second, comparison.verdict.value, _encoded(comparison))
        with self._lock:
            if self._note(first, second, _decoded(row.verdict, row.leads)):
                self._unsaved.append(row)

    def is_settled(self, first: str, second: str) -> bool:
        found = self.get(first, second)
        return found is not None and not found.is_outdated

    def save(self, checked: Sequence[tuple[Image, bool]] = ()) -> bool:
        """Store the new comparisons, with the images that are now checked. False if it cannot."""
        with self._lock:
            rows = self._unsaved
            self._unsaved = []
        try:
            if rows or checked:
                self._tables.record(checked, rows)
        except (StorageError, Busy) as error:
            with self._lock:
                self._unsaved += rows
            if not self._has_warned:
                log.warning("The comparisons could not be saved, and will be redone: %s", error)
            self._has_warned = True
            return False
        with self._lock:
            self._stored += len(rows)
        return True

    def copies_of(self, sha256: str) -> list[str]:
        """Its direct copies: those that a comparison with this very file has shown."""
        with self._lock:
            return sorted(self._copies.get(sha256, ()))

    def unsaved_copies(self) -> set[str]:
        """The files whose copies the store does not know of."""
        with self._lock:
            rows = [row for row in self._unsaved if row.verdict == Verdict.COPY]
        return {sha256 for row in rows for sha256 in (row.first_sha256, row.second_sha256)}

    def component(self, sha256: str) -> str:
        """The same for all files that a chain of copies connects."""
        with self._lock:
            return self._root(sha256)

    def _note(self, first: str, second: str, comparison: Comparison) -> bool:
        """False if the pair is known already."""
        known = self._comparisons.get((first, second))
        if known and (comparison.is_outdated or not known.is_outdated):
            return False
        self._comparisons[first, second] = comparison
        if comparison.is_copy and not known:
            self._copies[first].append(second)
            self._copies[second].append(first)
            self._parents[self._root(second)] = self._root(first)
        return True

    def _root(self, sha256: str) -> str:
        """Union-find, with path halving."""
        parents = self._parents
        while parents.get(sha256, sha256) != sha256:
            parent = parents[sha256]
            parents[sha256] = parents.get(parent, parent)
            sha256 = parents[sha256]
        return sha256


def _encoded(comparison: Comparison) -> str:
    leads = {name: round(lead, 4) for name, lead in asdict(comparison.leads).items() if lead}
    extras = [comparison.only_first, comparison.only_second]
    return json.dumps({"method": METHOD, "extras": extras, **leads} if comparison.is_copy else {})


def _decoded(verdict: str, text: str) -> Comparison:
    leads = json.loads(text)
    is_outdated = verdict == Verdict.COPY and leads.pop("method", 1) != METHOD
    only_first, only_second = map(tuple, leads.pop("extras", [[], []]))
    return Comparison(Verdict(verdict), Leads(**leads), only_first, only_second, is_outdated)
