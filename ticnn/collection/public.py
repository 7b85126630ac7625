"""A collection as a shopper may see it."""

from dataclasses import replace
from typing import Any, SupportsIndex

from indexer.store.items import no_such_item
from indexer.store.preferences import FOR_ITEMS, PUBLIC_FIELDS
from ticnn.arguments import filter_texts, words
from ticnn.collection.searching import Searching
from ticnn.pictures import Picture
from ticnn.searches import BY_PICTURE, BY_WORDS, SearchKind
from ticnn.types.errors import Forbidden
from ticnn.types.filters import Filter
from ticnn.types.items import STANDARD_FIELDS, Item
from ticnn.types.metadata import composed
from ticnn.types.results import Result, Results
from ticnn.types.search_options import parameters

# Only what is listed passes, so an option or a field that is added later starts out private.
OPTIONS = (
    *("k", "rerank", "box", "filter", "group_by"),
    *("min_score", "min_confidence", "verified_only", "log", "visit"),
)
RESULT_FIELDS = (
    *("id", "thumbnail_url", "width", "height", "score", "distance"),
    *("confidence", "fused_score", "verified", "inliers", "outline", "query_outline"),
)


class PublicView:
    """It finds only published items, and shows only their public fields.

    A result has no name, path, metadata or file facts, and a search gives no warning, since one
    may quote a private field. If the collection has never had an item, it finds every image.
    """

    def __init__(self, collection: Searching) -> None:
        self._collection = collection
        self._store = collection._engine.store

    def search(
        self, query: Picture, k: SupportsIndex = 10, rerank: bool | None = None, **options: Any
    ) -> Results:
        """As `Collection.search`."""
        picture = self._collection._bytes(query)
        return self._find(BY_PICTURE, picture, {"k": k, "rerank": rerank, **options})

    def search_text(self, text: str, k: SupportsIndex = 10, **options: Any) -> Results:
        """As `Collection.search_text`."""
        return self._find(BY_WORDS, words(text), {"k": k, **options})

    def item(self, id: str) -> Item:
        """An item that is not published raises the same `NotFound` as one that does not exist."""
        item = self._store.items.get(id)
        if not item.published:
            raise no_such_item(id)
        return _public_item(item.as_item(), self._fields())

    def shows(self, image_id: int) -> bool:
        """Whether a search may give this image."""
        with self._store.snapshot():
            if not self._only_items():
                return True
            links = self._store.items.of_images([image_id]).get(image_id, [])
        return any(item.published and not is_view for item, is_view in links)

    def _find(self, kind: SearchKind, subject: bytes | str, given: dict[str, Any]) -> Results:
        public = self._fields()
        keep = Filter.parse(filter_texts(given.get("filter")))
        _refuse_private(kind, given, keep, public)
        keep = replace(keep, public=bool(keep) or self._only_items())
        # Without items, a grouping would go by the images' own metadata.
        group_by = given.get("group_by") if keep.public else None
        options = given | {"filter": keep, "group_by": group_by}
        found = self._collection._find(kind, subject, **options)

        results = Results()
        results.search_id = found.search_id
        for full in found:
            if keep.public or full.item is None:  # else the first items have just arrived
                shown = {name: getattr(full, name) for name in RESULT_FIELDS}
                item = full.item and _public_item(full.item, public)
                result = Result(**shown, name="", metadata={}, item=item)
                results.append(result._shown_by(self._collection.thumbnail))
        return results

    def _only_items(self) -> bool:
        """Losing its last item must not open a collection's other images to the public."""
        return self._store.items.any() or self._store.preferences.get(FOR_ITEMS, False)

    def _fields(self) -> list[str]:
        return [*STANDARD_FIELDS, *self._store.preferences.get(PUBLIC_FIELDS, [])]


def _refuse_private(
    kind: SearchKind, given: dict[str, Any], keep: Filter, public: list[str]
) -> None:
    """The message is the same whether or not a private field of that name exists."""
    for each in parameters(kind.verb):
        if each.name not in OPTIONS and given.get(each.name) not in (None, each.default):
            raise Forbidden(f"A public search does not take the option {each.name}.")
    named = [condition.field for condition in keep.conditions]
    if any(
        composed(str(field)) not in public
        for field in filter(None, [*named, given.get("group_by")])
    ):
        raise Forbidden(f"A public search can filter and group only by: {', '.join(public)}.")


def _public_item(full: Item, public: list[str]) -> Item:
    shown = {name: value for name, value in full.fields.items() if composed(name) in public}
    return replace(full, fields=shown)
