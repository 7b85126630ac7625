"""What a batch job can be asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from indexer.ingest.ray.address import check_address
from indexer.metadata.joins import Join
from indexer.metadata.values import check_name
from indexer.sources import Allowed, anywhere
from model.errors import InvalidInput


@dataclass(frozen=True)
class JobOptions:
    source_name: str | None = None
    prune: bool = False
    force: bool = False  # prune even if the source looks unmounted
    metadata: Path | None = None  # a CSV file
    local_features: bool | None = None  # the collection remembers it; None keeps its choice
    allowed: Allowed = anywhere  # which real paths the job may read
    ray: str | None = None  # the cluster that reads and embeds: HOST:PORT, or "local"
    rehash: bool = False  # compare every file's bytes, whatever its size and time
    dry_run: bool = False  # say what would happen, and change nothing
    image_columns: Sequence[str] = ()  # of the CSV file: they hold file names or URLs
    key_column: str | None = None  # of the CSV file: folders or files are named after it
    replace_metadata: bool = False  # the CSV file is the whole truth for the fields that it set
    without_ending: bool | None = None  # take files that have no ending. It is remembered too
    wait_for_copies: bool = False  # leave the files that are being written for a later job

    @property
    def join(self) -> Join:
        columns = self.image_columns
        return Join((columns,) if isinstance(columns, str) else tuple(columns), self.key_column)

    def check(self, sources: int) -> None:
        if self.metadata is None and (self.join != Join() or self.replace_metadata):
            raise InvalidInput("Columns and replacing are about a metadata file. Give one.")
        if self.ray is not None:
            check_address(self.ray)
        if self.source_name is not None:
            if "/" in check_name(self.source_name):
                raise InvalidInput(f"The source name {self.source_name!r} may not hold a slash.")
            if sources != 1:
                raise InvalidInput("A source name names one source. Index them one at a time.")
