"""The first release's entry to a job, and its record of one source."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from indexer.engine import Engine
from indexer.execution.progress import Reporter
from indexer.ingest.options import JobOptions
from indexer.ingest.result import JobResult
from indexer.ingest.run import run_indexing
from indexer.legacy.survey import Survey
from indexer.records import SourceRecord
from indexer.sources import Source, printable


def index_sources(
    engine: Engine, sources: Sequence[Path | str], options: JobOptions, report: Reporter
) -> JobResult:
    return run_indexing(lambda: engine, sources, options, report)


@dataclass(frozen=True, eq=False)
class Work:
    source: Source
    record: SourceRecord
    survey: Survey

    def name(self, path: bytes) -> str:
        return self.record.name if path == b"." else f"{self.record.name}/{printable(path)}"
