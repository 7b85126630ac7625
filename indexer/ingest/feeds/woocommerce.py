"""WooCommerce's product export. A variation's row names its parent by SKU, or as `id:123`."""

import html
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from indexer.catalogue.cell_values import availability, truth, whole
from indexer.ingest.feeds.cells import Prices, is_now_between, picture_list
from indexer.ingest.feeds.products import fields_of, variant, with_lists, word_list
from indexer.ingest.feeds.tables import Row, Table
from indexer.records import ItemDraft
from indexer.store.feeds import FeedOptions
from ticnn.types.metadata import Metadata

NAME = "WooCommerce"

PRICES = "regular price", "sale price"
_OWN_COLUMNS = ("regular price", "visibility in catalog", "is featured?")
_USUAL_COLUMNS = ("type", "published", "parent")
_USED = re.compile(r"(name|images|parent|sale price|regular price|in stock\?|attribute \d+ .*)$")
_OF_A_VARIANT = ("stock", "gtin, upc, ean, or isbn", "cost of goods")
_UPLOAD = re.compile(r"(https?://.+?)/wp-content/uploads/")
_JETPACK = re.compile(r"(?<=//)i\d\.wp\.com/")  # its proxy, which stands before the shop's host


def recognises(keys: Collection[str]) -> bool:
    """An export may hold only some of the columns."""
    has_own = any(key in keys for key in _OWN_COLUMNS)
    return "images" in keys and (has_own or all(key in keys for key in _USUAL_COLUMNS))


def shop_of(table: Table) -> str | None:
    """WordPress serves pictures from below its own address."""
    found = (_UPLOAD.match(picture) for row in table.rows for picture in _pictures(row))
    return next((_JETPACK.sub("", each[1]) for each in found if each), None)


def products(table: Table, options: FeedOptions) -> Iterator[ItemDraft]:
    rows = list(map(_unescaped, table.rows))
    prices = Prices(table, PRICES, "")
    parents = [row for row in rows if not _is_variation(row)]
    variations = _variations(table, parents, rows)
    keys = [key for key in table.columns if not _USED.match(key)]
    for parent in parents:
        product_id = parent.get("id", "sku", "name")
        if not product_id:
            table.note(parent, "It has no ID, SKU or name, and was left out.")
            continue
        own = variations[parent.place]
        is_published = _is_enabled(parent)
        # A draft's variations are drafts too, and its owner still wants to see them.
        offered = [row for row in own if _is_enabled(row) or not is_published]
        fields = fields_of(table, parent, keys) | _attributes(parent, as_lists=True)
        is_listed = parent.get("visibility in catalog").casefold() != "hidden"
        yield ItemDraft(
            id=product_id,
            title=html.unescape(parent.get("name")),
            url=_link(parent, options.shop_url),
            currency=options.currency,
            in_stock=False if own and not offered else None,
            published=is_published and is_listed,
            fields=with_lists(table, parent, fields, "categories", "tags"),
            variants=[
                _variant(table, prices, row, parent) for row in (offered if own else [parent])
            ],
            pictures=[*_pictures(parent)],
        )


def _unescaped(row: Row) -> Row:
    """The export puts an apostrophe before what a spreadsheet would take for a formula."""
    cells = {key: re.sub(r"^'(?=[=+@-])", "", cell) for key, cell in row.cells.items()}
    return Row(row.place, cells | ({"id": whole(cells["id"])} if "id" in cells else {}))


def _is_variation(row: Row) -> bool:
    kind = row.get("type").casefold()
    return "variation" in kind if kind else bool(row.get("parent"))


def _is_enabled(row: Row) -> bool:
    """1 is published, 0 private, -1 a draft and 2 pending."""
    return bool(truth(row.get("published") or "1"))


def _variations(table: Table, parents: list[Row], rows: list[Row]) -> dict[str, list[Row]]:
    """By their parent's place."""
    by_reference = {row.get("id"): row for row in parents}
    by_reference |= {f"id:{row.get('id')}": row for row in parents}
    by_reference |= {row.get("sku"): row for row in parents}
    by_reference.pop("", None)
    variations = defaultdict(list)
    for row in filter(_is_variation, rows):
        parent = by_reference.get(row.get("parent"))
        if parent:
            variations[parent.place].append(row)
        else:
            table.note(row, f"Its parent {row.get('parent')!r} is not in the feed.")
    return variations


def _variant(table: Table, prices: Prices, row: Row, parent: Row) -> Metadata:
    regular = prices.of(row, "regular price")
    dates = row.get("date sale price starts"), row.get("date sale price ends")
    is_on_sale = is_now_between(table, row, *dates)
    sale = prices.of(row, "sale price") if is_on_sale else None
    is_variation = row is not parent
    fields = fields_of(table, row, _OF_A_VARIANT) | _attributes(row) if is_variation else {}
    return variant(
        fields,
        sku=row.get("sku"),
        price=regular if sale is None else sale,
        regular_price=None if sale is None else regular,
        in_stock=availability(row.get("in stock?") or parent.get("in stock?")),
        picture=next(iter(_pictures(row)), None) if is_variation else None,
    )


def _attributes(row: Row, *, as_lists: bool = False) -> Metadata:
    attributes: Metadata = {}
    for key, name in row.cells.items():
        found = re.fullmatch(r"(attribute \d+) name", key)
        values = word_list(row.get(f"{found[1]} value(s)")) if found else []
        if values:
            attributes[name] = [*values] if as_lists else values[0]
    return attributes


def _pictures(row: Row) -> list[str]:
    return picture_list(row.get("images"))


def _link(row: Row, shop_url: str | None) -> str | None:
    """WordPress redirects a post's number to its permalink."""
    if row.get("id").isdecimal():
        return f"{shop_url or ''}/?post_type=product&p={row.get('id')}"
    return row.get("external url") or None
