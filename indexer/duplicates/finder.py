"""The search for duplicates: it checks what is new, and then forms the groups."""

from __future__ import annotations

import math
import threading
import time
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from indexer.backends.index import Index
from indexer.duplicates.files import File, files_of
from indexer.duplicates.groups.choices import Choices
from indexer.duplicates.groups.division import Grouping
from indexer.duplicates.groups.members import Compare
from indexer.duplicates.ledger import Ledger
from indexer.duplicates.verdicts import Comparison, OutOfTime, Unreadable, Verdict
from indexer.execution.threads import chunks, in_parallel
from indexer.records import Image
from indexer.search.votes.loader import LocalIndexLoader
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.imaging import Decoder
from ticnn.types.duplicates import ANY_SCORE as ANY_SCORE
from ticnn.types.duplicates import DuplicateGroup, DuplicateGroups
from ticnn.types.errors import InvalidInput, Problem
from ticnn.types.progress import Progress, Reporter

if TYPE_CHECKING:  # they load OpenCV
    from indexer.duplicates.candidates import CopySearch
    from indexer.duplicates.judge import Judge

Group = DuplicateGroup[Image]
Duplicates = DuplicateGroups[Image]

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
        originals: Originals,
        reranker: LocalIndexLoader,
    ) -> None:
        self._store = store
        self._index = index
        self._decoder = decoder
        self._originals = originals
        self._local_index = reranker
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
            total=len(groups),
            min_score=min_score,
            complete=not unchecked and not unsettled,
            checked=max(0, total - unchecked - unsettled),
            images=total,
            identical=sum(group.kind == "identical" for group in groups),
            bytes_to_gain=sum(group.bytes_to_gain for group in groups),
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
        local = self._local_index.local_index()
        search = CopySearch(self._store, self._index, local, judge, self._ledger)
        if len(ids) > BATCH:
            self._index.info()  # which loads it; until then every search would be a scan
        left = len(ids)
        sought: dict[str, bool | Problem] = {}
        for batch in chunks(ids.tolist(), BATCH):
            if time.monotonic() >= deadline:
                break
            left -= self._check_batch(search, batch, sought)
            report(Progress("comparing", len(ids) - left, len(ids)))
        return left

    def _check_batch(
        self, search: CopySearch, ids: list[int], sought: dict[str, bool | Problem]
    ) -> int:
        """Returns how many of the images are dealt with.

        Files with the same bytes share one search. `sought` has this run's outcome for each hash:
        whether there were local features, or the original that could not be read.
        """
        images = list(self._store.images.many(ids).values())
        new = {image.sha256: image for image in reversed(images) if image.sha256 not in sought}
        firsts = sorted(new.values(), key=lambda image: image.id)
        nearest = search.nearest(firsts)

        def seek(image: Image) -> None:
            try:
                sought[image.sha256] = search.seek(image, nearest.get(image.id, []))
            except Unreadable as error:
                sought[image.sha256] = error.problem
            except OutOfTime:
                pass

        list(in_parallel(seek, firsts))
        checked = []
        for image in images:
            outcome = sought.get(image.sha256)
            if isinstance(outcome, Problem):
                self._postponed[image.id] = outcome
            elif outcome is not None:
                checked.append((image, outcome))
        if not self._ledger.save(checked):
            self._unsaved.update(image.id for image, _ in checked)
        return len(ids) - sum(image.sha256 not in sought for image in images)

    def _groups(
        self, judge: Judge, choices: Choices, min_score: float, unread: dict[str, Problem]
    ) -> tuple[list[Group], int]:
        """The groups, and how many files there was no time to group."""
        with self._store.snapshot():
            members = self._store.duplicates.possible_members(self._ledger.unsaved_copies())
            members = np.setdiff1d(members, self._store.items.views())  # shoppers' photos
            ids, descriptors = self._index.table.fetch(members)
            images = self._store.images.many(ids)
        by_id = dict(zip(ids.tolist(), descriptors, strict=True))
        late: set[int] = set()
        compare = self._forgiving(judge, unread, late)
        grouping = Grouping(self._ledger, compare, choices, by_id, min_score)
        components: dict[str, list[File]] = defaultdict(list)
        for file in files_of(images.values()):
            components[self._ledger.component(file.image.sha256)].append(file)

        def divide(files: list[File]) -> tuple[list[Group], int]:
            with suppress(OutOfTime):
                return list(grouping.groups(files)), 0
            return [], len(files)

        results = list(in_parallel(divide, [each for each in components.values() if len(each) > 1]))
        unsettled = len(late) + sum(count for _, count in results)
        return [group for groups, _ in results for group in groups], unsettled

    def _forgiving(self, judge: Judge, unread: dict[str, Problem], late: set[int]) -> Compare:
        """Compares two images, and falls back on an outdated comparison if it must.

        It notes the originals that are `unread`, and the images for which it was too `late`.
        """

        def compare(first: Image, second: Image) -> Comparison:
            outdated = self._ledger.get(first.sha256, second.sha256)
            try:
                return judge.compare(first, second)
            except Unreadable as error:
                unread[error.problem.name] = error.problem
                return outdated or Comparison(Verdict.DIFFERENT)  # the safe guess
            except OutOfTime:
                if outdated is None:
                    raise
                late.add(max(first.id, second.id))
                return outdated

        return compare
