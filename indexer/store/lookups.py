"""The rows that filters look up. They follow from the tables of images and items."""

import json
from collections.abc import Iterator, Mapping
from functools import cache, partial
from unicodedata import is_normalized

from indexer.records import StoredItem
from indexer.store.backend import Backend
from indexer.store.images import PAGE, Images, file_facts, id_list
from indexer.store.items import Items
from indexer.store.selection import ALL_FIELDS, has_items
from ticnn.types.description import FieldSummary, ValueCount
from ticnn.types.metadata import (
    Metadata,
    Scalar,
    as_number,
    as_text,
    composed,
    folded,
    members,
    split_currency,
    with_facts,
)

MOST_FIELDS = 500
MOST_VALUES = 1000


def index_fields(database: Backend, by_image: Mapping[int, Metadata]) -> None:
    with database.write() as db:
        db.executemany("INSERT INTO fields VALUES (?, ?, ?, ?, ?)", _rows(database, by_image))


def index_item_fields(database: Backend, items: list[StoredItem]) -> None:
    """Their earlier rows are replaced."""
    by_item = {item.number: item.filterable for item in items}
    clause, value = database.among("item", id_list(by_item))
    with database.write() as db:
        db.execute(f"DELETE FROM item_fields WHERE {clause}", [value])
        db.executemany("INSERT INTO item_fields VALUES (?, ?, ?, ?, ?)", _rows(database, by_item))


def _rows(database: Backend, by_holder: Mapping[int, Metadata]) -> Iterator[tuple[object, ...]]:
    """A row for each value, and for each member of a list."""
    for holder, metadata in by_holder.items():
        by_field: dict[str, list[Scalar]] = {}
        for field, value in metadata.items():
            by_field.setdefault(composed(field), []).extend(members(value))
        for field, values in by_field.items():
            for number, each in enumerate(values):
                text = None if isinstance(each, float) else database.key(composed(as_text(each)))
                yield holder, database.key(field), text, as_number(each), number


def reindex_fields(database: Backend, image_id: int) -> None:
    with database.write() as db:
        query = "SELECT metadata, facts, sidecar FROM images WHERE id = ?"
        db.execute("DELETE FROM fields WHERE image_id = ?", [image_id])
        for metadata, *facts in db.execute(query, [image_id]).fetchall():
            index_fields(database, {image_id: with_facts(json.loads(metadata), file_facts(*facts))})


def index_names(database: Backend, names: Mapping[int, str]) -> None:
    """An ASCII name needs no key."""
    rows = [
        (image_id, composed(name), folded(name))
        for image_id, name in names.items()
        if not name.isascii()
    ]
    if rows:
        with database.write() as db:
            db.executemany("INSERT INTO name_keys VALUES (?, ?, ?)", rows)


def upgrade_lookups(database: Backend, version: int) -> None:
    """Format 1 had no keys of names, and kept values in the Unicode form that they came in.

    In formats 1 and 2, a price with a currency had no number.
    """
    query = "SELECT id, name, metadata FROM images WHERE id > ? ORDER BY id LIMIT ?"
    with database.write() as db:
        if version == 1:
            db.execute("DELETE FROM name_keys")  # another process may have just done this
        page = db.execute(query, [0, PAGE]).fetchall()
        while page:
            if version == 1:
                index_names(database, {image_id: name for image_id, name, _ in page})
            for image_id, _, metadata in page:
                values = (
                    each for value in json.loads(metadata).values() for each in members(value)
                )
                has_price = any(split_currency(as_text(each))[1] for each in values)
                if has_price or not is_normalized("NFC", metadata):
                    reindex_fields(database, image_id)
            page = db.execute(query, [page[-1][0], PAGE]).fetchall()


def summarise_fields(database: Backend, most_values: int) -> list[FieldSummary]:
    """The most common fields first. An image gives the spelling, since a row may hold a hash."""
    with database.read() as db:
        rows = ALL_FIELDS if has_items(database) else "fields"
        holders = "count(*)" if rows == "fields" else "count(DISTINCT image_id)"
        fields = db.execute(
            f"SELECT field, {holders} AS uses, min(image_id) FROM {rows} WHERE member = 0 "
            "GROUP BY field ORDER BY uses DESC, field LIMIT ?",
            [MOST_FIELDS],
        ).fetchall()
        held_by = cache(partial(_held_by, database))
        summaries = []
        for key, total, example in fields:
            names = (composed(name) for name, _ in held_by(example))
            name = next(name for name in names if database.key(name) == key)
            common = db.execute(
                f"SELECT text, number, count(DISTINCT image_id) AS uses, min(image_id) FROM {rows} "
                "WHERE field = ? GROUP BY text, number "
                "ORDER BY uses DESC, number IS NULL, number, text LIMIT ?",
                [key, most_values],
            ).fetchall()
            values = []
            for text, number, uses, holder in common:
                value = number if text is None else _spelled(database, held_by(holder), text)
                values.append(ValueCount(value, uses))
            summaries.append(FieldSummary(name, total, values))
    return summaries


def _held_by(database: Backend, image_id: int) -> list[tuple[str, Scalar]]:
    """The fields of an image and of its items, each with every value that it has."""
    links = Items(database).of_images([image_id]).get(image_id, [])
    held = [Images(database).get(image_id).fields, *(link.item.filterable for link in links)]
    pairs = (pair for fields in held for pair in fields.items())
    return [(name, each) for name, value in pairs for each in members(value)]


def _spelled(database: Backend, held: list[tuple[str, Scalar]], key: str) -> Scalar:
    return next(each for _, each in held if database.key(composed(as_text(each))) == key)
