"""The driver's part: it scans and commits, and the cluster's actors read in between."""

import hashlib
import logging
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial

import numpy as np
from numpy.typing import NDArray

from indexer.errors import SourceError
from indexer.execution.progress import Progress, Reporter
from indexer.ingest.job import Job, JobOptions, Work
from indexer.ingest.ray.address import out_of_sight
from indexer.ingest.ray.backlog import Backlog
from indexer.ingest.ray.units import Delivery, File, Kit, Outcome, digest
from indexer.ingest.reading import CHUNK_FILES, Reader, Reading
from indexer.records import ModelInfo
from indexer.sources import Entry, Source, Tar, Unreachable, printable
from indexer.store.store import Store
from model.errors import BadImage, TooLarge
from model.runtime import Compute

log = logging.getLogger(__name__)

FILES_FOR_A_CPU = 128  # in one unit: enough that an actor's threads seldom wait for the last chunk
UNITS_FOR_AN_ACTOR = 4  # at least, so that the actors of a small job end together
FEW_FILES = 1000


class ClusterJob(Job):
    def __init__(
        self,
        store: Store,
        model: ModelInfo,
        reader: Reader,
        options: JobOptions,
        report: Reporter,
        compute: Compute,
    ) -> None:
        super().__init__(store, model, reader, options, report)
        self._compute = compute
        self._unscanned: set[Work] = set()

    def _index(self, works: list[Work]) -> None:
        held = self._store.sources.sizes()
        with closing(Backlog([work.source for work in works])) as backlog:
            for number, work in enumerate(works):
                # Listing a tar is reading it. All of a new one is to do, so its actor lists it.
                if isinstance(work.source, Tar) and not held.get(work.record.id):
                    backlog.add_whole_tar(number)
                    self._unscanned.add(work)
                else:
                    self._scan(work, partial(backlog.add, number))
            if self._needs_cluster(works, backlog):
                self._save(self._from_cluster(works, backlog))
                for work in works:
                    self._fail_untaken(work)
            else:
                for work in works:
                    self._ingest(work)
        for work in self._unscanned:
            self._warn_if_empty(work)

    def _needs_cluster(self, works: list[Work], backlog: Backlog) -> bool:
        """A bad file is to do at every rescan, and that alone should start no cluster."""
        if self._unscanned or self._total > FEW_FILES:
            return True
        return any(self._is_new(works[number].source, file) for number, _, file in backlog.files())

    def _is_new(self, source: Source, file: File) -> bool:
        try:
            data = _entry(source, file).load(self._reader.limits)
            if self._known(hashlib.sha256(data).hexdigest()):
                return False
            self._reader.decoder.decode(data, self._reader.side)
        except Unreachable:
            raise
        except (BadImage, TooLarge, SourceError):
            return False
        return True

    def _from_cluster(
        self, works: list[Work], backlog: Backlog
    ) -> Generator[tuple[Work, list[Reading]], None, None]:
        from indexer.ingest.ray import pipeline, session

        self._report(Progress("starting the workers", 0))
        checkpoint = self._store.models.checkpoint(self._model.generation).to_bytes()
        known = self._digests(works)
        with session.connected(str(self._options.ray)):
            shape = pipeline.cluster_shape(self._compute)
            log.info(
                "Ray actors: %d. CPUs for each: %d. GPUs for each: %d.",
                *(shape.actors, shape.cpus, shape.gpus),
            )
            kit = Kit(checkpoint, shape.compute, self._reader.limits, shape.cpus, known)
            share = self._total // (UNITS_FOR_AN_ACTOR * shape.actors)
            size = min(max(share, CHUNK_FILES * shape.cpus), FILES_FOR_A_CPU * shape.cpus)
            with closing(pipeline.deliveries(backlog.units(size), kit, shape)) as deliveries:
                for delivery in deliveries:
                    work = works[delivery.work]
                    yield work, self._readings(work.source, self._accepted(work, delivery))

    def _digests(self, works: list[Work]) -> NDArray[np.uint64]:
        """Of the changed sources' images, which spares moved and touched files the model."""
        sources = {work.record.id for work in works if work.survey.todo}
        images = (image for source in sources for image in self._store.images.each(source))
        return np.sort(np.fromiter((digest(image.sha256) for image in images), np.uint64))

    def _accepted(self, work: Work, delivery: Delivery) -> Iterator[Outcome]:
        """The survey admits each name once, however often Ray has run its unit."""
        for file in delivery.unseen:
            if _is_there(work.source, file):  # else it is left to be reported as vanished
                raise out_of_sight(work.source.path / printable(file.path), delivery.node)
        unscanned = work in self._unscanned
        if unscanned and delivery.damage:  # else the scan has reported it
            self._unreadable(work, b".", delivery.damage)
        for outcome in delivery.outcomes:
            name = work.name(outcome.file.path)
            if unscanned:
                self._total += self._see(work, name, todo=True)
            if work.survey.take(name):
                yield outcome

    def _readings(self, source: Source, outcomes: Iterable[Outcome]) -> list[Reading]:
        readings, again = [], []
        for outcome in outcomes:
            entry, content = _entry(source, outcome.file), outcome.content
            if isinstance(content, str) and (content := self._known(content)) is None:
                again.append(entry)  # the image that had these bytes has been replaced since
            else:
                readings.append(Reading(entry, content, outcome.error, outcome.warning))
        for chunk in self._reader.read(again, sequential=source.sequential) if again else ():
            readings += chunk
        return readings


def _entry(source: Source, file: File) -> Entry:
    return Entry(*file, lambda: source.find(file.path, file.size).read())


def _is_there(source: Source, file: File) -> bool:
    try:
        source.find(file.path, file.size)
    except SourceError:
        return False
    return True
