"""The first release's functions that took an `Engine`."""

from collections.abc import Callable, Sequence
from pathlib import Path

from indexer.evaluation.cases import QuerySet, QuerySets
from indexer.evaluation.result import Evaluation
from indexer.evaluation.run import EvaluationOptions, Evaluator
from indexer.execution.progress import Reporter
from indexer.ingest.options import JobOptions
from indexer.ingest.reindex import Reindexer, ReindexResult
from indexer.ingest.result import JobResult
from indexer.ingest.run import IndexingRun
from indexer.ingest.uploads import Added, store_upload
from indexer.legacy.engine import Engine, ProbeBuilder
from indexer.maintenance.check import CheckResult, check_collection
from indexer.maintenance.description import Description, describe_collection
from indexer.records import Metadata
from indexer.sources import Folder


def add_upload(
    engine: Engine, data: bytes, name: str | None, metadata: Metadata | None, replace: bool
) -> Added:
    return store_upload(engine.shop.store, engine.extractor, data, name, metadata, replace=replace)


def index_sources(
    engine: Engine, sources: Sequence[Path | str], options: JobOptions, report: Reporter
) -> JobResult:
    def maintain(check: Callable[[], None]) -> None:
        engine.index.maintain(check)

    shop = engine.shop
    run = IndexingRun(shop.store, shop.originals, shop.compute, lambda: engine.extractor, maintain)
    return run.run(sources, options, report)


def reindex(new: Engine, report: Reporter, *, use_thumbnails: bool) -> ReindexResult:
    reindexer = Reindexer(new.shop.store, new.shop.originals, new.extractor, new.index)
    return reindexer.run(report, use_thumbnails=use_thumbnails)


def describe(engine: Engine) -> Description:
    return describe_collection(engine.shop.store, engine.index, engine.shop.compute)


def check(engine: Engine, report: Reporter, *, originals: bool) -> CheckResult:
    files = engine.shop.originals if originals else None
    return check_collection(engine.shop.store, engine.model, engine.index.maintain, report, files)


def evaluate(engine: Engine, options: EvaluationOptions, report: Reporter) -> Evaluation:
    evaluator = Evaluator(engine.shop.store, engine.index, engine.searcher, _query_sets(engine))
    return evaluator.run(options, report)


def stored_queries(engine: Engine, protocol: str) -> QuerySet:
    return _query_sets(engine).stored(protocol)


def outside_queries(engine: Engine, protocol: str, source: Folder) -> QuerySet:
    return _query_sets(engine).outside(protocol, source)


def edited_queries(engine: Engine, sample: int) -> QuerySet:
    return _query_sets(engine).edited(sample)


def _query_sets(engine: Engine) -> QuerySets:
    shop = engine.shop
    builder = ProbeBuilder(engine)
    return QuerySets(shop.store.images, shop.originals, shop.decoder, shop.limits, builder)
