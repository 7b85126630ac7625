"""Items: products with their fields and pictures."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from indexer.records import ItemDraft, StoredItem
from indexer.store.items import Wanted
from indexer.store.lookups import MOST_FIELDS
from indexer.store.preferences import PUBLIC_FIELDS
from ticnn.arguments import Filters, ImageOrId, Names, id_of
from ticnn.collection.base import filter_of
from ticnn.collection.public import PublicView
from ticnn.collection.searching import Searching
from ticnn.item_arguments import field_names, item_id, item_values, picture_list
from ticnn.item_listing import ItemListing
from ticnn.types.errors import InvalidInput, NotFound, unknown_choice
from ticnn.types.items import (
    ID_FIELD,
    PUBLISHED_FIELD,
    STANDARD_FIELDS,
    Item,
    ItemDetails,
    ItemField,
    ItemPage,
)
from ticnn.types.metadata import composed


class Items(ItemListing, Searching):
    def item(self, id: str | Item) -> ItemDetails:
        """The item with this id. Raises `NotFound` if there is none."""
        store = self._engine.store
        with store.snapshot():
            return self._details([store.items.get(item_id(id))])[0]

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
        store = self._engine.store
        keep = filter_of(prefix, contains, filter).named(id)
        if limit < 1 or offset < 0:
            raise InvalidInput("limit must be at least 1, and offset at least 0.")
        with store.snapshot():
            sources = {each.name: each.id for each in store.sources.all().values()}
            if source is not None and source not in sources:
                raise unknown_choice("source", source, sources)
            source_id = None if source is None else sources[source]
            wanted = Wanted(keep, source_id, None if image is None else id_of(image))
            found = store.items.page(wanted, after or 0, offset, limit + 1)
            total = store.items.count(wanted)
            details = self._details(found[:limit])
        warnings = [] if after else self._engine.filter_warnings(keep, found=total > 0)
        following = found[limit - 1].number if len(found) > limit else None
        return ItemPage(details, total, following, self._warn(warnings))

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
        store = self._engine.store
        with store.transaction():
            if images is not None:
                pictures: list[int | str] = list(map(self._picture_id, picture_list(images)))
            else:
                pictures = store.item_edits.listed(item_id(id))
            item = store.item_edits.put(ItemDraft(item_id(id), **values, pictures=pictures))
            return self._details([item])[0]

    def remove_item(self, id: str | Item) -> None:
        """Remove an item that comes from no feed. Its own pictures stay in the collection."""
        self._engine.store.item_edits.remove(item_id(id))

    def item_fields(self) -> list[ItemField]:
        """The fields that items have, with whether each is public. The public ones come first."""
        store = self._engine.store
        with store.snapshot():
            counts = store.items.field_counts(MOST_FIELDS)
            public = [*STANDARD_FIELDS, *store.preferences.get(PUBLIC_FIELDS, [])]
        names = [name for name in counts if name not in (ID_FIELD, PUBLISHED_FIELD)]
        return [
            ItemField(name, name in public, counts.get(name, 0))
            for name in dict.fromkeys([*public, *names])
        ]

    def set_public(self, fields: Names, public: bool = True) -> list[ItemField]:
        """Let search keys see some fields and filter by them, or with False no longer."""
        names = list(map(composed, field_names(fields)))
        store = self._engine.store
        with store.transaction():
            known = [each.name for each in self.item_fields() if each.name not in STANDARD_FIELDS]
            for name in names:
                if name in STANDARD_FIELDS and not public:
                    raise InvalidInput(f"The field {name!r} is always public.")
                if name not in STANDARD_FIELDS and name not in known:
                    raise unknown_choice("field", name, known or ["(items have no other fields)"])
            earlier = store.preferences.get(PUBLIC_FIELDS, [])
            chosen = {*earlier, *names} if public else {*earlier} - {*names}
            store.preferences.set(PUBLIC_FIELDS, sorted(chosen - {*STANDARD_FIELDS}))
            return self.item_fields()

    def public(self) -> PublicView:
        """The collection as a search key sees it."""
        return PublicView(self)

    def _picture_id(self, picture: int | str) -> int:
        if not isinstance(picture, str):
            return picture
        image = self._engine.store.images.named_in_any_form(picture)
        if image is None:
            raise NotFound(f"There is no image {picture!r}. Give its full name, or its id.")
        return image.id

    def _details(self, items: list[StoredItem]) -> list[ItemDetails]:
        store = self._engine.store
        pictures = store.items.pictures(item.number for item in items)
        sources = store.sources.all()
        return [
            ItemDetails(
                **item.as_item(),
                published=item.published,
                source=None if item.source_id is None else sources[item.source_id].name,
                variants=item.variants,
                pictures=pictures[item.number].own,
                views=pictures[item.number].views,
            )
            for item in items
        ]
