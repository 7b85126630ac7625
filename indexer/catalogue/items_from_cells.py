"""An item from the rows of a table that share a key. Several rows are its variants."""

import re
from collections.abc import Mapping, Sequence

from indexer.records import ItemDraft
from ticnn.types.metadata import Metadata, Scalar, as_number, folded, split_currency

# The columns that each standard field is read from, in any case. The first that a row has counts.
COLUMNS = {
    "title": ("title", "product title", "product name", "name"),
    "url": ("url", "link", "product url"),
    "price": ("price",),
    "currency": ("currency",),
    "in_stock": ("in stock", "availability", "available"),
    "published": ("published", "status"),
}
_YES = dict.fromkeys(("true", "yes", "y", "1"), True)
_NO = dict.fromkeys(("false", "no", "n", "0"), False)
IN_STOCK = _YES | _NO | {"in stock": True, "out of stock": False, "sold out": False}
_HIDDEN = dict.fromkeys(("draft", "archived", "private", "hidden", "-1"), False)
PUBLISHED = _YES | _NO | _HIDDEN | {"active": True, "published": True}
CURRENCY_CODES = {"€": "EUR", "£": "GBP", "US$": "USD"}  # other signs stand for several


def draft_of(
    key: str, rows: Sequence[Mapping[str, str]], pictures: Sequence[int | str]
) -> ItemDraft:
    """What the rows agree on is the item's. An empty cell agrees with any other."""
    read = list(map(_read, rows))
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
        published=any(row.get("published") is not False for row in read),
        fields={name: value for name, value in shared.items() if name != "published"},
        variants=variants if differing else [],
        pictures=pictures,
    )


def _read(cells: Mapping[str, str]) -> dict[str, Scalar]:
    """A row with its standard fields under their own names, and the other cells as they are."""
    rest = {column: cell for column, cell in cells.items() if cell}
    by_spelling = {_spelling(column): column for column in rest}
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
    """None for a cell that is no value of that field, such as a book's year under `published`."""
    if name == "price":
        return as_number(cell)
    if name == "in_stock":
        return IN_STOCK.get(_spelling(cell))
    if name == "published":
        return PUBLISHED.get(_spelling(cell))
    return cell


def _spelling(text: str) -> str:
    return re.sub(r"[\s_]+", " ", folded(text)).strip()
