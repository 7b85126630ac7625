"""What the readers of the formats share. Each gives drafts whose pictures are still cells' text."""

import re
from collections.abc import Callable, Iterable

from indexer.ingest.feeds.tables import Row, Table
from ticnn.types.metadata import Metadata

LONGEST_FIELD = 1000  # characters. A description is cut there
PICTURE = "picture"  # a variant's own


def grouped(table: Table, id_of: Callable[[Row], str], what: str) -> dict[str, list[Row]]:
    """The rows of each product, wherever they stand. `what` names an id in a message."""
    groups: dict[str, list[Row]] = {}
    for row in table.rows:
        product_id = id_of(row)
        if product_id:
            groups.setdefault(product_id, []).append(row)
        else:
            table.note(row, f"It has no {what}, and was left out.")
    return groups


def fields_of(table: Table, row: Row, keys: Iterable[str]) -> Metadata:
    """These cells, under their columns' own spelling."""
    return {table.columns[key]: row.cells[key][:LONGEST_FIELD] for key in keys if key in row.cells}


def variant(fields: Metadata, **own: str | float | bool | None) -> Metadata:
    return fields | {name: value for name, value in own.items() if value not in (None, "")}


def word_list(cell: str) -> list[str]:
    """Tags or categories. WooCommerce escapes a comma inside one."""
    words = (word.strip().replace("\\,", ",") for word in re.split(r"(?<!\\),", cell))
    return [word for word in words if word]


def with_lists(table: Table, row: Row, fields: Metadata, *keys: str) -> Metadata:
    """The fields, with those of these columns as lists, so that a filter can name one word."""
    lists: Metadata = {
        table.columns[key]: [*word_list(row.cells[key][: 4 * LONGEST_FIELD])]
        for key in keys
        if key in row.cells
    }
    return fields | lists
