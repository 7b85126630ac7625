"""The job's stage that gives local features to every image that lacks them."""

import logging
import time
from collections import defaultdict
from collections.abc import Container, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from indexer.execution.threads import chunks
from indexer.ingest.extraction import Extraction, Extractor
from indexer.ingest.feature_retries import Retries, SourceAttempt
from indexer.records import Ids, Image
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.imaging import Decoder
from ticnn.types.errors import Problem
from ticnn.types.limits import Limits
from ticnn.types.progress import Progress, Reporter

log = logging.getLogger(__name__)

STAGE = "local features"
COMMIT_IMAGES = 1024
COMMIT_SECONDS = 0.5
FEW_IMAGES = 1000  # up to this many are done sooner than a cluster's actors start


def add_missing_features(
    store: Store,
    decoder: Decoder,
    originals: Originals,
    limits: Limits,
    report: Reporter,
    *,
    ray: str | None = None,
    scanned: Container[int] = (),
) -> list[Problem]:
    """Make and commit the features, and return warnings for the images that newly failed.

    `ray` is the address of a cluster to do the work. `scanned` holds the ids of the sources that
    the job has just listed, which are therefore worth trying whatever went wrong there before.
    """
    stage = _Stage(store, originals, Extractor(decoder, limits), report, scanned)
    problems = stage.run(ray)
    for problem in problems:
        log.warning("%s: %s", problem.name, problem.reason)
    return problems


class _Stage:
    def __init__(
        self,
        store: Store,
        originals: Originals,
        extractor: Extractor,
        report: Reporter,
        scanned: Container[int],
    ) -> None:
        self._store = store
        self._originals = originals
        self._extractor = extractor
        self._report = report
        self._retries = Retries(store, originals, scanned)
        self._done = 0
        self._total = 0

    def run(self, ray: str | None) -> list[Problem]:
        missing = self._store.keypoints.missing()
        attempts = self._retries.start(missing)
        due = _joined(attempt.due for attempt in attempts)
        if not len(due):
            return self._retries.finish(missing)
        self._total = len(due)
        self._advance(0)
        groups = _identical_groups(self._store, due)
        copies = _copies(groups, missing, due)
        first = np.setdiff1d(due, copies)
        if ray is not None:
            self._extract_on_cluster(ray, attempts, first)
            first = self._still_missing(first)  # what a worker could not read is tried here
        self._extract_here(first)
        self._share(groups)
        copies = self._still_missing(copies)  # the original that they waited for has failed
        if len(copies):
            self._extract_here(copies)
            self._share(groups)
        return self._retries.finish(self._store.keypoints.missing())

    def _extract_here(self, ids: Ids) -> None:
        with closing(self._originals.each(ids)) as originals:
            self._save(self._extractor.extract(originals))

    def _extract_on_cluster(self, address: str, attempts: list[SourceAttempt], ids: Ids) -> None:
        """Uploads stay here, as actors cannot read the store. So do files that failed before."""
        by_source = {
            attempt.source_id: np.setdiff1d(np.intersect1d(attempt.due, ids), attempt.failed_before)
            for attempt in attempts
            if attempt.source_id is not None and attempt.is_reachable
        }
        if sum(map(len, by_source.values())) > FEW_IMAGES:
            from indexer.ingest.ray.features import extract_on_cluster

            self._save(
                extract_on_cluster(address, self._originals, by_source, self._extractor.limits)
            )

    def _save(self, extractions: Generator[Extraction, None, None]) -> None:
        batch: list[Extraction] = []
        committed = time.monotonic()
        with closing(extractions):
            for extraction in extractions:
                batch.append(extraction)
                if len(batch) >= COMMIT_IMAGES or time.monotonic() - committed > COMMIT_SECONDS:
                    self._commit(batch)
                    batch = []
                    committed = time.monotonic()
        self._commit(batch)

    def _commit(self, batch: list[Extraction]) -> None:
        rows = []
        for extraction in batch:
            features = extraction.features
            if features is None:
                features = self._from_thumbnail(extraction.image)
            if features is None:
                self._retries.note(extraction)
            else:
                rows.append((extraction.image, features))
        self._store.keypoints.add(rows)
        if batch:
            self._advance(len(batch))

    def _from_thumbnail(self, image: Image) -> bytes | None:
        """For an image that had features in format 1, whose owner may have put the file away."""
        if self._store.images.blob("local_features", image.id) is None:
            return None
        from model.features.stored import stored_features  # loads OpenCV

        thumbnail = self._store.images.blob("thumbnails", image.id)
        return stored_features(self._extractor.decoder, thumbnail) if thumbnail else None

    def _share(self, groups: list[list[int]]) -> None:
        """In each group of identical images, give one's features to those that have none."""
        if not groups:
            return
        for pairs in chunks(_donors(groups, self._store.keypoints.missing()), COMMIT_IMAGES):
            with self._store.snapshot():
                images = self._store.images.many({image_id for pair in pairs for image_id in pair})
                features = self._store.keypoints.fetch({donor for donor, _ in pairs})
            rows = [
                (replace(images[copy], sha256=images[donor].sha256), features[donor])
                for donor, copy in pairs
                if donor in features and copy in images
            ]
            self._store.keypoints.add(rows)  # passes over a copy that lacks its donor's hash
            self._advance(len(rows))

    def _still_missing(self, ids: Ids) -> Ids:
        return np.intersect1d(ids, self._store.keypoints.missing()) if len(ids) else ids

    def _advance(self, images: int) -> None:
        self._done = min(self._done + images, self._total)
        self._report(Progress(STAGE, self._done, self._total))


def _joined(parts: Iterable[Ids]) -> Ids:
    return np.sort(np.concatenate([np.empty(0, np.int64), *parts]))


def _identical_groups(store: Store, due: Ids) -> list[list[int]]:
    """The groups of images with the same bytes that hold one of `due`."""
    groups: dict[int, list[int]] = defaultdict(list)
    for first, other in store.images.identical_pairs():
        groups[first].append(other)
    whole = [[first, *sorted(others)] for first, others in groups.items()]
    wanted = _among(whole, due)
    return [group for group in whole if not wanted.isdisjoint(group)]


def _among(groups: list[list[int]], ids: Ids) -> set[int]:
    """The members of `groups` that are in `ids`."""
    members = np.array([image_id for group in groups for image_id in group], np.int64)
    return set(np.intersect1d(members, ids).tolist())


def _copies(groups: list[list[int]], missing: Ids, due: Ids) -> Ids:
    """The images that can wait for the features of an identical one."""
    without_features = _among(groups, missing)
    to_try = _among(groups, due)
    copies: list[int] = []
    for group in groups:
        candidates = [image_id for image_id in group if image_id in to_try]
        copies += candidates[1:] if without_features.issuperset(group) else candidates
    return np.array(copies, np.int64)


def _donors(groups: list[list[int]], missing: Ids) -> Iterator[tuple[int, int]]:
    """Pairs of an image that has features and an identical one that has none."""
    without_features = _among(groups, missing)
    for group in groups:
        donor = next((image_id for image_id in group if image_id not in without_features), None)
        if donor is not None:
            yield from ((donor, image_id) for image_id in group if image_id in without_features)
