"""A job: a scan of some sources, then metadata and items, then every stage that is due."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from indexer.catalogue.items import update_folder_items
from indexer.duplicates.merging import unmerge_returned
from indexer.ingest import item_tables
from indexer.ingest.metadata_table import MetadataTable
from indexer.ingest.options import check_options, join_of, names_a_feed
from indexer.ingest.runners.cluster_scan import ClusterScan
from indexer.ingest.scan.scan import Scan
from indexer.ingest.schedule import Schedule
from indexer.ingest.stages.stage import Stage
from indexer.store.preferences import FOR_ITEMS, WITHOUT_ENDING
from ticnn.types.errors import ModelChanged, SourceChanged
from ticnn.types.job_options import JobOptions
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Progress, Reporter

ATTEMPTS = 5  # a scan starts again, keeping its commits, when its model or a source is switched


def run_job(
    schedule: Schedule,
    sources: Sequence[Path | str] | None,
    options: JobOptions,
    report: Reporter,
    maintain: Callable[[Callable[[], None]], None],
) -> JobResult:
    """Index `sources`, or with None every source of the collection.

    `maintain` updates the search indexes, and calls its argument now and then meanwhile.
    """
    started = time.monotonic()
    store = schedule.store
    indexed = store.position()
    check_options(options, len(sources or ()), has_feed=names_a_feed(sources or ()))
    table = MetadataTable(store, options.metadata, join_of(options)) if options.metadata else None
    if not options.dry_run:
        _remember(schedule, options)
    scan = _finished_scan(schedule, sources, options, report)
    result = scan.result
    report = result.attached_to(report)
    runner = schedule.runner(result, report, options.ray)

    def run_and_index(stages: list[Stage[Any]]) -> None:
        nonlocal indexed
        schedule.catch_up(runner, stages, scan.source_ids)
        if store.position() != indexed:
            indexed = store.position()
            maintain(lambda: report(Progress("building the search index", 0)))

    if not options.dry_run:
        unmerge_returned(store)
        schedule.read_files(runner, scan.covers())
    if table is not None:
        limit = runner.limits.max_metadata_bytes
        table.apply(limit, result, scan.forecast, replace=options.replace_metadata)
    if not options.dry_run:
        item_tables.follow(store, result, but=options.metadata)
        changes = update_folder_items(store, scan.touched_ids, options.item_by, result)
        result.count_items(changes.added, changes.updated, changes.removed)
        run_and_index(schedule.early_stages())
        with_download = schedule.prepare_download(result, report)
        run_and_index(schedule.late_stages(with_download=with_download))
        schedule.originals.trim_caches(scan.source_ids)
    result.seconds = round(time.monotonic() - started, 2)
    return result


def _remember(schedule: Schedule, options: JobOptions) -> None:
    store = schedule.store
    with store.transaction():
        store.removals.forget_expired()
        schedule.downloads.choose(options)
        if options.local_features is not None:
            store.keypoints.set_wanted(options.local_features)
        if options.without_ending is not None:
            store.preferences.set(WITHOUT_ENDING, options.without_ending)
        # Such items are made after the scan, and until then a draft is like any picture.
        if options.key_column or options.item_by == "folder":
            store.preferences.set(FOR_ITEMS, True)


def _finished_scan(
    schedule: Schedule, sources: Sequence[Path | str] | None, options: JobOptions, report: Reporter
) -> Scan:
    interrupted: list[JobResult] = []
    while True:
        scan = _new_scan(schedule, options, report)
        try:
            result = scan.run_all() if sources is None else scan.run(sources)
        except (ModelChanged, SourceChanged):
            interrupted.append(scan.result)
            if len(interrupted) == ATTEMPTS:
                raise
        else:
            for earlier in [] if options.dry_run else interrupted:
                result.include(earlier)
            return scan


def _new_scan(schedule: Schedule, options: JobOptions, report: Reporter) -> Scan:
    model = schedule.store.models.active()
    parts = schedule.store, model, schedule.reader(model), options, report
    if options.ray is None or options.dry_run:
        return Scan(*parts)
    return ClusterScan(*parts, schedule.compute)
