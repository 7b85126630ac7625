"""Sorting a collection by the thing shown: it examines what is new, and then forms the groups."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import partial

from indexer.grouping.batches import in_batches, load_indexes
from indexer.grouping.clusters import JOINING, cluster
from indexer.grouping.inventory import Inventory
from indexer.records import StoredItem
from indexer.search.loaded_models import LoadedModels
from indexer.store.groups import DUE, Examined, GroupTables
from indexer.store.store import Store
from ticnn.types.progress import Progress, Reporter

MADE_BY = "group"  # marks the links from an item to the images of its group


@dataclass(frozen=True)
class Found:
    """A group, or an image that stands alone."""

    ids: list[int]  # ascending
    label: int | None = None  # once a person has decided about it
    item: StoredItem | None = None  # once it has a name
    item_lags: bool = False  # whether that has other images than the group


class Grouper:
    """For the images that the collection has when this is made."""

    def __init__(self, store: Store, loaded: LoadedModels) -> None:
        self._store = store
        self.tables = GroupTables(store.database)
        with store.snapshot():
            self.inventory = Inventory(store, loaded)
            self._examined = self.tables.examined()

    def unchecked(self) -> int:
        """How many images wait to be examined."""
        return sum(len(self.inventory.images[content]) for content in self._due())

    def work(self, report: Reporter, seconds: float = math.inf) -> int:
        """Examine the new pictures, and then the older ones that they name. Counts them."""
        deadline = time.monotonic() + seconds
        # One that returns must count as new, since its neighbours are about to forget it.
        if gone := {*self._examined} - {*self.inventory.images}:
            self.tables.forget(gone)
        count = self._examine(self._due(), "grouping", report, deadline)
        if time.monotonic() < deadline:
            count += self._examine(self._due(), "updating neighbours", report, deadline)
        return count

    def groups(self) -> list[Found]:
        """Every image is in one. They are in the order of their first images."""
        inventory = self.inventory
        with self._store.snapshot():
            labels = self.tables.labels(inventory.contents)
            linked = self._store.item_edits.linked(None, MADE_BY)
            items = self._store.items.many(linked)
        item_of = {
            labels[image_id]: items[number]
            for number, pictures in linked.items()
            for image_id in map(int, pictures)
            if image_id in labels
        }
        members: dict[int, list[int]] = defaultdict(list)
        fixed: dict[int, list[str]] = defaultdict(list)
        label_of: dict[str, int] = {}  # by content. Identical files follow the first with a label
        for image_id, label in labels.items():
            members[label].append(image_id)
            content = inventory.contents[image_id]
            if content not in label_of:
                label_of[content] = label
                fixed[label].append(content)

        links = {content: self._links(content) for content in inventory.images}
        found = []
        for contents in cluster(links, fixed.values()):
            ids = [i for content in contents for i in inventory.images[content] if i not in labels]
            own = next((label_of[content] for content in contents if content in label_of), None)
            if own is None:
                found.append(Found(sorted(ids)))
            else:
                members[own] += ids
        for label, ids in members.items():
            item = item_of.get(label)
            lags = item is not None and {*linked[item.number]} != {*ids}
            found.append(Found(sorted(ids), label, item, lags))
        return sorted(found, key=lambda group: group.ids[0])

    def _links(self, content: str) -> dict[str, float]:
        return self._examined[content].links if content in self._examined else {}

    def _is_new(self, content: str) -> bool:
        known = self._examined.get(content)
        return known is None or known.stamp != self.inventory.stamp(content)

    def _due(self) -> list[str]:
        """The new pictures, those that one of them has named, and those that have lost a link."""
        present = self.inventory.images.keys()
        return [
            content
            for content in present
            if self._is_new(content)
            or self._examined[content].sequence == DUE
            or not _named(self._links(content)) <= present
        ]

    def _examine(self, contents: list[str], stage: str, report: Reporter, deadline: float) -> int:
        if not contents:
            return 0
        from indexer.grouping.links import links_of  # it loads OpenCV

        inventory = self.inventory
        loaded = inventory.loaded
        done = 0
        report(Progress(stage, done, len(contents)))
        load_indexes(loaded, len(contents))
        examine = partial(links_of, inventory, loaded.parts(loaded.named(None)))
        for batch in in_batches(examine, contents, deadline):
            self._record(batch)
            done += len(batch)
            report(Progress(stage, done, len(contents)))
        return done

    def _record(self, batch: dict[str, dict[str, float]]) -> None:
        sequence = self.inventory.sequence
        known = self._examined
        named = {
            other for content in filter(self._is_new, batch) for other in _named(batch[content])
        }
        due = [other for other in named if other in known and known[other].sequence < sequence]
        examined = {
            content: Examined(self.inventory.stamp(content), sequence, links)
            for content, links in batch.items()
        }
        self.tables.record(examined, due)
        known |= {other: known[other]._replace(sequence=DUE) for other in due} | examined


def _named(links: dict[str, float]) -> set[str]:
    return {other for other, odds in links.items() if odds >= JOINING}
