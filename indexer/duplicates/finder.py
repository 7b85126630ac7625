"""The search for duplicates: it checks what is new, and then forms the groups."""

from __future__ import annotations

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from indexer.backends.index import Index
from indexer.duplicates.files import File, files_of
from indexer.duplicates.groups.choices import Choices
from indexer.duplicates.groups.division import ANY_SCORE as ANY_SCORE
from indexer.duplicates.groups.division import Grouping
from indexer.duplicates.groups.group import Duplicates as Duplicates
from indexer.duplicates.groups.group import Group
from indexer.duplicates.ledger import Ledger
from indexer.duplicates.verdicts import Comparison, OutOfTime, Unreadable, Verdict
from indexer.execution.threads import chunks, in_parallel
from indexer.records import Image
from indexer.search.votes.loader import LocalIndexLoader
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.imaging import Decoder
from ticnn.types.errors import InvalidInput, Problem
from ticnn.types.progress import Progress, Reporter

if TYPE_CHECKING:  # they load OpenCV
    from indexer.duplicates.candidates import CopySearch
    from indexer.duplicates.judge import Judge

BATCH = 64
RETRY_SECONDS = 60  # after which an original that could not be read is tried again


class DuplicateFinder:
    """What it finds is stored, so a later run only looks at the images that are new."""

    def __init__(
        self,
        store: Store,
        index: Index,
        decoder: Decoder,
        *,
        originals: Originals | None = None,
        reranker: LocalIndexLoader | None = None,
    ) -> None:
        self._store = store
        self._index = index
        self._decoder = decoder
        self._originals = originals or Originals(store)
        self._reranker = reranker or LocalIndexLoader(store)
        self._ledger = Ledger(store.duplicates)
        self._lock = threading.Lock()
        self._unsaved: set[int] = set()  # checked, while the store could not be written
        self._postponed: dict[int, Problem] = {}  # not checked, for want of an original
        self._retry_at = 0.0

    def find(self, min_score: float, report: Reporter, seconds: float = math.inf) -> Duplicates:
        """Work for about `seconds` at most, and give the groups found so far."""
        if not ANY_SCORE <= min_score <= 1:
            raise InvalidInput(f"min_score must be from 0.5 to 1 for duplicates, not {min_score}.")
        from model.runtime.blas import single_threaded

        deadline = time.monotonic() + seconds
        with self._lock, single_threaded():
            self._ledger.load()
            judge = self._judge(deadline)
            total = self._store.state().images
            try:
                unchecked = self._check_new(judge, deadline, report)
                choices = Choices(self._store.duplicates.decisions())
                unread = {problem.name: problem for problem in self._postponed.values()}
                groups, unsettled = self._groups(judge, choices, min_score, unread)
            finally:
                self._ledger.save()
            if not unchecked and not unsettled:
                self._retry_at = min(self._retry_at, time.monotonic() + RETRY_SECONDS)
        return Duplicates(
            sorted(groups, key=lambda group: min(image.id for image in group.images)),
            min_score,
            max(0, total - unchecked - unsettled),
            total,
            unread=list(unread.values()),
            dismissed=choices.dismissed,
        )

    def compare(self, first: Image, second: Image) -> Comparison:
        """One pair, now. Raises `Unreadable`."""
        self._ledger.load()
        comparison = self._judge(math.inf).compare(first, second)
        self._ledger.save()
        return comparison

    def _judge(self, deadline: float) -> Judge:
        from indexer.duplicates.judge import Judge

        return Judge(self._store, self._originals, self._decoder, self._ledger, deadline)

    def _check_new(self, judge: Judge, deadline: float, report: Reporter) -> int:
        """Returns how many images are left."""
        from indexer.duplicates.candidates import CopySearch

        if time.monotonic() >= self._retry_at:
            self._postponed.clear()
            self._retry_at = math.inf  # until this round is complete
        done = np.fromiter([*self._unsaved, *self._postponed], np.int64)
        ids = np.setdiff1d(self._store.duplicates.unchecked(), done)
        local = self._reranker.local_index()
        search = CopySearch(self._store, self._index, local, judge, self._ledger)
        if len(ids) > BATCH:
            self._index.info()  # which loads it; until then every search would be a scan
        left = len(ids)
        for batch in chunks(ids.tolist(), BATCH):
            if time.monotonic() >= deadline:
                break
            left -= self._check_batch(search, batch)
            report(Progress("comparing", len(ids) - left, len(ids)))
        return left

    def _check_batch(self, search: CopySearch, ids: list[int]) -> int:
        """Returns how many are dealt with."""
        images = list(self._store.images.many(ids).values())
        nearest = search.nearest(images)

        def check(image: Image) -> tuple[Image, bool] | None:
            try:
                return image, search.seek(image, nearest.get(image.id, []))
            except Unreadable as error:
                self._postponed[image.id] = error.problem
            except OutOfTime:
                pass
            return None

        checked = list(filter(None, in_parallel(check, images)))
        if not self._ledger.save(checked):
            self._unsaved.update(image.id for image, _ in checked)
        deleted = len(ids) - len(images)
        return len(checked) + deleted + sum(image.id in self._postponed for image in images)

    def _groups(
        self, judge: Judge, choices: Choices, min_score: float, unread: dict[str, Problem]
    ) -> tuple[list[Group], int]:
        """The groups, and how many files there was no time to group."""
        with self._store.snapshot():
            members = self._store.duplicates.possible_members(self._ledger.unsaved_copies())
            ids, descriptors = self._index.table.fetch(members)
            images = self._store.images.many(ids)
        by_id = dict(zip(ids.tolist(), descriptors, strict=True))
        grouping = Grouping(self._ledger, _noting_unread(judge, unread), choices, by_id, min_score)
        components: dict[str, list[File]] = defaultdict(list)
        for file in files_of(images.values()):
            components[self._ledger.component(file.image.sha256)].append(file)

        def divide(files: list[File]) -> tuple[list[Group], int]:
            with suppress(OutOfTime):
                return list(grouping.groups(files)), 0
            return [], len(files)

        results = list(in_parallel(divide, [each for each in components.values() if len(each) > 1]))
        return [group for groups, _ in results for group in groups], sum(n for _, n in results)


def _noting_unread(
    judge: Judge, unread: dict[str, Problem]
) -> Callable[[Image, Image], Comparison]:
    def compare(first: Image, second: Image) -> Comparison:
        try:
            return judge.compare(first, second)
        except Unreadable as error:
            unread[error.problem.name] = error.problem
            return Comparison(Verdict.DIFFERENT)  # the safe guess

    return compare
