"""One run of indexing: the job, then its metadata, local features and the search index."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from indexer.engine import Engine
from indexer.execution.progress import Progress, Reporter
from indexer.ingest.job import Job, JobOptions, JobResult
from indexer.ingest.metadata_file import apply_metadata
from indexer.ingest.ray.job import ClusterJob
from indexer.ingest.reading import Reader
from indexer.metadata.tables import read_table
from indexer.records import Problem


def index_sources(
    engine: Engine, sources: Sequence[Path | str], options: JobOptions, report: Reporter
) -> JobResult:
    shop, store = engine.shop, engine.shop.store
    started, before = time.monotonic(), store.state().sequence
    rows = read_table(options.metadata) if options.metadata else None
    reader = Reader(shop.decoder, engine.embedder, engine.model.input_size, shop.limits)
    parts = store, engine.model, reader, options, report
    job = Job(*parts) if options.ray is None else ClusterJob(*parts, shop.compute)
    result = job.run(sources)
    if rows is not None:
        apply_metadata(store, rows, shop.limits.max_metadata_bytes, result)
    if options.local_features:
        result.warnings += _make_features(engine, job, report)
    if store.state().sequence != before:
        engine.maintain(lambda: report(Progress("building the search index", 0)))
    result.seconds = round(time.monotonic() - started, 2)
    return result


def _make_features(engine: Engine, job: Job, report: Reporter) -> Iterator[Problem]:
    for source_id in job.source_ids:
        yield from engine.features.make_all(source_id, report)
    for done, name in enumerate(job.single_names, start=1):
        image = engine.shop.store.images.named(name)
        if image and isinstance(outcome := engine.features.of(image), str):
            yield Problem(name, outcome)
        report(Progress("local features", done, len(job.single_names)))
