"""Items: products with their fields and pictures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any
from urllib.parse import quote

from ticnn.arguments import Filters, ImageOrId, Names, id_of
from ticnn.client.base import Base, query_parameters
from ticnn.connection import parsed
from ticnn.item_arguments import field_names, item_id, item_values, picture_list
from ticnn.item_listing import ItemListing
from ticnn.types.items import Item, ItemDetails, ItemField, ItemPage


class Items(ItemListing, Base):
    def item(self, id: str | Item) -> ItemDetails:
        """The item with this id. Raises `NotFound` if there is none."""
        return parsed(ItemDetails, self._ask("GET", _route(id)))

    def item_page(
        self,
        *,
        id: str | None = None,
        image: ImageOrId | None = None,
        prefix: str = "",
        contains: str = "",
        filter: Filters | None = None,
        source: str | None = None,
        limit: int = 100,
        after: int | None = None,
        offset: int = 0,
    ) -> ItemPage:
        """One page of those items, with their `total`. `after` is the previous page's `next`."""
        params = query_parameters(id=id, prefix=prefix, contains=contains, filter=filter)
        params |= query_parameters(source=source, image=None if image is None else id_of(image))
        params |= query_parameters(limit=limit, after=after, offset=offset)
        return parsed(ItemPage, self._ask("GET", "/v1/items", params=params))

    def put_item(
        self,
        id: str,
        images: Iterable[ImageOrId | str] | None = None,
        *,
        title: str = "",
        url: str | None = None,
        price: float | None = None,
        currency: str | None = None,
        in_stock: bool | None = None,
        published: bool = True,
        fields: Mapping[str, Any] | None = None,
        variants: Sequence[Mapping[str, Any]] = (),
    ) -> ItemDetails:
        """Make an item of some images, given by id or by name, or replace the one with this id.

        Without `images`, its pictures stay. An item of a feed can be changed only there.
        """
        values = item_values(
            fields,
            variants,
            title=title,
            url=url,
            price=price,
            currency=currency,
            in_stock=in_stock,
            published=published,
        )
        body = values | {"images": None if images is None else picture_list(images)}
        return parsed(ItemDetails, self._ask("PUT", _route(id), json=body))

    def remove_item(self, id: str | Item) -> None:
        """Remove an item that comes from no feed. Its own pictures stay in the collection."""
        self._connection.send("DELETE", _route(id))

    def item_fields(self) -> list[ItemField]:
        """The fields that items have, with whether each is public. The public ones come first."""
        return parsed(list[ItemField], self._ask("GET", "/v1/item-fields")["fields"])

    def set_public(self, fields: Names, public: bool = True) -> list[ItemField]:
        """Let search keys see some fields and filter by them, or with False no longer."""
        body = {"fields": field_names(fields), "public": bool(public)}
        return parsed(list[ItemField], self._ask("PATCH", "/v1/item-fields", json=body)["fields"])


def _route(item: str | Item) -> str:
    # A full stop is escaped too, or the id ".." would be taken for the folder above.
    return "/v1/items/" + quote(item_id(item), safe="").replace(".", "%2E")
