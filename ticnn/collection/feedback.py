"""The search log, learning from corrections, and the addresses of public pictures."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, SupportsIndex

import numpy as np

from indexer.catalogue.picture_tokens import image_of, token_of
from indexer.catalogue.search_log import SELECTIONS, Listing, Recorder, judged
from indexer.grouping.misses import MissGroups
from indexer.ingest.uploads import store_upload
from indexer.store.searches import SearchTable, StoredSearch
from model.imaging import Box
from ticnn.arguments import ImageOrId, corners, id_of, whole_number
from ticnn.collection.items import Items
from ticnn.item_arguments import item_id
from ticnn.searches import BY_PICTURE, SearchKind, Subject
from ticnn.types.errors import Conflict, InvalidInput, TicnnError, unknown_choice
from ticnn.types.feedback import (
    LARGEST_PAGE,
    PAGE_SIZE,
    FeedbackState,
    SearchLog,
    Selection,
    logged_id,
)
from ticnn.types.items import Item
from ticnn.types.results import Results

log = logging.getLogger(__name__)

SWITCH = "search_log"  # the preference
PHOTO_SIDE = 800
GROUPING_SECONDS = 3.0


class Feedback(Items):
    def log_searches(self, enabled: bool = True) -> None:
        """Turn the search log on or off. The collection remembers it, and keeps what is logged."""
        if enabled and self._search_log is False:
            raise Conflict("TICNN_SEARCH_LOG is false, which keeps every log off. Unset it first.")
        self._engine.store.preferences.set(SWITCH, bool(enabled))

    def searches(
        self,
        only: Selection = "all",
        *,
        grouped: bool = False,
        group: str | None = None,
        limit: SupportsIndex = PAGE_SIZE,
        offset: SupportsIndex = 0,
    ) -> SearchLog:
        """A page of the log, misses first. `only` is all, misses, waiting or confirmed.

        With `grouped`, the newest of a group of misses stands for it. `group` lists one group.
        """
        if only not in SELECTIONS:
            raise unknown_choice("selection", only, SELECTIONS)
        start = whole_number(offset, "offset")
        size = whole_number(limit, "limit")
        if start < 0 or not 1 <= size <= LARGEST_PAGE:
            raise InvalidInput(f"limit must be from 1 to {LARGEST_PAGE}, and offset at least 0.")
        try:
            self.forget_old_searches()
            self.group_misses()
        except TicnnError as error:  # a full disk or a missing model must not hide the log
            log.warning("The search log could not be brought up to date. %s", error)
        ungrouped = len(self._miss_groups().pending())
        with self._engine.store.snapshot():
            listing = Listing(self._engine.store, self._log.all())
            chosen = listing.select(only, group, grouped=grouped)
            page = list(map(listing.described, chosen[start : start + size]))
            return SearchLog(page, len(chosen), listing.counts(), ungrouped, self._logs())

    def search_photo(self, search_id: str) -> bytes:
        """A logged search's photo: an upright JPEG of at most 800 pixels a side."""
        return self._log.photo(logged_id(search_id))

    def feedback(
        self, search_id: str, item: str | Item | None, *, approved: bool = True
    ) -> FeedbackState:
        """Name the item that a logged search shows, or None for "none of these".

        The photo becomes a further view of the item, which no search ever shows. Feedback that
        is not `approved`, such as a shopper's, only waits in the log. To approve it, give it again.
        """
        item = None if item is None else item_id(item)
        store = self._engine.store
        with store.transaction():
            before = self._log.get(logged_id(search_id))
            if approved:
                view_id = None if item is None else self._add_view(before, item)
                after = replace(before, status="confirmed", item=item, view_id=view_id)
            else:
                if before.status == "confirmed":
                    raise Conflict("The owner has confirmed this search already.")
                if item is not None:
                    self.public().item(item)  # so that nobody can probe for drafts
                after = replace(before, status="waiting", item=item)
            self._change_feedback(before, after)
        if after.view_id is not None:
            self._warn(self._engine.schedule.finish(np.array([after.view_id])))
        return FeedbackState(after.id, item, after.status)

    def remove_feedback(self, search_id: str) -> FeedbackState:
        """Take a confirmation back, with its view, or reject feedback that waits."""
        with self._engine.store.transaction():
            before = self._log.get(logged_id(search_id))
            self._change_feedback(before, replace(before, status="open", item=None, view_id=None))
            self.forget_old_searches()
        return FeedbackState(before.id, None, "open")

    def delete_search(self, search_id: str) -> None:
        """Erase a logged search and its photo, also as the view of an item."""
        with self._engine.store.transaction():
            self.remove_feedback(search_id)
            self._log.delete(search_id)

    def clear_searches(self) -> int:
        """Erase every logged search that is not confirmed as an item, and return their number."""
        return self._log.clear()

    def forget_old_searches(self) -> None:
        """Erase those of over 30 days ago. A server does so each minute, as does a new record."""
        self._log.trim()

    def group_misses(self) -> None:
        """Compare new misses with the others, for a few seconds. A server does so each minute."""
        self._miss_groups().extend(GROUPING_SECONDS)

    def views_among(self, images: Iterable[ImageOrId]) -> set[int]:
        """The ids of those that are shoppers' photos, each confirmed as an item."""
        links = self._engine.store.items.links(map(id_of, images))
        return {image_id for image_id, is_view in links.items() if any(is_view.values())}

    def picture_tokens(self, results: Results) -> dict[int, str]:
        """By image id, what `public_picture` takes. Nobody can guess one token from another."""
        store = self._engine.store
        with store.snapshot():
            images = store.images.many([result.id for result in results])
            return {image_id: token_of(store, image) for image_id, image in images.items()}

    def public_picture(self, token: str) -> bytes | None:
        """The thumbnail that a token stands for, as long as the public may see it."""
        with self._engine.store.snapshot():
            image = image_of(self._engine.store, token)
            return self.thumbnail(image.id) if image and self.public().shows(image.id) else None

    @cached_property
    def _log(self) -> SearchTable:
        return SearchTable(self._engine.store.database)

    @cached_property
    def _recorder(self) -> Recorder:
        return Recorder(self._log)

    def _miss_groups(self) -> MissGroups:
        return MissGroups(self._log, self._engine.loaded, self._engine.decoder)

    def _logs(self) -> bool:
        """The setting is the default of the collection's own switch, and if false overrules it."""
        if self._search_log is False:
            return False
        return bool(self._engine.store.preferences.get(SWITCH, self._search_log))

    def _find(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Results:
        results = super()._find(kind, subject, **options)
        if kind is BY_PICTURE and isinstance(subject, bytes) and options.get("log") is not False:
            try:
                results.search_id = self._record(subject, results, options)
            except Exception as error:  # whatever it is, the search has its answer
                log.warning("A search was not logged. %s", error)
        return results

    def _record(self, data: bytes, results: Results, options: dict[str, Any]) -> str | None:
        if not self._logs():
            return None
        box = None if options.get("box") is None else Box(*corners(options["box"]))
        photo = self._engine.decoder.decode(data, PHOTO_SIDE, box).thumbnail(PHOTO_SIDE)
        shown = [(r.id, r.item.id if r.item else None, r.confidence) for r in results]
        return self._recorder.record(photo, shown, options.get("visit"))

    def _add_view(self, search: StoredSearch, item: str) -> int:
        """In the caller's transaction, so that the photo is never an ordinary image."""
        store = self._engine.store
        store.items.get(item)
        photo = self._log.photo(search.id)
        name = f"searches/{search.id}.jpg"
        added = self._engine.loaded.run(
            lambda parts: store_upload(store, parts.extractor, photo, name, None, replace=True)
        )
        store.item_edits.add_view(item, added.image.id)
        return added.image.id

    def _change_feedback(self, before: StoredSearch, after: StoredSearch) -> None:
        # The search comes first, since it would be deleted with the view that it refers to.
        self._log.save_feedback(judged(after))
        if before.view_id and before.item and before.item != after.item:
            self._engine.store.item_edits.remove_view(before.item, before.view_id)
