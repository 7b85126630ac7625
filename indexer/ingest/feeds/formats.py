"""From a feed's bytes to its products, by the format that its columns show."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from indexer.ingest.feeds import generic, merchant, shopify, translations, woocommerce
from indexer.ingest.feeds.cells import picture_list
from indexer.ingest.feeds.tables import Table, key_of, read_table
from indexer.records import ItemDraft
from indexer.store.feeds import FeedOptions
from model.imaging import has_media_ending
from ticnn.types.errors import Problem, SourceError

SAMPLED_ROWS = 100  # for a suggestion


class Catalogue(NamedTuple):
    format: str
    products: list[ItemDraft]  # their pictures are URLs and paths, as the feed spells them
    problems: list[Problem]  # each is named after its row or its product


def read_catalogue(data: bytes, options: FeedOptions) -> Catalogue:
    """Without the shop's address, a link that is derived starts with a slash."""
    named = [*options.image_columns, *filter(None, [options.key_column])]

    def is_header(keys: Collection[str]) -> bool:
        if options.image_columns and all(key_of(column) in keys for column in named):
            return True
        is_known = any(each.recognises(keys) for each in (shopify, woocommerce, merchant))
        return is_known or translations.is_header(keys)

    table = translations.in_english(read_table(data, is_header))
    keys = table.columns
    # Read as any other table, the rows of these two would lose their meaning.
    if shopify.recognises(keys):
        name, products = shopify.NAME, shopify.products
    elif woocommerce.recognises(keys):
        options = replace(options, shop_url=options.shop_url or woocommerce.shop_of(table))
        name, products = woocommerce.NAME, woocommerce.products
    elif merchant.recognises(keys) and {*map(key_of, named)} <= {*merchant.PICTURES}:
        name, products = merchant.NAME, merchant.products
    else:
        _check_columns(table, options, named)
        name, products = generic.NAME, generic.products
    drafts = []
    for draft in products(table, options):
        if draft.title or draft.pictures:
            drafts.append(draft)
        else:  # such as a line of totals
            reason = "It has no title and no picture, and was left out."
            table.problems.append(Problem(draft.id[:100], reason))
    if not drafts:
        raise SourceError("It holds no products.")
    return Catalogue(name, drafts, table.problems)


def _check_columns(table: Table, options: FeedOptions, named: list[str]) -> None:
    if not table.rows:
        raise SourceError("It holds no products.")
    absent = [column for column in named if key_of(column) not in table.columns]
    if absent:
        raise SourceError(f"It has no column {absent[0]!r}. {_suggestion(table)}")
    if not options.image_columns:
        raise SourceError(
            f"Its columns are not those of Shopify, WooCommerce or Google. {_suggestion(table)}"
        )


def _suggestion(table: Table) -> str:
    keys = [
        key
        for row in table.rows[:SAMPLED_ROWS]
        for key, cell in row.cells.items()
        if any(has_media_ending(each.partition("?")[0]) for each in picture_list(cell)[:1])
    ]
    if not keys:
        return "Name the column of pictures with --image-column."
    flags = [f"--image-column {table.columns[key][:100]!r}" for key in dict.fromkeys(keys)]
    return f"These columns name pictures: {' '.join(flags[:10])}."
