"""One run of indexing: the job, later parts, metadata, local features, indexes and models."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from indexer.ingest.additional_models import AdditionalModels
from indexer.ingest.features import add_missing_features
from indexer.ingest.finishing import Finisher
from indexer.ingest.job import Job
from indexer.ingest.metadata_file import MetadataFile
from indexer.ingest.options import check_options, join_of
from indexer.ingest.ray.job import ClusterJob
from indexer.ingest.reading import reader_for
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources.originals import Originals
from indexer.store.preferences import WITHOUT_ENDING
from indexer.store.store import Store
from model.runtime import Compute
from ticnn.types.errors import ModelChanged, SourceChanged
from ticnn.types.job_options import JobOptions
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Progress, Reporter

ATTEMPTS = 5  # a job starts again, keeping its commits, when its model or a source is switched


class IndexingRun:
    def __init__(
        self,
        store: Store,
        originals: Originals,
        compute: Compute,
        current_extractor: Callable[[], DescriptorExtractor],
        maintain: Callable[[Callable[[], None]], None],
        additional_models: AdditionalModels | None = None,
    ) -> None:
        """`maintain` updates the indexes, and calls its argument now and then meanwhile."""
        self._store = store
        self._originals = originals
        self._compute = compute
        self._current_extractor = current_extractor
        self._maintain = maintain
        self._additional_models = additional_models

    def run(
        self, sources: Sequence[Path | str] | None, options: JobOptions, report: Reporter
    ) -> JobResult:
        """Index `sources`, or with None every source of the collection."""
        started = time.monotonic()
        store = self._store
        before = self._position()
        check_options(options, len(sources or ()))
        table = (
            MetadataFile(store, options.metadata, join_of(options)) if options.metadata else None
        )
        if not options.dry_run:
            store.removals.forget_expired()
            if options.local_features is not None:
                store.keypoints.set_wanted(options.local_features)
            if options.without_ending is not None:
                store.preferences.set(WITHOUT_ENDING, options.without_ending)
        job = self._finished_job(sources, options, report)
        result = job.result
        report = result.attached_to(report)
        if not options.dry_run:
            finisher = Finisher(store, self._originals, self._current_extractor)
            cluster = None if options.ray is None else (options.ray, self._compute)
            finisher.finish_scanned(job.covers(), result, report, cluster)
            extractor = self._current_extractor()
            if table is not None:
                limit = extractor.limits.max_metadata_bytes
                table.apply(limit, result, replace=options.replace_metadata)
            if store.keypoints.wanted():
                result.warnings += add_missing_features(
                    store,
                    extractor.decoder,
                    self._originals,
                    extractor.limits,
                    report,
                    ray=options.ray,
                    scanned=job.source_ids,
                )
            self._maintain_if_past(before, report)
            if self._additional_models is not None:  # last, as they may take hours
                before = self._position()
                self._additional_models.catch_up(result, report, options.ray)
                self._maintain_if_past(before, report)
        result.seconds = round(time.monotonic() - started, 2)
        return result

    def _finished_job(
        self, sources: Sequence[Path | str] | None, options: JobOptions, report: Reporter
    ) -> Job:
        interrupted: list[JobResult] = []
        while True:
            job = self._new_job(options, report)
            try:
                result = job.run_all() if sources is None else job.run(sources)
            except (ModelChanged, SourceChanged):
                interrupted.append(job.result)
                if len(interrupted) == ATTEMPTS:
                    raise
            else:
                for earlier in [] if options.dry_run else interrupted:
                    result.include(earlier)
                return job

    def _new_job(self, options: JobOptions, report: Reporter) -> Job:
        extractor = self._current_extractor()
        model = extractor.model
        reader = reader_for(extractor)
        if options.ray is None or options.dry_run:
            return Job(self._store, model, reader, options, report)
        return ClusterJob(self._store, model, reader, options, report, self._compute)

    def _maintain_if_past(self, position: tuple[int, int], report: Reporter) -> None:
        if self._position() != position:
            self._maintain(lambda: report(Progress("building the search index", 0)))

    def _position(self) -> tuple[int, int]:
        """Moves on whenever one of the indexes has something to catch up with."""
        return self._store.state().sequence, self._store.keypoints.last_batch()
