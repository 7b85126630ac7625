"""An item from the rows of a table that share a key. Several rows are its variants."""

from collections.abc import Mapping, Sequence

from indexer.catalogue.cell_values import (
    CURRENCY_CODES,
    availability,
    is_published,
    publication,
    spelling,
)
from indexer.records import ItemDraft
from ticnn.types.metadata import Metadata, Scalar, as_number, split_currency

# The columns that each standard field is read from, in any case. The first that a row has counts.
COLUMNS = {
    "title": ("title", "product title", "product name", "name"),
    "url": ("url", "link", "product url"),
    "price": ("price",),
    "currency": ("currency",),
    "in_stock": ("in stock", "availability", "available"),
}


def draft_of(
    key: str, rows: Sequence[Mapping[str, str]], pictures: Sequence[int | str]
) -> ItemDraft:
    """What the rows agree on is the item's. An empty cell agrees with any other.

    The unpublished variants of a published item are left out.
    """
    verdicts = list(map(is_published, rows))
    published = True in verdicts or False not in verdicts
    offered = (row for row in rows if not published or is_published(row) is not False)
    read = list(map(_read, offered))
    values: dict[str, list[Scalar]] = {}
    for row in read:
        for name, value in row.items():
            values.setdefault(name, []).append(value)
    differing = {name for name, each in values.items() if len(set(each)) > 1}
    first = {name: value for row in reversed(read) for name, value in row.items()}
    variants: list[Metadata] = [
        {name: row[name] for name in row if name in differing} for row in read
    ]
    shared = {name: first[name] for name in values if name not in differing}
    return ItemDraft(
        key,
        title=str(first.get("title", "")),
        url=str(first.get("url", "")),
        price=as_number(shared.get("price")),
        currency=str(first.get("currency", "")),
        in_stock=any(values["in_stock"]) if "in_stock" in values else None,
        published=published,
        fields={**shared},
        variants=variants if differing else [],
        pictures=pictures,
    )


def _read(cells: Mapping[str, str]) -> dict[str, Scalar]:
    """A row with its standard fields under their own names, and the other cells as they are."""
    rest = {
        column: cell for column, cell in cells.items() if cell and publication(column, cell) is None
    }
    by_spelling = {spelling(column): column for column in rest}
    standard: dict[str, Scalar] = {}
    for name, spellings in COLUMNS.items():
        for column in filter(None, map(by_spelling.get, spellings)):
            if name not in standard and (value := _value(name, rest[column])) is not None:
                standard[name] = value
                if name == "price" and (sign := split_currency(rest[column])[1]):
                    rest.setdefault("currency", CURRENCY_CODES.get(sign, sign))
                    by_spelling.setdefault("currency", "currency")
                del rest[column]
    return {column: cell for column, cell in rest.items() if column not in COLUMNS} | standard


def _value(name: str, cell: str) -> Scalar:
    """None for a cell that is no value of that field, such as "on request" for a price."""
    if name == "price":
        return as_number(cell)
    if name == "in_stock":
        return availability(cell.strip())
    return cell
