"""The first release's record of one source of a job."""

from dataclasses import dataclass

from indexer.legacy.survey import Survey
from indexer.records import SourceRecord
from indexer.sources import Source, printable


@dataclass(frozen=True, eq=False)
class Work:
    source: Source
    record: SourceRecord
    survey: Survey

    def name(self, path: bytes) -> str:
        return self.record.name if path == b"." else f"{self.record.name}/{printable(path)}"
