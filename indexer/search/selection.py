"""Which results a search shows. Nothing here has any bearing on a score or a confidence."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np

from indexer.records import Ids, Image, StoredItem
from indexer.search.item_lookup import ItemLookup
from indexer.search.types import Hit
from indexer.store.items import keeps, visible_fields
from model.descriptor import Descriptors
from ticnn.types.filters import Filter
from ticnn.types.metadata import as_text, composed, members
from ticnn.types.search_options import SearchOptions

Group = str | int  # a field's value, an image's id, or an item's number with a minus sign


@dataclass(frozen=True)
class Shown:
    options: SearchOptions
    among: Ids | None  # for an evaluation: the images that count as the collection
    matching: Callable[[Filter], Ids]  # the ids that a filter keeps, ascending
    nearest_of: Callable[[Descriptors, Iterable[int]], list[Hit]]  # of those images, in order
    items: ItemLookup | None = None  # None if the collection has none

    @property
    def wanted(self) -> int:
        """Results, with the query's own image where that is to be left out."""
        return self.options.k + self.options.exclude_self

    @property
    def answering_items(self) -> ItemLookup | None:
        """The items, if each is one answer."""
        return self.items if self.options.by_item else None

    def kept(self, ids: Iterable[int]) -> list[int]:
        """Those that the filter keeps, in their order."""
        filtered = self.matching(self.options.filter) if self.options.filter else None
        return within(filtered, within(self.among, ids))

    def group(self, image: Image, item: StoredItem | None = None) -> Group:
        """Without the field, an item or an image is a group. A list counts as its first member."""
        field = self.options.group_by
        for fields in visible_fields(self.options.filter, image, item) if field else []:
            by_name = {composed(name): value for name, value in fields.items()}
            value = next(iter(members(by_name.get(composed(str(field))))), None)
            if value is not None:
                return composed(as_text(value))
        return -item.number if item and self.options.by_item else image.id

    def group_of(self, hit: Hit) -> Group:
        return self.group(hit.image, hit.item)

    def first_of_groups(self, hits: Iterable[Hit], count: int) -> list[Hit]:
        best: dict[Group, Hit] = {}
        for hit in hits:
            best.setdefault(self.group_of(hit), hit)
        return list(best.values())[:count]

    def select(self, hits: Iterable[Hit], itself: int | None = None) -> list[Hit]:
        """From hits that the filter keeps, the best first."""
        answers = self.answers(hits, itself)
        passing = self._without_views(answers, filter(self._passes, answers))
        return self.first_of_groups(passing, self.options.k)

    def are_enough(self, hits: Iterable[Hit], itself: int | None) -> bool:
        """Whether they give k results, if all pass the thresholds."""
        answers = self.answers(hits, itself)
        groups = set(map(self.group_of, self._without_views(answers, answers)))
        return len(groups) >= self.options.k

    def with_items(self, hits: Iterable[Hit]) -> list[Hit]:
        """A picture's hit comes once for each of its items that the filter keeps."""
        hits = list(hits)
        if self.items is None:
            return hits
        links = self.items.links(hit.image.id for hit in hits)
        keep = self.options.filter
        answers = []
        for hit in hits:
            if hit.item is not None or (hit.image.id not in links and not keep.public):
                answers.append(hit)
                continue
            for item, is_view in links.get(hit.image.id, []):
                if not keep or keeps(keep, hit.image, item):
                    answers.append(replace(hit, item=item, is_view=is_view))
        return answers

    def answers(self, hits: Iterable[Hit], itself: int | None) -> list[Hit]:
        """As `with_items`. With `exclude_self`, the query's own image goes, and its items too."""
        answers = self.with_items(hits)
        if not self.options.exclude_self or itself is None:
            return answers
        items = self.answering_items
        own = items.numbers([itself])[itself] if items else {}
        return [
            hit
            for hit in answers
            if hit.image.id != itself and not (hit.item and hit.item.number in own)
        ]

    def _without_views(self, answers: list[Hit], passing: Iterable[Hit]) -> Iterable[Hit]:
        """A shopper's photo lends its scores to the item's best own picture."""
        for hit in passing:
            if not hit.is_view:
                yield hit
            elif own := self._own_picture(hit, answers):
                match = hit.match and replace(hit.match, outline=None)
                yield replace(hit, image=own, match=match, is_view=False)

    def _own_picture(self, view: Hit, answers: list[Hit]) -> Image | None:
        items = self.answering_items
        if items is None or view.item is None:
            return None
        own = [hit for hit in answers if hit.item is view.item and not hit.is_view]
        if not own:
            number = view.item.number
            own = self.nearest_of(view.descriptor, self.kept(items.pictures([number])[number].own))
        return own[0].image if own else None

    def _passes(self, hit: Hit) -> bool:
        options = self.options
        if options.min_score is not None and hit.score < options.min_score:
            return False
        if (hit.confidence or 0) < (options.min_confidence or 0):
            return False
        return not options.verified_only or bool(hit.match and hit.match.verified)


def within(allowed: Ids | None, ids: Iterable[int]) -> list[int]:
    """Those of `ids` that are allowed, in their order. `allowed` ascends, and None allows all."""
    left = np.fromiter(ids, np.int64)
    if allowed is not None:
        left = left[np.searchsorted(allowed, left, "right") > np.searchsorted(allowed, left)]
    return list(left.tolist())
