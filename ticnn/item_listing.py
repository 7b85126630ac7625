"""Going through all the items, written once for `Collection` and `Client`."""

from collections.abc import Callable, Iterator
from functools import partial

from ticnn.arguments import Filters
from ticnn.types.items import ItemDetails, ItemPage

PAGE_SIZE = 1000  # the most that the API gives


class ItemListing:
    item_page: Callable[..., ItemPage]

    def items(
        self,
        *,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        source: str | None = None,
    ) -> Iterator[ItemDetails]:
        """Iterate over the items that pass `filter`, and whose title or id holds each word."""
        fetch = partial(
            self.item_page, prefix=prefix, contains=contains, filter=filter, source=source
        )
        after: int | None = 0
        while after is not None:
            page = fetch(limit=PAGE_SIZE, after=after)
            yield from page.items
            after = page.next
