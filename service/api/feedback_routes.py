"""The search log, and feedback on its searches."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from service.api.caller import Calling
from service.api.context import Opened
from service.api.ignored import WarningRoute
from ticnn.hosting import LAST_ID
from ticnn.types.feedback import LARGEST_PAGE, PAGE_SIZE, FeedbackState, SearchLog, Selection

router = APIRouter(prefix="/v1", tags=["Search log"], route_class=WarningRoute)


class FeedbackRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    search_id: str = Field(max_length=100, description="From the answer to a search")
    item: str | None = Field(
        max_length=4096, description='The id of the right item, or null for "none of these"'
    )


class LogSwitch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    enabled: bool = Field(description="Whether to log searches, with their photos")


@dataclass(frozen=True)
class ClearedSearches:
    """The outcome of clearing the log."""

    deleted: int


@router.post("/feedback")
def give_feedback(collection: Opened, caller: Calling, given: FeedbackRequest) -> FeedbackState:
    """Name the right item of a logged search.

    With a write key, the photo becomes a further view of the item. With another key the feedback
    waits, until it is sent again with a write key.
    """
    return collection.feedback(given.search_id, given.item, approved=caller.role == "write")


@router.get("/searches")
def list_searches(
    collection: Opened,
    only: Annotated[Selection, Query(description="Which searches")] = "all",
    grouped: Annotated[bool, Query(description="Only the newest of each group of misses")] = False,
    group: Annotated[str | None, Query(description="Only the searches of this group")] = None,
    limit: Annotated[int, Query(ge=1, le=LARGEST_PAGE, description="On a page")] = PAGE_SIZE,
    offset: Annotated[int, Query(ge=0, le=LAST_ID, description="Searches to skip")] = 0,
) -> SearchLog:
    """The logged searches with their answers, misses first."""
    return collection.searches(only, grouped=grouped, group=group, limit=limit, offset=offset)


@router.patch("/searches", status_code=204)
def switch_search_log(collection: Opened, given: LogSwitch) -> None:
    """Turn the log on or off."""
    collection.log_searches(given.enabled)


@router.post("/searches/clear")
def clear_searches(collection: Opened) -> ClearedSearches:
    """Erase every search that is not confirmed as an item."""
    return ClearedSearches(collection.clear_searches())


@router.get(
    "/searches/{id}/photo",
    response_class=Response,
    responses={200: {"content": {"image/jpeg": {}}}},
)
def search_photo(collection: Opened, id: str) -> Response:
    """The photo that was searched for: an upright JPEG of at most 800 pixels a side."""
    headers = {"Cache-Control": "no-store"}
    return Response(collection.search_photo(id), media_type="image/jpeg", headers=headers)


@router.delete("/searches/{id}/feedback")
def remove_feedback(collection: Opened, id: str) -> FeedbackState:
    """Take a confirmation back, with its view, or reject feedback that waits."""
    return collection.remove_feedback(id)


@router.delete("/searches/{id}", status_code=204)
def delete_search(collection: Opened, id: str) -> None:
    """Erase a search and its photo, also as the view of an item."""
    collection.delete_search(id)
