"""Which results a search shows. Nothing here has any bearing on a score or a confidence."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from indexer.records import Ids, Image
from indexer.search.types import Hit
from ticnn.types.filters import Filter
from ticnn.types.metadata import as_text, composed, members
from ticnn.types.search_options import SearchOptions


@dataclass(frozen=True)
class Shown:
    options: SearchOptions
    among: Ids | None  # for an evaluation: the images that count as the collection
    matching: Callable[[Filter], Ids]  # the ids that a filter keeps, ascending

    @property
    def wanted(self) -> int:
        """Results, with the query's own image where that is to be left out."""
        return self.options.k + self.options.exclude_self

    def kept(self, ids: Iterable[int]) -> list[int]:
        """Those that the filter keeps, in their order."""
        left = np.fromiter(ids, np.int64)
        filtered = self.matching(self.options.filter) if self.options.filter else None
        for allowed in (self.among, filtered):
            if allowed is not None:
                left = left[
                    np.searchsorted(allowed, left, "right") > np.searchsorted(allowed, left)
                ]
        return list(left.tolist())

    def group(self, image: Image) -> str | int:
        return group_of(image, self.options.group_by)

    def first_of_groups(self, hits: Iterable[Hit], count: int) -> list[Hit]:
        best: dict[str | int, Hit] = {}
        for hit in hits:
            best.setdefault(self.group(hit.image), hit)
        return list(best.values())[:count]

    def select(self, hits: Iterable[Hit], itself: int | None = None) -> list[Hit]:
        """From hits that the filter keeps, the best first."""
        left_out = itself if self.options.exclude_self else None
        passing = (hit for hit in hits if hit.image.id != left_out and self._passes(hit))
        return self.first_of_groups(passing, self.options.k)

    def _passes(self, hit: Hit) -> bool:
        options = self.options
        if options.min_score is not None and hit.score < options.min_score:
            return False
        if (hit.confidence or 0) < (options.min_confidence or 0):
            return False
        return not options.verified_only or bool(hit.match and hit.match.verified)


def group_of(image: Image, field: str | None) -> str | int:
    """An image without the field is a group by itself. A list counts as its first member."""
    if not field:
        return image.id
    fields = {composed(name): value for name, value in image.fields.items()}
    value = next(iter(members(fields.get(composed(field)))), None)
    return image.id if value is None else composed(as_text(value))
