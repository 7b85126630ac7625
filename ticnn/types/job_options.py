"""What a batch job can be asked to do."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Allowed = Callable[[Path], bool]  # whether a real path may be read


def anywhere(_: Path) -> bool:
    return True


@dataclass(frozen=True)
class JobOptions:
    source_name: str | None = None
    prune: bool = False
    force: bool = False  # prune even if the source looks unmounted, or a feed looks cut off
    metadata: Path | None = None  # a CSV file
    local_features: bool | None = None  # the collection remembers it; None keeps its choice
    light: bool | None = None  # leave out the models that must be downloaded. It is remembered
    allowed: Allowed = anywhere  # which real paths the job may read
    ray: str | None = None  # the cluster that reads and embeds: HOST:PORT, or "local"
    rehash: bool = False  # compare every file's bytes, whatever its size and time
    dry_run: bool = False  # say what would happen, and change nothing
    image_columns: Sequence[str] = ()  # of the CSV file or a feed: they hold file names or URLs
    key_column: str | None = None  # it holds the items' ids. Folders or files are named after it
    replace_metadata: bool = False  # the CSV file is the whole truth for the fields that it set
    without_ending: bool | None = None  # take files that have no ending. It is remembered too
    wait_for_copies: bool = False  # leave the files that are being written for a later job
    item_by: Literal["folder", "none"] | None = None  # it is remembered for each source
    shop_url: str | None = None  # for a feed without links. It is remembered, as its columns are
    currency: str | None = None  # for a feed without one
    feed: str | None = None  # the name of a known feed to sync, beside any sources
    routine: bool = False  # nobody has asked for it, so it spares a feed's servers

    @property
    def image_column_list(self) -> list[str]:
        """A program may give one column without a list."""
        columns = self.image_columns
        return [columns] if isinstance(columns, str) else list(columns)
