"""Matching one source or collection against another, and decisions about the matches."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import Annotated, get_args

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from service.api.comparing import WORK_SECONDS, Page, Seconds, add_job_routes, work_for
from service.api.context import Context, Shared
from service.api.ignored import WarningRoute
from service.matches import report_parts, table_rows
from service.spreadsheets import write_csv
from ticnn.collection.matches import Pairing, pairing_of
from ticnn.hosting.comparisons import MATCHING, ComparisonJobs
from ticnn.types.errors import Busy
from ticnn.types.matches import Decision, MatchList, PictureMatch, Status
from ticnn.types.progress import Reporter
from ticnn.types.serving import TaskState

router = APIRouter(prefix="/v1/matches", tags=["Matches"], route_class=WarningRoute)

SOURCE = "The source or named collection whose pictures are sought"
AGAINST = "The one that may hold them. By default, the rest of this collection"
Source = Annotated[str, Query(max_length=4096, description=SOURCE)]
Against = Annotated[str | None, Query(max_length=4096, description=AGAINST)]


class MatchSides(BaseModel):
    model_config = ConfigDict(extra="forbid")

    source: str = Field(max_length=4096, description=SOURCE, examples=["partner"])
    against: str | None = Field(None, max_length=4096, description=AGAINST, examples=["photos"])


class MatchDecision(MatchSides):
    image: int = Field(description="The id of the source's picture", examples=[17])
    decision: Decision | None = Field(description="Null takes a decision back")
    match: int | None = Field(None, description="The other image's id. By default, the match")


@router.get("")
def matches(
    context: Shared,
    page: Page,
    source: Source,
    against: Against = None,
    status: Annotated[list[Status] | None, Query(description="Only these")] = None,
    decided: Annotated[bool | None, Query(description="Only with a decision, or without")] = None,
    seconds: Seconds = WORK_SECONDS,
) -> MatchList:
    """Each picture as `held`, `maybe` or `new`. Ask again until `complete` is true."""
    with _pairing(context, source, against) as pairing:
        job = _advance(context, pairing, seconds)
        return replace(pairing.listed(page, status or get_args(Status), decided=decided), job=job)


@router.post("", status_code=202)
def start_matching(context: Shared, response: Response, request: MatchSides) -> TaskState:
    """Do all that is left of a matching in the background."""

    def work(report: Reporter) -> int:
        with _pairing(context, request.source, request.against) as current:
            return current.work(report)

    with _pairing(context, request.source, request.against) as pairing:
        jobs = ComparisonJobs(context.collection, MATCHING)
        job = jobs.start(work, context.settings.max_queue, pairing.key)
    response.headers["Location"] = f"{context.caller.prefix}/matches/jobs/{job.id}"
    return job


@router.post("/decide")
def decide_match(context: Shared, request: MatchDecision) -> PictureMatch:
    """Confirm or reject a picture's match."""
    with _pairing(context, request.source, request.against) as pairing:
        return pairing.decide(request.image, request.decision, request.match)


@router.get("/list", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def match_list(context: Shared, source: Source, against: Against = None) -> Response:
    """Every picture as CSV, with both sides' metadata. 503 until the matching is complete."""
    text = io.StringIO()
    with _completed(context, source, against) as (_, found):
        write_csv(text, table_rows(found.matches))
    headers = {"Content-Disposition": 'attachment; filename="matches.csv"'}
    return Response(text.getvalue().encode("utf-8-sig"), media_type="text/csv", headers=headers)


@router.get("/report", response_class=HTMLResponse)
def match_report(context: Shared, source: Source, against: Against = None) -> HTMLResponse:
    """One HTML file with the pairs side by side. 503 until the matching is complete."""
    with _completed(context, source, against) as (pairing, found):
        text = "".join(report_parts(pairing, found))
    return HTMLResponse(
        text, headers={"Content-Disposition": 'attachment; filename="matches.html"'}
    )


add_job_routes(router, MATCHING)


def _pairing(context: Context, source: str, against: str | None) -> AbstractContextManager[Pairing]:
    return pairing_of(context.collection, source, against or None, context.sibling)


def _advance(context: Context, pairing: Pairing, seconds: float) -> int | None:
    """Work on it, or give the id of the job that does."""
    job = ComparisonJobs(context.collection, MATCHING).open(pairing.key)
    work_for(context, seconds, lambda: pairing.work(seconds=seconds), job)
    return job


@contextmanager
def _completed(
    context: Context, source: str, against: str | None
) -> Iterator[tuple[Pairing, MatchList]]:
    with _pairing(context, source, against) as pairing:
        _advance(context, pairing, WORK_SECONDS)
        found = pairing.listed()
        if not found.complete:
            raise Busy(f"{found.checked:,} of {found.images:,} pictures are matched. Ask again.")
        yield pairing, found
