"""A scan on a cluster: this process lists and commits, and the cluster's actors read in between."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial

import numpy as np
from numpy.typing import NDArray

from indexer.ingest.ray.address import out_of_sight
from indexer.ingest.reader import CHUNK_FILES, Reader, Reading
from indexer.ingest.runners.scan_actor import ScanActor
from indexer.ingest.runners.scan_units import Backlog, Delivery, File, FileResult, digest
from indexer.ingest.scan.scan import Batches, Scan
from indexer.ingest.scan.sections import Section
from indexer.ingest.scan.survey import ScannedFile
from indexer.records import ModelInfo
from indexer.sources import Entry, Source, Tar, Unreachable, printable
from indexer.sources.base import sha256_of
from indexer.store.store import Store
from model.runtime import Compute
from ticnn.types.errors import BadImage, SourceError, TooLarge
from ticnn.types.job_options import JobOptions
from ticnn.types.progress import Progress, Reporter

log = logging.getLogger(__name__)

FILES_FOR_A_CPU = 128  # in one unit: enough that an actor's threads seldom wait for the last chunk
UNITS_FOR_AN_ACTOR = 4  # at least, so that the actors of a small job end together
FEW_FILES = 1000


class ClusterScan(Scan):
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
        self._unscanned: list[Section] = []

    def _index(self, sections: list[Section]) -> None:
        # Listing a tar is reading it. All of a new one is to do, so its actor lists it.
        self._unscanned = self._new_tars(sections)
        self._scan([section for section in sections if section not in self._unscanned])
        if self._survey.has_unmatched():  # their files may have moved into one of those tars
            self._scan(self._unscanned)
            self._unscanned = []
        self._follow_moves()
        self._ingest_feeds([section for section in sections if section.source.is_feed])
        if not self._needs_cluster(sections):
            self._ingest(sections)
            return
        with closing(Backlog([section.source for section in sections])) as backlog:
            for number, section in enumerate(sections):
                if section in self._unscanned:
                    backlog.add_whole_tar(number)
                for file in self._survey.todo(section):
                    backlog.add(number, file.place, _scanned_entry(file))
            self._save(self._from_cluster(sections, backlog))
        self._fail_untaken(sections)
        for section in self._unscanned:
            self._finish_listing(section)

    def _ingest_feeds(self, feeds: list[Section]) -> None:
        """One process keeps to a host's limit, and has the pictures that it has downloaded."""
        for feed in feeds:
            self.result.warn(
                feed.record.name, "A feed is indexed on this machine, not through Ray."
            )
        if feeds:
            self._ingest(feeds)
            self._total = self._survey.count_todo()

    def _new_tars(self, sections: list[Section]) -> list[Section]:
        return [
            section
            for section in sections
            if isinstance(section.source, Tar) and next(section.holders(self._store), None) is None
        ]

    def _has_new_files(self) -> bool:
        return bool(self._unscanned) or super()._has_new_files()

    def _needs_cluster(self, sections: list[Section]) -> bool:
        """A bad file is to do at every rescan, and that alone should start no cluster."""
        if self._unscanned or self._total > FEW_FILES:
            return True
        return any(
            self._is_new(file) for section in sections for file in self._survey.todo(section)
        )

    def _is_new(self, file: ScannedFile) -> bool:
        try:
            data = _scanned_entry(file).for_decoder(self._reader.limits)
            if self._known(sha256_of(data)):
                return False
            self._reader.decoder.decode(data, self._reader.side)
        except Unreachable:
            raise
        except (BadImage, TooLarge, SourceError):
            return False
        return True

    def _from_cluster(self, sections: list[Section], backlog: Backlog) -> Batches:
        from indexer.ingest.ray import pipeline, session

        self._report(Progress("starting the workers", 0))
        reader = self._reader.for_workers(self._store, self._model)
        without_ending = self._without_ending
        known = self._digests(sections)
        with session.connected(str(self._options.ray)):
            shape = pipeline.cluster_shape(self._compute)
            log.info(
                "Ray actors: %d. CPUs for each: %d. GPUs for each: %d.",
                *(shape.actors, shape.cpus, shape.gpus),
            )

            def actor() -> ScanActor:
                return ScanActor(reader(shape.compute, shape.cpus), known, without_ending)

            share = self._total // (UNITS_FOR_AN_ACTOR * shape.actors)
            size = min(max(share, CHUNK_FILES * shape.cpus), FILES_FOR_A_CPU * shape.cpus)
            with closing(pipeline.results(actor, backlog.units(size), shape)) as deliveries:
                for delivery in deliveries:
                    section = sections[delivery.work]
                    readings = self._readings(section.source, self._accepted(section, delivery))
                    yield [(section, reading) for reading in readings]

    def _digests(self, sections: list[Section]) -> NDArray[np.uint64]:
        """Of the changed sources' images, which spares copies of them the model."""
        sources = {section.record.id for section in sections if self._survey.has_todo(section)}
        images = (image for source in sources for image in self._store.images.each(source))
        return np.sort(np.fromiter((digest(image.sha256) for image in images), np.uint64))

    def _accepted(self, section: Section, delivery: Delivery) -> Iterator[FileResult]:
        """The survey admits each name once, however often Ray has run its unit."""
        source = section.source
        for file in delivery.unseen:
            if _is_there(source, file):  # else it is left to be reported as vanished
                raise out_of_sight(source.path / printable(file.path), delivery.node)
        for other in delivery.others:
            self._others.note(section, other)
        unscanned = section in self._unscanned
        if unscanned and delivery.damage:  # else the scan has reported it
            self._unreadable(section, b".", delivery.damage)
        for result in delivery.outcomes:
            if unscanned:
                self._total += self._add_file(section, 0, _entry(source, result.file), todo=True)
            if self._survey.take(section.name(result.file.path)):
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
        for chunk in self._reader.read(source, again) if again else ():
            readings += chunk
        return readings


def _entry(source: Source, file: File) -> Entry:
    find = partial(source.find, file.path, file.size)
    return Entry(*file, lambda: find().read(), by_path=lambda: find().by_path())


def _scanned_entry(file: ScannedFile) -> Entry:
    return _entry(file.section.source, File(file.path, file.size, file.mtime_ns))


def _is_there(source: Source, file: File) -> bool:
    try:
        source.find(file.path, file.size)
    except SourceError:
        return False
    return True
