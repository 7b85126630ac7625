"""When to try again for local features that an earlier job could not make, and when to warn."""

import time
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

import numpy as np

from indexer.ingest.extraction import Extraction
from indexer.records import Ids
from indexer.sources.locations import Url
from indexer.sources.originals import Originals
from indexer.store.keypoint_failures import KeypointFailures, SourceFailures
from indexer.store.store import Store
from ticnn.types.errors import Problem, SourceError

RETRY_SECONDS = 24 * 3600


@dataclass
class SourceAttempt:
    """One source's images without features, and how this job fares with them."""

    source_id: int | None  # None for uploads
    due: Ids  # those that this job tries
    earlier: SourceFailures | None
    is_reachable: bool = True
    version: str | None = None  # of an archive
    reasons: dict[int, str] = field(default_factory=dict)  # by image
    lost_reason: str | None = None  # set if the whole source turns out to be out of reach

    @property
    def failed_before(self) -> Ids:
        return np.array(self.earlier.image_ids if self.earlier else [], np.int64)

    @property
    def was_lost(self) -> bool:
        return self.earlier is not None and self.earlier.is_lost


class Retries:
    """A failure is warned of once, and retried in every job where that is cheap, as in a folder.

    In an archive it waits a day, or until the archive has changed. In object storage it waits a
    day, or until a job scans that source.
    """

    def __init__(self, store: Store, originals: Originals, scanned: Container[int]) -> None:
        self._store = store
        self._originals = originals
        self._scanned = scanned
        self._table = KeypointFailures(store.database)
        self._earlier = self._table.load()
        self._attempts: dict[int | None, SourceAttempt] = {}
        self._waiting: set[int | None] = set()  # sources whose earlier failures are not retried

    def start(self, missing: Ids) -> list[SourceAttempt]:
        for source_id, ids in self._originals.by_source(missing).items():
            attempt = SourceAttempt(source_id, ids, self._earlier.get(source_id))
            self._attempts[source_id] = attempt
            if source_id is not None:
                self._leave_out_what_must_wait(source_id, attempt)
        return list(self._attempts.values())

    def note(self, failure: Extraction) -> None:
        origin = failure.image.origin
        attempt = self._attempts.get(origin.source_id if origin else None)
        if attempt is None:  # the image has moved to another source meanwhile
            return
        if failure.source_is_lost:
            attempt.lost_reason = attempt.lost_reason or failure.reason
        else:
            attempt.reasons[failure.image.id] = failure.reason

    def finish(self, missing: Ids) -> list[Problem]:
        """Remember the failures among the images still `missing`, and return the new ones."""
        records: dict[int | None, SourceFailures] = {}
        problems: list[Problem] = []
        for source_id, ids in self._originals.by_source(missing).items():
            attempt = self._attempts.get(source_id)
            record = attempt and self._record(attempt, ids)
            if attempt and record:
                records[source_id] = record
                problems += self._new_problems(attempt, ids)
        if records != self._earlier:
            self._table.save(records)
        return sorted(problems, key=lambda problem: problem.name)

    def _leave_out_what_must_wait(self, source_id: int, attempt: SourceAttempt) -> None:
        earlier = attempt.earlier
        is_recent = earlier is not None and time.time() - earlier.tried_at < RETRY_SECONDS
        is_scanned = source_id in self._scanned
        try:
            if is_scanned:
                self._originals.forget_outage(source_id)
            is_distant = isinstance(self._originals.location(source_id), Url)
            if is_recent and is_distant and not is_scanned:
                self._wait(attempt, attempt.due)
                return
            attempt.version = self._originals.version(source_id)
        except (SourceError, OSError):
            attempt.is_reachable = False
            if attempt.was_lost and is_recent:
                self._wait(attempt, attempt.due)
            return
        if earlier and is_recent and attempt.version and attempt.version == earlier.version:
            if not earlier.is_lost:
                self._wait(attempt, attempt.failed_before)
            elif not is_scanned:
                self._wait(attempt, attempt.due)

    def _wait(self, attempt: SourceAttempt, ids: Ids) -> None:
        attempt.due = np.setdiff1d(attempt.due, ids)
        self._waiting.add(attempt.source_id)

    def _record(self, attempt: SourceAttempt, missing: Ids) -> SourceFailures | None:
        if attempt.source_id in self._waiting and not len(attempt.due):
            return attempt.earlier
        failed = np.union1d(attempt.failed_before, np.fromiter(attempt.reasons, np.int64))
        image_ids = np.intersect1d(failed, missing).tolist()
        is_lost = attempt.lost_reason is not None
        if not image_ids and not is_lost:
            return None
        return SourceFailures(time.time(), is_lost, image_ids, attempt.version)

    def _new_problems(self, attempt: SourceAttempt, missing: Ids) -> Iterator[Problem]:
        """A source that is out of reach gets one warning, however many images it holds."""
        failed = np.intersect1d(np.fromiter(attempt.reasons, np.int64), missing)
        new = np.setdiff1d(failed, attempt.failed_before)
        for image in self._originals.images(attempt.source_id, new):
            yield Problem(image.name, f"It has no local features. {attempt.reasons[image.id]}")
        if attempt.lost_reason and not attempt.was_lost:
            source = self._store.sources.all().get(attempt.source_id or 0)
            count = f"No local features were made for {len(missing):,} of its images."
            if source:
                yield Problem(source.name, f"{count} {attempt.lost_reason}")
