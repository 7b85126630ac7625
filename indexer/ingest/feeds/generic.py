"""Any other table. The user names its columns of pictures, and the rest go by their usual names."""

from collections.abc import Iterator
from contextlib import suppress

from indexer.catalogue.cell_values import availability, is_published
from indexer.catalogue.items_from_cells import COLUMNS, draft_of
from indexer.ingest.feeds.cells import Prices, currency_in, picture_list
from indexer.ingest.feeds.products import LONGEST_FIELD, grouped
from indexer.ingest.feeds.tables import Row, Table, key_of
from indexer.records import ItemDraft
from indexer.sources.web import urls
from indexer.store.feeds import FeedOptions
from ticnn.types.errors import SourceError

NAME = "table"

ID = "id", "product id", "item id", "handle", "sku", *COLUMNS["url"], *COLUMNS["title"]
STOCK = *COLUMNS["in_stock"], "stock", "quantity"
_READ_HERE = ("price", "currency", *COLUMNS["in_stock"])


def products(table: Table, options: FeedOptions) -> Iterator[ItemDraft]:
    pictures = list(map(key_of, options.image_columns))
    usual = (key for key in ID if key in table.columns and key not in pictures)
    key = key_of(options.key_column or "") or next(usual, "")
    prices = Prices(table, ["price"], "." if table.is_json else None)

    def pictures_of(row: Row) -> list[str]:
        return [each for column in pictures for each in picture_list(row.get(column))]

    def id_of(row: Row) -> str:
        return row.get(key) if key else _bare(next(iter(pictures_of(row)), ""))

    def cells_of(row: Row) -> dict[str, str]:
        own = {
            "price": prices.of(row, "price"),
            "currency": currency_in(row.get("currency").upper() or row.get("price"))
            or options.currency,
            "in_stock": availability(row.get(*STOCK)),
        }
        return {
            table.columns[column]: cell[:LONGEST_FIELD]
            for column, cell in row.cells.items()
            if column not in pictures and column not in _READ_HERE
        } | {name: str(value) for name, value in own.items() if value is not None}

    for product_id, rows in grouped(table, id_of, table.columns.get(key, "picture")).items():
        offered = [row for row in rows if is_published(row.cells) is not False]
        references = [each for row in offered or rows for each in pictures_of(row)]
        yield draft_of(product_id, list(map(cells_of, rows)), references)


def _bare(picture: str) -> str:
    """A picture stands for its product, so a new version must not make another product."""
    with suppress(SourceError):
        return urls.picture_path(urls.parse(picture))
    return picture
