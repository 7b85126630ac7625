"""Duplicates, and decisions about them. No route touches a file."""

import io
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from service.api.context import Opened
from service.api.ignored import WarningRoute
from service.disclosure import shows_locations
from service.duplicates import COLUMNS, table_rows
from service.spreadsheets import write_csv
from ticnn.collection.review import Review
from ticnn.hosting import LAST_ID
from ticnn.types.duplicates import ANY_SCORE, Dismissed, DuplicateGroups, Resolution
from ticnn.types.errors import Busy, InvalidInput

DUPLICATE_SECONDS = 10

router = APIRouter(prefix="/v1/duplicates", tags=["Duplicates"], route_class=WarningRoute)

MinScore = Annotated[
    float, Query(ge=0.5, le=1, description="The lowest cosine to the keeper; 0.5 sets no bound")
]


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class KeeperChoice(_Request):
    id: int = Field(examples=[17])


class CopyRemoval(_Request):
    keeper: int = Field(examples=[17])
    copies: list[int] = Field(examples=[[18, 42]])


class Dismissal(_Request):
    images: list[int] = Field(description="No duplicates of one another", examples=[[17, 18]])
    others: list[int] = Field([], description="Nor of these, which may stay a group")


class Reconsidering(_Request):
    images: list[int] | None = Field(None, description="By default, all")
    decisions: list[Annotated[int, Field(ge=1, le=LAST_ID)]] | None = Field(
        None, description="In place of `images`: numbers from `GET /v1/duplicates/dismiss`"
    )


class Dismissals(BaseModel):
    decisions: list[Dismissed] = Field(description="The newest first")


class Reconsidered(BaseModel):
    decisions: int = Field(description="How many were taken back")


@router.get("")
def duplicates(
    collection: Opened,
    min_score: MinScore = ANY_SCORE,
    offset: Annotated[int, Query(ge=0, description="Groups to skip")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000, description="Groups on a page")] = 1000,
) -> DuplicateGroups:
    """Groups of identical files and near-copies. Ask again until `complete` is true."""
    page = slice(offset, offset + limit)
    return Review(collection).groups(min_score, page=page, seconds=DUPLICATE_SECONDS)


@router.get("/list", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def duplicate_list(collection: Opened, min_score: MinScore = ANY_SCORE) -> Response:
    """Every group as CSV, with paths and a `keep` column. 503 until the search is complete."""
    review = Review(collection)
    found = review.groups(min_score, seconds=DUPLICATE_SECONDS)
    if not found.complete:
        raise Busy(f"{found.checked:,} of {found.images:,} images have been compared. Ask again.")
    removed = review.removed_copies() if shows_locations.get() else []
    text = io.StringIO()
    write_csv(text, [COLUMNS, *table_rows(found.groups, removed)])
    headers = {"Content-Disposition": 'attachment; filename="duplicates.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


@router.post("/keeper", status_code=204)
def choose_keeper(collection: Opened, choice: KeeperChoice) -> None:
    """Make an image the keeper of its group."""
    collection.choose_keeper(choice.id)


@router.post("/remove")
def remove_copies(collection: Opened, request: CopyRemoval) -> Resolution:
    """Exclude copies from the collection, and give the keeper the metadata that only they had.

    It answers 409 and changes nothing if the keeper is gone or unreadable, if one is no copy of
    it, or if one holds something that it lacks, such as layers.
    """
    removed = collection.remove_copies(request.keeper, request.copies)
    return Resolution(removed, ids=removed.ids)


@router.post("/remove-identical")
def remove_identical_copies(collection: Opened) -> Resolution:
    """The same for every group of identical files that has been found."""
    return Review(collection).remove_identical()


@router.post("/dismiss", status_code=204)
def mark_not_duplicates(collection: Opened, request: Dismissal) -> None:
    """Mark images as not duplicates, so that they are never grouped again."""
    collection.mark_not_duplicates(request.images, request.others)


@router.get("/dismiss")
def not_duplicates(collection: Opened) -> Dismissals:
    """The "not duplicates" decisions, each with its images."""
    return Dismissals(decisions=Review(collection).dismissed())


@router.post("/reconsider")
def unmark_not_duplicates(collection: Opened, request: Reconsidering) -> Reconsidered:
    """Take back some "not duplicates" decisions, or those on some images, or all."""
    if request.decisions is None:
        return Reconsidered(decisions=collection.unmark_not_duplicates(request.images))
    if request.images is not None:
        raise InvalidInput("Give either images or decisions, not both.")
    return Reconsidered(decisions=Review(collection).take_back(request.decisions))
