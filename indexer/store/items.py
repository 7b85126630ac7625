"""Reading items, and their links to images.

A row of `item_images` links an item to an image's id, so it holds through a reindex, an edited
file, a move, and a removal that is undone. A picture that was given by name also has that name,
and the link goes to whichever image takes it. One image may serve several items.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from indexer.records import Ids, Image, StoredItem
from indexer.store.backend import Backend
from indexer.store.images import id_list
from indexer.store.selection import VIEW, Clause, has_items, where_items
from ticnn.types.errors import NotFound
from ticnn.types.filters import Filter
from ticnn.types.metadata import composed

# What made a link. Each maker replaces only its own. `VIEW` is another.
LISTED = "a list"  # a feed's or a user's. It sorts first, so its first picture is the main one
COPY = "copy"  # the keeper of a duplicate that was removed. `place` holds the id of that one
FOLDER = "folder"
TABLE = "table "  # followed by the file's name

COLUMNS = (
    "item, id, source_id, given_id, title, url, price, currency, in_stock, published, fields, "
    "variants"
)
_STORED_LINKS = "item_images JOIN images ON images.id = image_id"

AnyImage = TypeVar("AnyImage", bound=Image)


class Link(NamedTuple):
    item: StoredItem
    is_view: bool


class Pictures(NamedTuple):
    """An item's images, by id."""

    own: list[int]  # the main one first
    views: list[int]


class Wanted(NamedTuple):
    """The items that meet all that is given."""

    keep: Filter = Filter()
    source_id: int | None = None
    image_id: int | None = None


