"""What a person decides about groups, and the items that named groups are."""

from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, cast

from indexer.grouping.grouper import MADE_BY, Found, Grouper
from indexer.records import ItemDraft, StoredItem
from indexer.store.item_edits import checked
from ticnn.types.errors import Conflict, InvalidInput


class Choices:
    """A group is given by any of its images. Make this and use it inside one transaction."""

    def __init__(self, grouper: Grouper) -> None:
        self._store = grouper.inventory.store
        self._contents = grouper.inventory.contents
        self._tables = grouper.tables
        self._groups = grouper.groups()
        self._by_image = {image_id: group for group in self._groups for image_id in group.ids}

    def merge(self, image_ids: Sequence[int]) -> None:
        groups = self._groups_of(image_ids)
        if len({*image_ids}) < 2:
            raise InvalidInput("To merge groups, give an image of each of two or more.")
        items = [group.item for group in groups if group.item]
        if len(items) > 1:
            raise Conflict(
                f"{items[0].id!r} and {items[1].id!r} are two items. "
                "Take the name off one of the groups, and then merge them."
            )
        ids = sorted(image_id for group in groups for image_id in group.ids)
        labels = [group.label for group in groups if group.label]
        self._label(ids, min(labels, default=None))
        if labels:  # which their removed images also have
            self._tables.relabel(labels, min(labels))
        for item in items:
            self._link(item, ids)

    def split(self, image_ids: Sequence[int]) -> None:
        """They leave their group together. If they are all of it, each then stands alone."""
        groups = self._groups_of(image_ids)
        if len(groups) != 1:
            raise InvalidInput(f"Give images of one group to split off, not of {len(groups)}.")
        (group,) = groups
        leaving = {*image_ids}
        rest = [image_id for image_id in group.ids if image_id not in leaving]
        parts = [sorted(leaving)]
        if not rest:
            self._refuse_named(group)
            parts = [[image_id] for image_id in group.ids]
        self._label(rest, group.label)
        for part in parts:
            self._label(part, None)
        if group.item:
            self._link(group.item, rest)

    def name(self, image_id: int, name: str) -> None:
        """The name is an item's id. An empty one takes the name away."""
        (group,) = self._groups_of([image_id])
        old = group.item
        if old and old.id == name:
            return
        item = self._free_item(name) if name else None
        edits = self._store.item_edits
        if old and name and not item and self._has_only(old, group):
            edits.rename(old.id, name)  # so it keeps its price and its other fields
            return
        if old:
            edits.unlink([old.number], MADE_BY)
        if name:
            self._label(group.ids, group.label)
            self._link(item or ItemDraft(name), group.ids)

    def reset(self, image_ids: Sequence[int] | None) -> None:
        """Forget the merges and splits of some groups, or of all that have no name."""
        unnamed = [group for group in self._groups if not group.item]
        groups = unnamed if image_ids is None else self._groups_of(image_ids)
        for group in groups:
            self._refuse_named(group)
        self._tables.unlabel(group.label for group in groups if group.label)

    def update_items(self) -> None:
        """Give each named group's item the images that have joined it since."""
        for group in self._groups:
            if group.item and group.item_lags:
                self._label(group.ids, group.label)
                self._link(group.item, group.ids)

    def _link(self, item: StoredItem | ItemDraft, ids: list[int]) -> None:
        """The item keeps its fields, and the pictures that it has from elsewhere."""
        values = {each.name: getattr(item, each.name, None) for each in fields(ItemDraft)}
        values |= {"id": getattr(item, "given_id", item.id), "pictures": ids}
        self._store.item_edits.derive([ItemDraft(**cast(Any, values))], MADE_BY)

    def _groups_of(self, image_ids: Iterable[int]) -> list[Found]:
        groups = {}
        for image_id in image_ids:
            if image_id not in self._by_image:
                name = self._store.images.get(image_id).name
                raise InvalidInput(f"{name} is missing or a shopper's photo, so it has no group.")
            groups[self._by_image[image_id].ids[0]] = self._by_image[image_id]
        return list(groups.values())

    def _label(self, ids: list[int], label: int | None) -> None:
        self._tables.label({image_id: self._contents[image_id] for image_id in ids}, label)

    def _free_item(self, name: str) -> StoredItem | None:
        """The item of that id, if there is one. It must be able to take a group."""
        item = self._store.items.find(checked(ItemDraft(name)).id)
        if item and item.source_id is not None:
            raise Conflict(f"The item {name!r} comes from a feed. Choose another name.")
        if item and any(group.item and group.item.id == name for group in self._groups):
            raise Conflict(f"Another group is named {name!r}. Merge the two, or name it otherwise.")
        return item

    def _has_only(self, item: StoredItem, group: Found) -> bool:
        return {*self._store.items.pictures([item.number])[item.number].own} <= {*group.ids}

    def _refuse_named(self, group: Found) -> None:
        if group.item:
            raise Conflict(f"The group is the item {group.item.id!r}. Take its name off first.")
