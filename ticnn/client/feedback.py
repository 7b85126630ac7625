"""The search log, and learning from corrections."""

from typing import SupportsIndex
from urllib.parse import quote

from ticnn.client.base import Base, query_parameters
from ticnn.connection import parsed
from ticnn.item_arguments import item_id
from ticnn.types.feedback import PAGE_SIZE, FeedbackState, SearchLog, Selection, logged_id
from ticnn.types.items import Item

SEARCHES = "/v1/searches"


class Feedback(Base):
    def log_searches(self, enabled: bool = True) -> None:
        """Turn the search log on or off. The collection remembers it, and keeps what is logged."""
        self._connection.send("PATCH", SEARCHES, json={"enabled": bool(enabled)})

    def searches(
        self,
        only: Selection = "all",
        *,
        grouped: bool = False,
        group: str | None = None,
        limit: SupportsIndex = PAGE_SIZE,
        offset: SupportsIndex = 0,
    ) -> SearchLog:
        """A page of the log, misses first. See `Collection.searches`."""
        params = query_parameters(
            only=only, grouped=grouped, group=group, limit=limit, offset=offset
        )
        return parsed(SearchLog, self._ask("GET", SEARCHES, params=params))

    def search_photo(self, search_id: str) -> bytes:
        """A logged search's photo: an upright JPEG of at most 800 pixels a side."""
        return self._connection.send("GET", f"{_route(search_id)}/photo").content

    def feedback(self, search_id: str, item: str | Item | None) -> FeedbackState:
        """Name the item that a logged search shows, or None for "none of these".

        With a write key, the photo becomes a further view of the item. With another, the feedback
        waits for approval.
        """
        body = {"search_id": logged_id(search_id), "item": None if item is None else item_id(item)}
        return parsed(FeedbackState, self._ask("POST", "/v1/feedback", json=body))

    def remove_feedback(self, search_id: str) -> FeedbackState:
        """Take a confirmation back, with its view, or reject feedback that waits."""
        return parsed(FeedbackState, self._ask("DELETE", f"{_route(search_id)}/feedback"))

    def delete_search(self, search_id: str) -> None:
        """Erase a logged search and its photo, also as the view of an item."""
        self._connection.send("DELETE", _route(search_id))

    def clear_searches(self) -> int:
        """Erase every logged search that is not confirmed as an item, and return their number."""
        return int(self._ask("POST", f"{SEARCHES}/clear")["deleted"])


def _route(search_id: str) -> str:
    return f"{SEARCHES}/{quote(logged_id(search_id), safe='')}"