class Items:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def any(self) -> bool:
        return has_items(self._database)

    def find(self, item_id: str) -> StoredItem | None:
        return next(iter(self.select("id = ?", [item_id])), None)

    def get(self, item_id: str) -> StoredItem:
        item = self.find(item_id)
        if item is None:
            raise no_such_item(item_id)
        return item

    def many(self, numbers: Iterable[int]) -> dict[int, StoredItem]:
        clause, value = self._database.among("item", id_list(numbers))
        return {item.number: item for item in self.select(clause, [value])}

    def of_source(self, source_id: int | None) -> list[StoredItem]:
        """A feed's items, or with None those that belong to no feed."""
        if source_id is None:
            return self.select("source_id IS NULL", [])
        return self.select("source_id = ?", [source_id])

    def page(self, wanted: Wanted, after: int, offset: int, limit: int) -> list[StoredItem]:
        """In the order in which they were made. `after` is the last number of the previous page."""
        clause, values = self._where(wanted)
        order = "item > ? ORDER BY item LIMIT ? OFFSET ?"
        return self.select(f"{clause} AND {order}", [*values, after, limit, offset])

    def count(self, wanted: Wanted) -> int:
        clause, values = self._where(wanted)
        with self._database.read() as db:
            query = f"SELECT count(*) FROM items WHERE {clause}"
            return int(db.execute(query, values).fetchone()[0])

    def field_counts(self, limit: int) -> dict[str, int]:
        """How many items have each field. An item gives the spelling, since a key may be a hash."""
        with self._database.read() as db:
            rows = db.execute(
                "SELECT field, count(*), min(item) FROM item_fields WHERE member = 0 "
                "GROUP BY field ORDER BY count(*) DESC, field LIMIT ?",
                [limit],
            ).fetchall()
            examples = self.many(example for _, _, example in rows).values()
        names = (composed(name) for item in examples for name in item.filterable)
        spelled = {self._database.key(name): name for name in names}
        return {spelled[key]: count for key, count, _ in rows}

    def links(self, image_ids: Iterable[int]) -> dict[int, dict[int, bool]]:
        """By image, the numbers of its items, each with whether the image is only a view of it."""
        clause, value = self._database.among("image_id", id_list(image_ids))
        query = f"SELECT image_id, item, made_by FROM item_images WHERE {clause} ORDER BY item"
        links: dict[int, dict[int, bool]] = defaultdict(dict)
        with self._database.read() as db:
            for image_id, number, made_by in db.execute(query, [value]):
                links[image_id][number] = links[image_id].get(number, True) and made_by == VIEW
        return dict(links)

    def of_images(self, image_ids: Iterable[int]) -> dict[int, list[Link]]:
        """For those of the images that belong to an item."""
        with self._database.read():
            links = self.links(image_ids)
            items = self.many({number for each in links.values() for number in each})
        return {
            image_id: [Link(items[number], is_view) for number, is_view in each.items()]
            for image_id, each in links.items()
        }

    def pictures(self, numbers: Iterable[int]) -> dict[int, Pictures]:
        """For each of the items, the images that are in the collection."""
        pictures = {number: Pictures([], []) for number in numbers}
        clause, value = self._database.among("item", id_list(pictures))
        query = (
            f"SELECT item, made_by, image_id FROM {_STORED_LINKS} WHERE {clause} "
            "ORDER BY item, made_by, place"
        )
        with self._database.read() as db:
            rows = db.execute(query, [value]).fetchall()
        seen = set()
        for number, made_by, image_id in rows:
            if (number, image_id) not in seen:
                seen.add((number, image_id))
                own, views = pictures[number]
                (views if made_by == VIEW else own).append(image_id)
        return pictures

    def views(self) -> Ids:
        """The images that are shoppers' photos, ascending."""
        query = f"SELECT DISTINCT image_id FROM {_STORED_LINKS} WHERE made_by = ? ORDER BY image_id"
        with self._database.read() as db:
            return np.fromiter((row[0] for row in db.execute(query, [VIEW])), np.int64)

    def kept(self, keep: Filter, images: Iterable[AnyImage]) -> list[AnyImage]:
        """The verdict of the store's query, for images that are at hand. They may be removed."""
        images = list(images)
        links = self.of_images(image.id for image in images)

        def is_kept(image: Image) -> bool:
            if image.id not in links:
                return keeps(keep, image, None)
            return any(keeps(keep, image, link.item) for link in links[image.id])

        return list(filter(is_kept, images))

    def select(self, clause: str, values: list[Any]) -> list[StoredItem]:
        with self._database.read() as db:
            rows = db.execute(f"SELECT {COLUMNS} FROM items WHERE {clause}", values).fetchall()
        return list(map(_item, rows))

    def _where(self, wanted: Wanted) -> Clause:
        clause, values = where_items(self._database, wanted.keep)
        if wanted.source_id is not None:
            clause += " AND source_id = ?"
            values.append(wanted.source_id)
        if wanted.image_id is not None:
            clause += " AND item IN (SELECT item FROM item_images WHERE image_id = ?)"
            values.append(wanted.image_id)
        return clause, values


def keeps(keep: Filter, image: Image, item: StoredItem | None) -> bool:
    """Whether a filter keeps an image as a picture of that item."""
    if keep.public and not (item and item.published):
        return False
    return keep.matches(image.name, *visible_fields(keep, image, item))


def visible_fields(keep: Filter, image: Image, item: StoredItem | None) -> list[dict[str, Any]]:
    """What a filter or a grouping sees: the item's fields, and unless it is public the image's."""
    of_item = [item.filterable] if item else []
    return of_item if keep.public else [*of_item, image.fields]


def no_such_item(item_id: str) -> NotFound:
    return NotFound(f"There is no item {item_id!r}.")


def _item(row: Sequence[Any]) -> StoredItem:
    *plain, in_stock, published, fields, variants = row
    number, item_id, source_id, given_id, title, url, price, currency = plain
    return StoredItem(
        number=number,
        id=item_id,
        source_id=source_id,
        given_id=given_id,
        title=title,
        url=url,
        price=price,
        currency=currency,
        in_stock=None if in_stock is None else bool(in_stock),
        published=bool(published),
        fields=json.loads(fields),
        variants=json.loads(variants),
    )
