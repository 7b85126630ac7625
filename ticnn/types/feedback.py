"""The search log, and feedback on its searches."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ticnn.types.errors import InvalidInput
from ticnn.types.keyed import Keyed

Status = Literal["open", "waiting", "confirmed"]
Selection = Literal["all", "misses", "waiting", "confirmed"]

PAGE_SIZE = 50
LARGEST_PAGE = 500


def logged_id(search_id: str | None) -> str:
    """A `search_id` as a caller gave it. That of a search that was not logged is None."""
    if not search_id:
        raise InvalidInput("That search was not logged. Turn the log on with log_searches().")
    return str(search_id)


@dataclass(frozen=True)
class FeedbackState(Keyed):
    """What has been said about a search."""

    search_id: str
    item: str | None
    """The id of the right item, or None for "none of these"."""
    status: Status
    """`waiting` until the owner has approved it, and then `confirmed`."""


@dataclass(frozen=True)
class LoggedResult(Keyed):
    """One of the first results of a logged search."""

    id: int
    """Of the image that was shown."""
    item: str | None
    title: str | None
    """The item's present title, or the image's name. None if it is gone."""
    confidence: float | None


@dataclass(frozen=True)
class LoggedSearch(Keyed):
    """A search by photo, with its answer and any feedback."""

    id: str
    """The `search_id` of its answer."""
    asked_at: datetime
    results: list[LoggedResult]
    miss: bool
    """No result was likely, or feedback disputes the first, and no item has been confirmed."""
    status: Status
    """`open` without feedback, `waiting` for the owner's approval, or `confirmed`."""
    item: str | None
    """The id of the item that the feedback names."""
    title: str | None
    """That item's title."""
    group: str
    """Misses that show the same thing share it. Any other search has its own."""
    group_size: int
    people: int
    """Who made the group's searches. Those with the same `visit` count as one."""


@dataclass(frozen=True)
class SearchLog(Keyed):
    """A page of the log. Misses come first, by the number of people, and then the newest."""

    searches: list[LoggedSearch]
    total: int
    """On all pages."""
    counts: dict[str, int]
    """The searches that each value of `only` selects."""
    ungrouped: int
    """Misses that have yet to be compared with the others. Each listing compares some."""
    enabled: bool
    """Whether new searches are logged."""
