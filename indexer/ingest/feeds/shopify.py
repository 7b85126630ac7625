"""Shopify's product export. Each pair of names is a column's older and its newer one.

A product's rows share a handle. The first has the product's own columns, and each later one
adds a variant, a picture, or both.
"""

import re
from collections.abc import Collection, Iterator
from urllib.parse import quote

from indexer.catalogue.cell_values import count, truth
from indexer.ingest.feeds.cells import Prices
from indexer.ingest.feeds.products import fields_of, grouped, variant, with_lists
from indexer.ingest.feeds.tables import Row, Table
from indexer.records import ItemDraft
from indexer.store.feeds import FeedOptions
from ticnn.types.metadata import Metadata

NAME = "Shopify"

HANDLE = "handle", "url handle"
PICTURE = "image src", "product image url"
VARIANT_PICTURE = "variant image", "variant image url"
PUBLISHED = "published", "published on online store"
SKU = "variant sku", "sku"
PRICE = "variant price", "price"
TRACKER = "variant inventory tracker", "inventory tracker"
QUANTITY = "variant inventory qty", "inventory quantity"
POLICY = "variant inventory policy", "continue selling when out of stock"

_OF_A_VARIANT = re.compile(
    r"variant |barcode|price|compare.at price|cost per item|inventory |weight |unit price "
    r"|charge tax|tax code|requires shipping|fulfillment service|continue selling"
)
_READ_APART = re.compile(r"title$|option\d |image (position|alt text)$")
_USED = frozenset([*HANDLE, *PICTURE, *VARIANT_PICTURE, *SKU, *PRICE])


def recognises(keys: Collection[str]) -> bool:
    return any(key in keys for key in HANDLE) and any(key in keys for key in PICTURE)


def products(table: Table, options: FeedOptions) -> Iterator[ItemDraft]:
    prices = Prices(table, PRICE, ".")
    others = [key for key in table.columns if key not in _USED and not _READ_APART.match(key)]
    of_variants = [key for key in others if _OF_A_VARIANT.match(key)]
    of_products = [key for key in others if key not in of_variants]
    for handle, rows in grouped(table, lambda row: row.get(*HANDLE), "handle").items():
        first = next((row for row in rows if row.get("title")), rows[0])
        variants = [
            variant(
                fields_of(table, row, of_variants) | _options(first, row),
                sku=row.get(*SKU).removeprefix("'"),  # which keeps a spreadsheet from dropping 0s
                price=prices.of(row, *PRICE),
                in_stock=_is_in_stock(table, row),
                picture=row.get(*VARIANT_PICTURE),
            )
            for row in rows
            if row.get("option1 value", *SKU, *PRICE)
        ]
        by_position = sorted(rows, key=lambda row: count(row.get("image position")) or len(rows))
        yield ItemDraft(
            id=handle,
            title=first.get("title"),
            url=f"{options.shop_url or ''}/products/{quote(handle, safe='')}",
            currency=options.currency,
            published=_is_published(table, first),
            fields=with_lists(table, first, fields_of(table, first, of_products), "tags"),
            variants=variants,
            pictures=[row.get(*PICTURE) for row in by_position if row.get(*PICTURE)],
        )


def _is_published(table: Table, first: Row) -> bool:
    """Empty cells mean yes. A product whose first row is lost could be a draft."""
    is_first = bool(first.get("title")) or "title" not in table.columns
    is_active = first.get("status").casefold() in ("", "active")
    is_online = truth(first.get(*PUBLISHED) or "true")
    if is_online is None:
        table.note(first, f"{first.get(*PUBLISHED)[:50]!r} is not TRUE, so it is unpublished.")
    return is_first and is_active and bool(is_online)


def _options(first: Row, row: Row) -> Metadata:
    """Only the first row names them. A product without options has one called Title."""
    pairs = [(first.get(f"option{n} name"), row.get(f"option{n} value")) for n in (1, 2, 3)]
    return {name: value for name, value in pairs if name and value and value != "Default Title"}


def _is_in_stock(table: Table, row: Row) -> bool | None:
    """The export of a shop with several locations has no quantities."""
    policy = row.get(*POLICY)
    is_untracked = any(key in table.columns for key in TRACKER) and not row.get(*TRACKER)
    if is_untracked or policy.casefold() == "continue" or truth(policy):
        return True
    quantity = count(row.get(*QUANTITY))
    return None if quantity is None else quantity > 0
