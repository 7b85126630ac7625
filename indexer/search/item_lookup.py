"""The items of the images that one search comes upon. Each is read once."""

from collections.abc import Iterable
from itertools import chain

from indexer.records import StoredItem
from indexer.store.items import Link, Pictures
from indexer.store.store import Store


class ItemLookup:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._numbers: dict[int, dict[int, bool]] = {}
        self._items: dict[int, StoredItem | None] = {}  # None for one that has just gone
        self._pictures: dict[int, Pictures] = {}

    def numbers(self, image_ids: Iterable[int]) -> dict[int, dict[int, bool]]:
        """For each image, its items' numbers, with whether it is only a view of that item."""
        image_ids = list(image_ids)
        if new := {*image_ids} - {*self._numbers}:
            found = self._store.items.links(new)
            self._numbers |= {image_id: found.get(image_id, {}) for image_id in new}
        return {image_id: self._numbers[image_id] for image_id in image_ids}

    def links(self, image_ids: Iterable[int]) -> dict[int, list[Link]]:
        """For those of the images that belong to an item."""
        numbers = self.numbers(image_ids)
        if new := {number for each in numbers.values() for number in each} - {*self._items}:
            self._items |= dict.fromkeys(new) | self._store.items.many(new)
        return {
            image_id: [
                Link(item, is_view)
                for number, is_view in each.items()
                if (item := self._items[number])
            ]
            for image_id, each in numbers.items()
            if each
        }

    def pictures(self, numbers: Iterable[int]) -> dict[int, Pictures]:
        numbers = list(numbers)
        if new := {*numbers} - {*self._pictures}:
            self._pictures |= self._store.items.pictures(new)
        return {number: self._pictures[number] for number in numbers}

    def siblings(self, image_ids: Iterable[int]) -> dict[int, set[int]]:
        """For those that have an item: the other images that serve all of its items too."""
        numbers = {image_id: own for image_id, own in self.numbers(image_ids).items() if own}
        pictures = self.pictures({min(own) for own in numbers.values()})
        siblings = {}
        for image_id, own in numbers.items():
            others = {*chain(*pictures[min(own)])} - {image_id}
            if len(own) > 1:
                theirs = self.numbers(others)
                others = {other for other in others if own.keys() <= theirs[other].keys()}
            siblings[image_id] = others
        return siblings
