"""What the routes of groups and of matches share: work within a request, and jobs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query

from service.api.context import Context, Shared
from ticnn.hosting import LAST_ID
from ticnn.hosting.comparisons import ComparisonJobs
from ticnn.types.serving import TaskState

WORK_SECONDS = 10

Seconds = Annotated[
    float,
    Query(ge=0, le=WORK_SECONDS, description="How long to work first, unless a job is doing it"),
]


def _page(
    offset: Annotated[int, Query(ge=0, le=LAST_ID, description="How many to skip")] = 0,
    limit: Annotated[int, Query(ge=1, le=10_000, description="How many to give")] = 1000,
) -> slice:
    return slice(offset, offset + limit)


Page = Annotated[slice, Depends(_page)]


def work_for(context: Context, seconds: float, work: Callable[[], object], job: int | None) -> None:
    """It takes its turn among the bulk searches."""
    if seconds and job is None:
        context.host.turns.one(work, lambda: None, is_bulk=True)


def add_job_routes(router: APIRouter, kind: str) -> None:
    @router.get("/jobs/{id}", name=f"get_{kind}")
    def get_job(context: Shared, id: int) -> TaskState:
        """A job's progress."""
        return _disclosed(context, ComparisonJobs(context.collection, kind).get(id))

    @router.delete("/jobs/{id}", name=f"cancel_{kind}")
    def cancel_job(context: Shared, id: int) -> TaskState:
        """Stop a job. What it has done stays."""
        return _disclosed(context, ComparisonJobs(context.collection, kind).cancel(id))


def _disclosed(context: Context, job: TaskState) -> TaskState:
    """An error may name a collection that the key does not cover."""
    if job.status == "failed" and context.caller.is_scoped:
        return replace(job, error="It failed. The server's log has the cause.")
    return job
