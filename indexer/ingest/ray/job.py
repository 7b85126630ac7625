"""The driver's part: it scans and commits, and the cluster's actors read in between."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from indexer.ingest.job import Batches, Job
from indexer.ingest.ray.address import out_of_sight
from indexer.ingest.ray.backlog import Backlog
from indexer.ingest.ray.units import ActorSetup, Delivery, File, FileResult, digest
from indexer.ingest.reading import CHUNK_FILES, Reader, Reading
from indexer.ingest.scopes import Scope
from indexer.ingest.survey import ScannedFile
from indexer.records import ModelInfo
from indexer.sources import Entry, Source, Tar, Unreachable, printable
from indexer.store.store import Store
from model.runtime import Compute
from ticnn.types.errors import BadImage, SourceError, TooLarge
from ticnn.types.job_options import JobOptions
from ticnn.types.progress import Progress, Reporter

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
        self._unscanned: list[Scope] = []

    def _index(self, scopes: list[Scope]) -> None:
        # Listing a tar is reading it. All of a new one is to do, so its actor lists it.
        self._unscanned = self._new_tars(scopes)
        self._scan([scope for scope in scopes if scope not in self._unscanned])
        if self._survey.has_unmatched():  # their files may have moved into one of those tars
            self._scan(self._unscanned)
            self._unscanned = []
        self._follow_moves()
        if not self._needs_cluster(scopes):
            self._ingest(scopes)
            return
        with closing(Backlog([scope.source for scope in scopes])) as backlog:
            for number, scope in enumerate(scopes):
                if scope in self._unscanned:
                    backlog.add_whole_tar(number)
                for file in self._survey.todo(scope):
                    backlog.add(number, file.place, _scanned_entry(file))
            self._save(self._from_cluster(scopes, backlog))
        self._fail_untaken(scopes)
        for scope in self._unscanned:
            self._finish_listing(scope)

    def _new_tars(self, scopes: list[Scope]) -> list[Scope]:
        return [
            scope
            for scope in scopes
            if isinstance(scope.source, Tar) and next(scope.holders(self._store), None) is None
        ]

    def _has_new_files(self) -> bool:
        return bool(self._unscanned) or super()._has_new_files()

    def _needs_cluster(self, scopes: list[Scope]) -> bool:
        """A bad file is to do at every rescan, and that alone should start no cluster."""
        if self._unscanned or self._total > FEW_FILES:
            return True
        return any(self._is_new(file) for scope in scopes for file in self._survey.todo(scope))

    def _is_new(self, file: ScannedFile) -> bool:
        try:
            data = _scanned_entry(file).load(self._reader.limits)
            if self._known(hashlib.sha256(data).hexdigest()):
                return False
            self._reader.decoder.decode(data, self._reader.side)
        except Unreachable:
            raise
        except (BadImage, TooLarge, SourceError):
            return False
        return True

    def _from_cluster(self, scopes: list[Scope], backlog: Backlog) -> Batches:
        from indexer.ingest.ray import pipeline, session

        self._report(Progress("starting the workers", 0))
        checkpoint = self._store.models.checkpoint(self._model.generation).to_bytes()
        known = self._digests(scopes)
        with session.connected(str(self._options.ray)):
            shape = pipeline.cluster_shape(self._compute)
            log.info(
                "Ray actors: %d. CPUs for each: %d. GPUs for each: %d.",
                *(shape.actors, shape.cpus, shape.gpus),
            )
            setup = ActorSetup(
                checkpoint,
                shape.compute,
                self._reader.limits,
                shape.cpus,
                known,
                self._without_ending,
            )
            share = self._total // (UNITS_FOR_AN_ACTOR * shape.actors)
            size = min(max(share, CHUNK_FILES * shape.cpus), FILES_FOR_A_CPU * shape.cpus)
            with closing(pipeline.deliveries(backlog.units(size), setup, shape)) as deliveries:
                for delivery in deliveries:
                    scope = scopes[delivery.work]
                    yield scope, self._readings(scope.source, self._accepted(scope, delivery))

    def _digests(self, scopes: list[Scope]) -> NDArray[np.uint64]:
        """Of the changed sources' images, which spares copies of them the model."""
        sources = {scope.record.id for scope in scopes if self._survey.has_todo(scope)}
        images = (image for source in sources for image in self._store.images.each(source))
        return np.sort(np.fromiter((digest(image.sha256) for image in images), np.uint64))

    def _accepted(self, scope: Scope, delivery: Delivery) -> Iterator[FileResult]:
        """The survey admits each name once, however often Ray has run its unit."""
        source = scope.source
        for file in delivery.unseen:
            if _is_there(source, file):  # else it is left to be reported as vanished
                raise out_of_sight(source.path / printable(file.path), delivery.node)
        for other in delivery.others:
            self._others.note(scope, other)
        unscanned = scope in self._unscanned
        if unscanned and delivery.damage:  # else the scan has reported it
            self._unreadable(scope, b".", delivery.damage)
        for result in delivery.outcomes:
            if unscanned:
                self._total += self._add_file(scope, 0, _entry(source, result.file), todo=True)
            if self._survey.take(scope.name(result.file.path)):
                yield result

    def _readings(self, source: Source, results: Iterable[FileResult]) -> list[Reading]:
        readings = []
        again = []
        for result in results:
            entry = _entry(source, result.file)
            sent = result.content
            content = self._known(sent) if isinstance(sent, str) else sent
            if content is None and sent is not None:
                again.append(entry)  # the image that had these bytes has been replaced since
            else:
                readings.append(Reading(entry, content, result.error, result.warning))
        for chunk in self._reader.read(again, sequential=source.sequential) if again else ():
            readings += chunk
        return readings


def _entry(source: Source, file: File) -> Entry:
    return Entry(*file, lambda: source.find(file.path, file.size).read())


def _scanned_entry(file: ScannedFile) -> Entry:
    return _entry(file.scope.source, File(file.path, file.size, file.mtime_ns))


def _is_there(source: Source, file: File) -> bool:
    try:
        source.find(file.path, file.size)
    except SourceError:
        return False
    return True
