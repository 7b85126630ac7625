"""What a batch job did."""

import logging
from dataclasses import dataclass, field, replace

from ticnn.types.errors import Problem
from ticnn.types.keyed import Keyed
from ticnn.types.progress import Progress, Reporter

log = logging.getLogger(__name__)

LISTED = 1000  # moves and removals are all counted, and this many of each are named
ENDINGS = 100
LATEST_FAILURES = 20  # that a report of progress names


@dataclass(frozen=True)
class Move(Keyed):
    old_name: str
    new_name: str


@dataclass
class JobResult(Keyed):
    """What a job did."""

    added: int = 0
    updated: int = 0  # a file that changed or moved
    unchanged: int = 0
    removed: int = 0
    failed: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    metadata_updated: int = 0
    unmatched_rows: list[Problem] = field(default_factory=list)
    seconds: float = 0.0
    moved: int = 0  # of the updated: the same bytes under another name
    restored: int = 0  # of the added: back with their former id and metadata
    excluded: int = 0  # files that were passed over because their images were excluded
    moves: list[Move] = field(default_factory=list)
    removed_names: list[str] = field(default_factory=list)
    dry_run: bool = False
    embedded: dict[str, int] = field(default_factory=dict)  # images, by additional model
    skipped: dict[str, int] = field(default_factory=dict)  # other files, by ending; "" for none
    parts: int = 0  # later pages and frames that were embedded. The counts above are of files
    facts_updated: int = 0  # images whose `file` came from a sidecar, or was read in an upgrade
    matched_rows: int = 0  # of the metadata file
    missing: int = 0  # images that are now hidden from searches, since their files are gone
    items_added: int = 0
    items_updated: int = 0
    items_removed: int = 0

    def attached_to(self, report: Reporter) -> Reporter:
        """A reporter that adds this result, as it then stands, to each report."""

        def report_with_result(progress: Progress) -> None:
            latest = tuple(self.failed[-LATEST_FAILURES:])
            report(
                replace(progress, failed=latest, failed_count=len(self.failed), partial_result=self)
            )

        return report_with_result

    def skip(self, ending: str, count: int = 1) -> None:
        if ending not in self.skipped and len(self.skipped) >= ENDINGS:
            ending = "other"
        self.skipped[ending] = self.skipped.get(ending, 0) + count

    def fail(self, name: str, reason: str) -> None:
        log.warning("Skipped %s: %s", name, reason)
        self.failed.append(Problem(name, reason))

    def warn(self, name: str, reason: str) -> None:
        log.warning("%s: %s", name, reason)
        self.warnings.append(Problem(name, reason))

    def count_move(self, old_name: str, new_name: str) -> None:
        self.updated += 1
        self.moved += 1
        if len(self.moves) < LISTED:
            self.moves.append(Move(old_name, new_name))

    def count_removal(self, name: str) -> None:
        self.removed += 1
        if len(self.removed_names) < LISTED:
            self.removed_names.append(name)

    def count_items(self, added: int, updated: int, removed: int) -> None:
        self.items_added += added
        self.items_updated += updated
        self.items_removed += removed

    def include(self, earlier: "JobResult") -> None:
        """Count in the commits of an interrupted attempt, whose files this one found unchanged."""
        self.unchanged = max(0, self.unchanged - earlier.added - earlier.updated)
        self.added += earlier.added
        self.updated += earlier.updated
        self.removed += earlier.removed
        self.missing += earlier.missing
        self.moved += earlier.moved
        self.restored += earlier.restored
        self.count_items(earlier.items_added, earlier.items_updated, earlier.items_removed)
        self.moves = (earlier.moves + self.moves)[:LISTED]
        self.removed_names = (earlier.removed_names + self.removed_names)[:LISTED]
        self.warnings = list(dict.fromkeys(earlier.warnings + self.warnings))

    def sort(self) -> None:
        """A cluster finds things in any order."""
        self.failed.sort(key=lambda problem: problem.name)
        self.warnings.sort(key=lambda problem: problem.name)
        self.moves.sort(key=lambda move: move.new_name)
        self.removed_names.sort()
