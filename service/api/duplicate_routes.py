"""Duplicates, and decisions about them. No route touches a file."""

import io
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from indexer.duplicates.decisions import Resolution
from indexer.duplicates.finder import ANY_SCORE
from indexer.duplicates.groups.group import Duplicates
from indexer.tasks.queue import JOB
from service.api.context import Context, Shared
from service.api.ignored import WarningRoute
from service.duplicates import COLUMNS, DuplicateGroups, table_rows
from service.spreadsheets import write_csv
from ticnn.types.errors import Busy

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


class Reconsidered(BaseModel):
    decisions: int = Field(description="How many were taken back")


@router.get("")
def duplicates(
    context: Shared,
    min_score: MinScore = ANY_SCORE,
    offset: Annotated[int, Query(ge=0, description="Groups to skip")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000, description="Groups on a page")] = 1000,
) -> DuplicateGroups:
    """Groups of identical files and near-copies. Ask again until `complete` is true."""
    # Asked first: a job that ends during the search has images that it did not see.
    indexing = context.collection.tasks.count(JOB, is_open=True) > 0
    found = context.collection.duplicates(min_score, seconds=DUPLICATE_SECONDS)
    return DuplicateGroups.of(found, slice(offset, offset + limit), indexing=indexing)


@router.get("/list", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def duplicate_list(context: Shared, min_score: MinScore = ANY_SCORE) -> Response:
    """Every group as CSV, with paths and a `keep` column. 503 until the search is complete."""
    text = io.StringIO()
    write_csv(text, [COLUMNS, *table_rows(_complete(context, min_score).groups)])
    headers = {"Content-Disposition": 'attachment; filename="duplicates.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


@router.post("/keeper", status_code=204)
def choose_keeper(context: Shared, choice: KeeperChoice) -> None:
    """Make an image the keeper of its group."""
    context.collection.copies.choose(choice.id)


@router.post("/remove")
def remove_copies(context: Shared, request: CopyRemoval) -> Resolution:
    """Exclude copies from the collection, and give the keeper the metadata that only they had.

    It answers 409 and changes nothing if the keeper is gone or unreadable, or one is no copy.
    """
    return Resolution(context.collection.copies.remove(request.keeper, request.copies))


@router.post("/remove-identical")
def remove_identical_copies(context: Shared) -> Resolution:
    """The same for every group of identical files that has been found."""
    collection = context.collection
    return collection.copies.remove_groups(collection.duplicates(seconds=0).identical)


@router.post("/dismiss", status_code=204)
def mark_not_duplicates(context: Shared, request: Dismissal) -> None:
    """Mark images as not duplicates, so that they are never grouped again."""
    context.collection.copies.dismiss(request.images, request.others)


@router.post("/reconsider")
def unmark_not_duplicates(context: Shared, request: Reconsidering) -> Reconsidered:
    """Take back the "not duplicates" decisions on some images, or on all."""
    return Reconsidered(decisions=context.collection.copies.reconsider(request.images))


def _complete(context: Context, min_score: float) -> Duplicates:
    found = context.collection.duplicates(min_score, seconds=DUPLICATE_SECONDS)
    if not found.complete:
        raise Busy(f"{found.checked:,} of {found.images:,} images have been compared. Ask again.")
    return found
