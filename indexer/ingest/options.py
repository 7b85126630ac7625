"""Checking what a batch job is asked to do."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from indexer.catalogue.joins import Join
from indexer.ingest.ray.address import check_address
from indexer.sources import open_source
from indexer.sources.locations import Web, is_feed, is_web, locate
from ticnn.types.environment import FeedSettings
from ticnn.types.errors import Forbidden, InvalidInput, unknown_choice
from ticnn.types.job_options import JobOptions, anywhere
from ticnn.types.metadata import check_name

ITEMS_BY = ("folder", "none")


def join_of(options: JobOptions) -> Join:
    return Join(tuple(options.image_column_list), options.key_column)


def names_a_feed(sources: Sequence[Path | str]) -> bool:
    return any(is_feed(locate(source)) for source in sources)


def check_options(options: JobOptions, sources: int, *, has_feed: bool = False) -> None:
    if options.metadata is None:
        has_columns = bool(options.image_column_list or options.key_column)
        if options.replace_metadata or (has_columns and not has_feed):
            raise InvalidInput("Columns and replacing are about a metadata file. Give one.")
    _check_shop(options, has_feed)
    if options.item_by not in (None, *ITEMS_BY):
        raise unknown_choice("way to make items", options.item_by, ITEMS_BY)
    if options.ray is not None:
        check_address(options.ray)
    if options.source_name is not None:
        if "/" in check_name(options.source_name):
            raise InvalidInput(f"The source name {options.source_name!r} may not hold a slash.")
        if sources != 1:
            raise InvalidInput("A source name names one source. Index them one at a time.")


def _check_shop(options: JobOptions, has_feed: bool) -> None:
    if (options.shop_url or options.currency) and not has_feed:
        raise InvalidInput("A shop's address and a currency are about a feed. Give one.")
    if options.currency and not re.fullmatch("[A-Za-z]{3}", options.currency):
        raise InvalidInput(f"A currency is a code such as EUR, not {options.currency!r}.")
    shop_url = options.shop_url
    if shop_url and not (is_web(shop_url) and re.fullmatch(r"\w+://[^\s/?#@][^\s?#@]*", shop_url)):
        raise InvalidInput("Write the shop's address as in https://shop.example.")


def check_job(sources: Sequence[Path | str], options: JobOptions) -> None:
    """It sends no request. A feed's host is looked up if a client has given it."""
    check_options(options, len(sources), has_feed=names_a_feed(sources))
    FeedSettings.from_environment()
    for location in map(locate, sources):
        if isinstance(location, Web):
            if options.allowed is not anywhere:
                _check_is_public(location)
        elif not (is_feed(location) and os.path.isfile(location)):
            open_source(location)


def _check_is_public(feed: Web) -> None:
    """For a prompt answer. The job checks again, on the address that it connects to."""
    from indexer.sources.web import urls
    from indexer.sources.web.guard import Guard, Refused

    url = urls.parse(feed.url)
    try:
        Guard(FeedSettings.from_environment().hosts).addresses(urls.host_of(url), urls.port_of(url))
    except Refused as error:
        raise Forbidden(str(error)) from None
    except OSError:
        raise InvalidInput(f"The host {url.host} was not found. Check the feed's URL.") from None
