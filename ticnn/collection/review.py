"""What the server and the command line do with duplicates, beyond the verbs of `Collection`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from indexer import records
from indexer.tasks.queue import JOB
from ticnn.collection.base import Base
from ticnn.types.duplicates import (
    ANY_SCORE,
    Dismissed,
    DuplicateGroups,
    Moved,
    MovePlan,
    Resolution,
)
from ticnn.types.filters import Filter
from ticnn.types.images import Image
from ticnn.types.progress import Reporter, silent


class Review:
    """The duplicates of one collection."""

    def __init__(self, collection: Base) -> None:
        self._engine = collection._engine
        self._image = collection._image

    def groups(
        self,
        min_score: float = ANY_SCORE,
        *,
        page: slice = slice(None),
        identical: bool = False,
        seconds: float = math.inf,
        progress: Reporter = silent,
    ) -> DuplicateGroups:
        """All groups, or only the `identical` ones. After `seconds`, the answer is partial."""
        # Asked first: a job that ends during the search has images that it did not see.
        indexing = self._engine.tasks.count(JOB, is_open=True) > 0
        found = self._find(min_score, identical, seconds, progress)
        groups: Any = [
            replace(group, images=cast(Any, list(map(self._image, group.images))))
            for group in found.groups[page]
        ]
        return cast(DuplicateGroups, replace(found, groups=groups, indexing=indexing))

    def removed_copies(self) -> list[tuple[Image, Image]]:
        """The files that were removed from the collection as copies, each after its keeper."""
        pairs = self._engine.copies.removed()
        return [(self._image(keeper), self._image(file.image)) for keeper, file in pairs]

    def remove_identical(self) -> Resolution:
        """Remove the copies in every group of identical files that has been found."""
        return self._engine.copies.remove_groups(self._find(ANY_SCORE, True, 0, silent).groups)

    def dismissed(self) -> list[Dismissed]:
        """The "not duplicates" decisions, the newest first."""
        return [
            Dismissed(number, list(map(self._image, images)))
            for number, images in reversed(self._engine.copies.dismissals().items())
        ]

    def take_back(self, decisions: list[int]) -> int:
        """Undo some of those, and return how many there were."""
        return self._engine.copies.take_back(decisions)

    def check_folder(self, folder: Path) -> None:
        """Raises `InvalidInput` unless files may be moved there."""
        self._engine.mover.check_folder(folder)

    def plan_move(
        self, folder: Path, min_score: float = ANY_SCORE, *, identical: bool = False
    ) -> MovePlan:
        """For the files that are not kept, and unless `identical` those that were removed."""
        groups = self._find(min_score, identical, math.inf, silent).groups
        return self._engine.mover.plan(groups, folder, removed=not identical)

    def move(self, plan: MovePlan, progress: Reporter = silent) -> Moved:
        return self._engine.mover.carry_out(plan, progress)

    def undo(self, record: Path, progress: Reporter = silent) -> Moved:
        """Move back what a record lists, or every record in a folder."""

        def restore(name: str) -> None:
            self._engine.restore(Filter().named(name))

        return self._engine.mover.undo(record, restore, progress)

    def _find(
        self, min_score: float, identical: bool, seconds: float, progress: Reporter
    ) -> DuplicateGroups[records.Image]:
        found = self._engine.duplicates(min_score, progress, seconds=seconds)
        if not identical:
            return found
        groups = [group for group in found.groups if group.kind == "identical"]
        gain = sum(group.bytes_to_gain for group in groups)
        return replace(found, groups=groups, total=len(groups), bytes_to_gain=gain)
