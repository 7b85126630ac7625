"""Google Merchant feeds. Each row is a variant, and `item_group_id` names its product."""

from collections.abc import Collection, Iterator

from indexer.catalogue.cell_values import availability, is_published
from indexer.ingest.feeds.cells import Prices, currency_in, is_now_between, picture_list
from indexer.ingest.feeds.products import fields_of, grouped, variant
from indexer.ingest.feeds.tables import Row, Table
from indexer.records import ItemDraft
from indexer.store.feeds import FeedOptions
from ticnn.types.metadata import Metadata

NAME = "Google Merchant"

PICTURES = "image link", "additional image link"
PRICES = "price", "sale price"
_USED = frozenset(["id", "item group id", "title", "link", *PICTURES, *PRICES])


def recognises(keys: Collection[str]) -> bool:
    return "id" in keys and "image link" in keys


def products(table: Table, options: FeedOptions) -> Iterator[ItemDraft]:
    prices = Prices(table, PRICES, ".")
    keys = [key for key in table.columns if key not in _USED]
    groups = grouped(table, lambda row: row.get("item group id", "id"), "id")
    for product_id, all_rows in groups.items():
        offered = [row for row in all_rows if _is_offered(table, row)]
        rows = offered or all_rows
        first = rows[0]
        differing = [key for key in keys if _differs(rows, key)]
        shared = [key for key in keys if not _differs(rows, key)]
        further = [each for row in rows for each in picture_list(row.get("additional image link"))]
        yield ItemDraft(
            id=product_id,
            title=first.get("item group title", "title"),
            url=first.get("link") or None,
            currency=currency_in(first.get("price")) or options.currency,
            published=bool(offered),
            fields=fields_of(table, first, shared),
            variants=[_variant(table, prices, row, differing) for row in rows],
            pictures=[*filter(None, (row.get("image link") for row in rows)), *further],
        )


def _differs(rows: list[Row], key: str) -> bool:
    """Then the column belongs to the variants. An empty cell after the first agrees with it."""
    return any(row.get(key) not in ("", rows[0].get(key)) for row in rows)


def _is_offered(table: Table, row: Row) -> bool:
    """Google has no column for drafts, but a shop's own table with its columns may."""
    is_held = row.get("pause").casefold() == "all" or is_published(row.cells) is False
    return not is_held and is_now_between(table, row, "", row.get("expiration date"))


def _variant(table: Table, prices: Prices, row: Row, keys: list[str]) -> Metadata:
    regular = prices.of(row, "price")
    start, _, end = row.get("sale price effective date").partition("/")
    is_on_sale = is_now_between(table, row, start.strip(), end.strip())
    sale = prices.of(row, "sale price") if is_on_sale else None
    return variant(
        fields_of(table, row, keys),
        id=row.get("id"),
        title=row.get("title"),
        url=row.get("link"),
        price=sale or regular,  # some programs write 0.00 for no sale
        regular_price=regular if sale else None,
        in_stock=availability(row.get("availability")),
        picture=row.get("image link"),
    )
