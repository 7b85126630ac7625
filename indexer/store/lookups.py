"""The rows that filters look up. They follow from the table of images."""

import json
from collections.abc import Mapping
from unicodedata import is_normalized

from indexer.store.backend import Backend
from indexer.store.images import PAGE, Images, file_facts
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
    """Add a row for each value, and for each member of a list."""
    rows = []
    for image_id, metadata in by_image.items():
        by_field: dict[str, list[Scalar]] = {}
        for field, value in metadata.items():
            by_field.setdefault(composed(field), []).extend(members(value))
        for field, values in by_field.items():
            for number, each in enumerate(values):
                text = None if isinstance(each, float) else database.key(composed(as_text(each)))
                rows.append((image_id, database.key(field), text, as_number(each), number))
    with database.write() as db:
        db.executemany("INSERT INTO fields VALUES (?, ?, ?, ?, ?)", rows)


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
    images = Images(database)
    with database.read() as db:
        fields = db.execute(
            "SELECT field, count(*), min(image_id) FROM fields WHERE member = 0 "
            "GROUP BY field ORDER BY count(*) DESC, field LIMIT ?",
            [MOST_FIELDS],
        ).fetchall()
        summaries = []
        for key, total, example in fields:
            names = map(composed, images.get(example).fields)
            name = next(name for name in names if database.key(name) == key)
            common = db.execute(
                "SELECT text, number, count(DISTINCT image_id) AS uses, min(image_id) FROM fields "
                "WHERE field = ? GROUP BY text, number "
                "ORDER BY uses DESC, number IS NULL, number, text LIMIT ?",
                [key, most_values],
            ).fetchall()
            values = [
                ValueCount(number if text is None else _spelled(database, holder, text), uses)
                for text, number, uses, holder in common
            ]
            summaries.append(FieldSummary(name, total, values))
    return summaries


def _spelled(database: Backend, holder: int, key: str) -> Scalar:
    fields = Images(database).get(holder).fields
    values = (each for value in fields.values() for each in members(value))
    return next(each for each in values if database.key(composed(as_text(each))) == key)
