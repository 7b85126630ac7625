"""Sorting a collection by the object or scene shown."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from indexer.grouping.choices import Choices
from indexer.grouping.grouper import Found, Grouper
from ticnn.arguments import ImageOrId, id_of, ids_of
from ticnn.collection.base import Base
from ticnn.types.groups import Group, GroupList
from ticnn.types.progress import Reporter, silent


class Groups(Base):
    def groups(self, *, alone: bool = False, progress: Reporter | None = None) -> list[Group]:
        """Sort the images by the object or scene that they show. A later call does what is new.

        With `alone`, an image that is in no group is listed as a group of one.
        """
        sorting = Sorting(self)
        sorting.work(progress or silent)
        return sorting.listed(alone=alone).groups

    def merge_groups(self, images: Iterable[ImageOrId]) -> None:
        """Join the groups of these images, which may also stand alone."""
        with _choices(self) as choices:
            choices.merge(ids_of(images))

    def split_group(self, images: Iterable[ImageOrId]) -> None:
        """Make these images of one group a group of their own. All of its images dissolve it."""
        with _choices(self) as choices:
            choices.split(ids_of(images))

    def name_group(self, image: ImageOrId, name: str | None) -> None:
        """Make an image's group the item with the id `name`. None takes the name away."""
        with _choices(self) as choices:
            choices.name(id_of(image), (name or "").strip())

    def reset_groups(self, images: Iterable[ImageOrId] | None = None) -> None:
        """Take back the merges and splits of these images' groups, or of all without a name."""
        with _choices(self) as choices:
            choices.reset(None if images is None else ids_of(images))


class Sorting:
    """A collection's grouping, for a caller that does the work in steps or lists it in pages."""

    def __init__(self, collection: Base) -> None:
        self._collection = collection
        self._grouper = Grouper(collection._engine.store, collection._engine.loaded)
        self._groups: list[Found] | None = None

    def work(self, progress: Reporter = silent, seconds: float = math.inf) -> int:
        """Returns the number of pictures that were examined."""
        examined = self._grouper.work(progress, seconds)
        self._groups = self._grouper.groups()
        if any(group.item_lags for group in self._groups) and not self._grouper.unchecked():
            with _choices(self._collection) as choices:
                choices.update_items()
        return examined

    def listed(self, page: slice = slice(None), *, alone: bool = False) -> GroupList:
        found = self._groups or self._grouper.groups()
        wanted = [group for group in found if alone or len(group.ids) > 1]
        store = self._collection._engine.store
        stored = store.images.many(key for group in wanted[page] for key in group.ids)
        groups = [
            Group(
                id=group.ids[0],
                name=group.item.id if group.item else None,
                decided=group.label is not None,
                images=[self._collection._image(stored[key]) for key in group.ids if key in stored],
            )
            for group in wanted[page]
        ]
        images = len(self._grouper.inventory.contents)
        unchecked = self._grouper.unchecked()
        return GroupList(
            groups=groups,
            total=len(wanted),
            alone=sum(len(group.ids) == 1 for group in found),
            complete=not unchecked,
            checked=images - unchecked,
            images=images,
        )


@contextmanager
def _choices(collection: Base) -> Iterator[Choices]:
    engine = collection._engine
    with engine.store.transaction():
        yield Choices(Grouper(engine.store, engine.loaded))
