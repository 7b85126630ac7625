"""When a job tries again what an earlier one could not do, and when it warns."""

import time
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from indexer.ingest.runners.worker import Outcome
from indexer.records import Ids
from indexer.sources.originals import Originals
from indexer.sources.rereading import SourceLost
from indexer.store.store import Store
from ticnn.types.errors import Problem, SourceError

RETRY_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Failures:
    """What went wrong in one source."""

    tried_at: float
    is_lost: bool  # the whole source was out of reach
    image_ids: list[int]  # the images that failed by themselves
    version: str | None  # of an archive


class Retries:
    """For one stage. A failure is warned of once, and retried in every job where that is cheap.

    In an archive it waits a day, or until the archive has changed. On a server it waits a
    day, or until a job scans that source. `scanned` holds the ids of the sources of this job.
    """

    def __init__(
        self, store: Store, originals: Originals, product: str, scanned: Container[int]
    ) -> None:
        self._store = store
        self._originals = originals
        self._product = product
        self._scanned = scanned
        self._preference = f"images without {product}"
        stored = store.preferences.get(self._preference, [])
        self._earlier = {source_id: Failures(**fields) for source_id, fields in stored}
        self._waiting = {
            source_id: failures
            for source_id, failures in self._earlier.items()
            if source_id is not None and self._must_wait(source_id, failures)
        }

    def select(self, ids: Ids) -> Ids:
        """Those of `ids` that this job tries. It never tries one whose file is known to be gone."""
        ids = np.setdiff1d(ids, self._store.images.missing()) if len(ids) else ids
        by_source = self._originals.by_source(ids) if self._waiting else {}
        for source_id, failures in self._waiting.items():
            waiting = by_source.get(source_id, []) if failures.is_lost else failures.image_ids
            ids = np.setdiff1d(ids, waiting)
        return ids

    def finish(self, failed: Iterable[Outcome]) -> list[Problem]:
        """Remember this job's failures, and return a warning for each that is new."""
        by_source = defaultdict(list)
        for outcome in failed:
            origin = outcome.image.origin
            by_source[origin.source_id if origin else None].append(outcome)
        records = dict(self._waiting)
        problems: list[Problem] = []
        for source_id, outcomes in by_source.items():
            lost = [each for each in outcomes if isinstance(each.error, SourceLost)]
            single = [each for each in outcomes if not isinstance(each.error, SourceLost)]
            ids = [each.image.id for each in single]
            if source_id in self._waiting:
                ids += self._waiting[source_id].image_ids
            records[source_id] = Failures(time.time(), bool(lost), ids, self._version(source_id))
            problems += self._warnings(source_id, lost, single)
        if records != self._earlier:
            pairs = [(source_id, asdict(failures)) for source_id, failures in records.items()]
            self._store.preferences.set(self._preference, pairs)
        return sorted(problems, key=lambda problem: problem.name)

    def _must_wait(self, source_id: int, earlier: Failures) -> bool:
        if time.time() - earlier.tried_at >= RETRY_SECONDS:
            return False
        is_scanned = source_id in self._scanned
        try:
            if is_scanned:
                self._originals.forget_outage(source_id)
            elif not isinstance(self._originals.location(source_id), Path):
                return True
            version = self._originals.version(source_id)
        except (SourceError, OSError):
            return earlier.is_lost
        is_unchanged = version is not None and version == earlier.version
        return is_unchanged and not (earlier.is_lost and is_scanned)

    def _version(self, source_id: int | None) -> str | None:
        try:
            return None if source_id is None else self._originals.version(source_id)
        except (SourceError, OSError):
            return None

    def _warnings(
        self, source_id: int | None, lost: list[Outcome], single: list[Outcome]
    ) -> Iterator[Problem]:
        """A source that is out of reach gets one warning, however many images it holds."""
        earlier = self._earlier.get(source_id)
        known = set(earlier.image_ids if earlier else ())
        for each in single:
            if each.image.id not in known:
                yield Problem(each.image.name, f"It has no {self._product}. {each.error}")
        source = self._store.sources.all().get(source_id or 0)
        if source and lost and not (earlier and earlier.is_lost):
            count = f"{len(lost):,} of its images have no {self._product}."
            yield Problem(source.name, f"{count} {lost[0].error}")
