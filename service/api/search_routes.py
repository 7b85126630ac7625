"""Searching."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, File, Query, UploadFile

from indexer.duplicates.finder import NEAR_COPY
from indexer.execution.threads import in_parallel
from indexer.metadata.filters import Filter
from indexer.search.options import SearchOptions
from model.errors import TooLarge
from model.imaging import Box
from service.api.context import Context, Shared
from service.queries import answer, named_answer
from service.schemas import Answer, BatchAnswer, DuplicateGroups

DUPLICATE_SECONDS = 10

router = APIRouter(prefix="/v1", tags=["Search"])


async def _filter(
    conditions: Annotated[
        list[str],
        Query(
            alias="filter",
            default_factory=list,
            description="`field=value`, `field=a|b`, `field>=n` or `field<=n`; all must hold",
            examples=[["colour=red|blue"]],
        ),
    ],
    prefix: Annotated[str, Query(description="Only names that start with this")] = "",
) -> Filter:
    return Filter.parse(conditions, prefix)


Keep = Annotated[Filter, Depends(_filter)]


@dataclass(frozen=True)
class Search:
    options: SearchOptions
    box: Box | None


async def _search(
    keep: Keep,
    k: Annotated[int, Query(ge=1, description="How many results")] = 10,
    min_score: Annotated[float | None, Query(ge=-1, le=1, description="The lowest cosine")] = None,
    rerank: Annotated[bool, Query(description="Verify the best candidates by geometry")] = False,
    verified_only: Annotated[bool, Query(description="Rerank, and drop the unverified")] = False,
    group_by: Annotated[str | None, Query(description="One hit per value of this field")] = None,
    box: Annotated[
        str | None,
        Query(
            description="Search for the region `x0,y0,x1,y1`, in upright pixels",
            examples=["0,0,90,60"],
        ),
    ] = None,
) -> Search:
    options = SearchOptions(k, min_score, keep, group_by or None, rerank, verified_only)
    return Search(options, Box.parse(box) if box else None)


Asked = Annotated[Search, Depends(_search)]


def _answer(context: Context, upload: UploadFile, search: Search) -> Answer:
    with context.bytes_of(upload) as data:
        return answer(context.collection, data, search.options, search.box)


@router.post("/query", response_model_exclude_unset=True)
def query(
    context: Shared, search: Asked, image: Annotated[UploadFile, File(description="The picture")]
) -> Answer:
    """Find the images that show the same object or scene as a picture."""
    return _answer(context, image, search)


@router.post("/query/batch", response_model_exclude_unset=True)
def query_batch(
    context: Shared,
    search: Asked,
    image: Annotated[list[UploadFile], File(description="Repeat the field for each picture")],
) -> BatchAnswer:
    """Search for several pictures. A bad file fails only its own answer."""
    if len(image) > (limit := context.settings.max_batch):
        raise TooLarge(
            f"A batch takes at most {limit} pictures. Split it or raise TICNN_MAX_BATCH."
        )
    answers = in_parallel(
        lambda upload: named_answer(
            upload.filename or "", partial(_answer, context, upload, search)
        ),
        image,
    )
    return BatchAnswer(answers=list(answers))


@router.get("/images/{id}/similar", response_model_exclude_unset=True)
def similar(context: Shared, search: Asked, id: int) -> Answer:
    """Search from a stored image, which is among the results itself."""
    started = time.perf_counter()
    return Answer.of(context.collection.similar(id, search.options, box=search.box), started)


@router.get("/duplicates")
def duplicates(
    context: Shared,
    min_score: Annotated[float, Query(ge=0.5, le=1, description="For near-copies")] = NEAR_COPY,
    offset: Annotated[int, Query(ge=0, description="Groups to skip")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000, description="Groups on a page")] = 1000,
) -> DuplicateGroups:
    """Groups of identical files and near-copies. Ask again until `complete` is true."""
    found = context.collection.duplicates(min_score, seconds=DUPLICATE_SECONDS)
    return DuplicateGroups.of(found, slice(offset, offset + limit))
