"""One run of indexing: the job, then its metadata, local features and the search index."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from indexer.engine import Engine
from indexer.errors import ModelChanged, SourceChanged
from indexer.execution.progress import Progress, Reporter
from indexer.ingest.features import add_missing_features
from indexer.ingest.job import Job
from indexer.ingest.metadata_file import apply_metadata
from indexer.ingest.options import JobOptions
from indexer.ingest.ray.job import ClusterJob
from indexer.ingest.reading import Reader
from indexer.ingest.result import JobResult
from indexer.metadata.tables import read_table
from indexer.store.store import Store

ATTEMPTS = 5  # a job starts again, keeping its commits, when its model or a source is switched


def run_indexing(
    current_engine: Callable[[], Engine],
    sources: Sequence[Path | str] | None,
    options: JobOptions,
    report: Reporter,
) -> JobResult:
    """Index `sources`, or with None every source of the collection."""
    started = time.monotonic()
    shop = current_engine().shop
    store = shop.store
    before = _position(store)
    rows = read_table(options.metadata) if options.metadata else None
    options.check(len(sources or ()))
    if not options.dry_run:
        store.removals.forget_expired()
        if options.local_features is not None:
            store.keypoints.set_wanted(options.local_features)
    job = _finished_job(current_engine, sources, options, report)
    result = job.result
    if not options.dry_run:
        if rows is not None:
            apply_metadata(store, rows, shop.limits.max_metadata_bytes, result)
        if store.keypoints.wanted():
            result.warnings += add_missing_features(
                store,
                shop.decoder,
                shop.originals,
                shop.limits,
                report,
                ray=options.ray,
                scanned=job.source_ids,
            )
        if _position(store) != before:
            _maintain(current_engine, report)
    result.seconds = round(time.monotonic() - started, 2)
    return result


def _finished_job(
    current_engine: Callable[[], Engine],
    sources: Sequence[Path | str] | None,
    options: JobOptions,
    report: Reporter,
) -> Job:
    interrupted: list[JobResult] = []
    while True:
        job = _new_job(current_engine(), options, report)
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


def _new_job(engine: Engine, options: JobOptions, report: Reporter) -> Job:
    shop = engine.shop
    reader = Reader(shop.decoder, engine.embedder, engine.model.input_size, shop.limits)
    if options.ray is None or options.dry_run:
        return Job(shop.store, engine.model, reader, options, report)
    return ClusterJob(shop.store, engine.model, reader, options, report, shop.compute)


def _position(store: Store) -> tuple[int, int]:
    """Moves on whenever one of the indexes has something to catch up with."""
    return store.state().sequence, store.keypoints.last_batch()


def _maintain(current_engine: Callable[[], Engine], report: Reporter) -> None:
    def check() -> None:
        report(Progress("building the search index", 0))

    try:
        current_engine().maintain(check)
    except ModelChanged:  # a reindex has just finished
        current_engine().maintain(check)
