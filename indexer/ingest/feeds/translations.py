"""WooCommerce's export in a shop's own language.

It translates the columns' names, but keeps their order and the words in their cells.
"""

from collections.abc import Collection

from indexer.catalogue.cell_values import PUBLISHED_COLUMNS, whole
from indexer.ingest.feeds.products import word_list
from indexer.ingest.feeds.tables import Row, Table
from ticnn.types.errors import SourceError

FEWEST_COLUMNS = 38  # of an export of all columns

_TYPES = {"simple", "variable", "variation", "grouped", "external"}
_VISIBILITIES = {"visible", "catalog", "search", "hidden"}
_TAX_STATUSES = {"taxable", "shipping", "none"}
_STATUSES = {"1", "0", "-1", "'-1", "2"}
_FIRST_COLUMNS = 8  # which hold the type and the visibility
_MEASURES = 4  # weight, length, width and height, each with its unit in brackets

# Each column's distance from one that can be told in any language. Newer versions have more
# columns between these three runs.
_FROM_TYPE = {"id": -1, "type": 0, "sku": 1}
_FROM_VISIBILITY = {
    "name": -3,
    "published": -2,
    "visibility in catalog": 0,
    "date sale price starts": 3,
    "date sale price ends": 4,
    "tax status": 5,
    "in stock?": 7,
    "stock": 8,
}
_FROM_WEIGHT = {
    "sale price": 6,
    "regular price": 7,
    "categories": 8,
    "tags": 9,
    "images": 11,
    "parent": 14,
    "external url": 18,
}


def is_header(keys: Collection[str]) -> bool:
    return len(keys) >= FEWEST_COLUMNS and sum(key.endswith(")") for key in keys) >= _MEASURES


def in_english(table: Table) -> Table:
    """Such an export with the English keys, and any other table as it is.

    Its fields keep the shop's own names.
    """
    keys = list(table.columns)
    if "visibility in catalog" in keys or any(key in PUBLISHED_COLUMNS for key in keys):
        return table
    kind = _first_of(table, keys[:_FIRST_COLUMNS], _TYPES)
    visibility = _first_of(table, keys[:_FIRST_COLUMNS], _VISIBILITIES)
    if kind is None or visibility is None:
        return table
    has_unit = [key.endswith(")") for key in keys]
    starts = (n for n in range(len(keys)) if has_unit[n : n + _MEASURES] == [True] * _MEASURES)
    weight = next(starts, len(keys))
    runs = (kind, _FROM_TYPE), (visibility, _FROM_VISIBILITY), (weight, _FROM_WEIGHT)
    places = {name: start + distance for start, run in runs for name, distance in run.items()}
    if all(0 <= place < len(keys) for place in places.values()):
        renamed = _renamed(table, {keys[place]: name for name, place in places.items()})
        has_statuses = _values(renamed, "published") <= _STATUSES
        if has_statuses and _values(renamed, "tax status") <= _TAX_STATUSES:
            return renamed
    raise SourceError(
        "It is a WooCommerce export in another language, with only some of its columns, so its "
        "drafts cannot be told. Export all columns, or export it in English."
    )


def _first_of(table: Table, keys: list[str], words: set[str]) -> int | None:
    """The place of the first column in which most rows start with one of these words."""
    for place, key in enumerate(keys):
        fitting = sum(not words.isdisjoint(word_list(row.get(key))[:1]) for row in table.rows)
        if 2 * fitting > len(table.rows):
            return place
    return None


def _values(table: Table, key: str) -> set[str]:
    return {whole(row.get(key)) for row in table.rows} - {""}


def _renamed(table: Table, english: dict[str, str]) -> Table:
    columns = {english.get(key, key): column for key, column in table.columns.items()}
    rows = [
        Row(row.place, {english.get(key, key): cell for key, cell in row.cells.items()})
        for row in table.rows
    ]
    return Table(columns, rows, table.problems)
