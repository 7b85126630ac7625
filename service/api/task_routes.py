"""Batch jobs and evaluations."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field, create_model

from service.api.context import Hosting, Opened
from service.api.ignored import WarningRoute
from service.disclosure import disclosed_task
from service.report import report_html
from ticnn import EvaluationState, JobState
from ticnn.hosting import LAST_ID, PROTOCOLS
from ticnn.types.errors import Conflict
from ticnn.types.job_parameters import SERVER_JOB_PARAMETERS

jobs = APIRouter(prefix="/v1/jobs", tags=["Jobs"], route_class=WarningRoute)
evaluations = APIRouter(prefix="/v1/evaluations", tags=["Evaluations"], route_class=WarningRoute)

Brief = Annotated[bool, Query(description="Empty the long lists in each result")]
ClientPath = Annotated[str, Field(max_length=4096)]


@dataclass(frozen=True)
class TaskPage:
    """Which jobs or evaluations to list, and how fully."""

    limit: Annotated[int, Query(ge=1, le=500, description="How many of the latest")] = 20
    offset: Annotated[
        int, Query(ge=0, le=LAST_ID, description="How many of the latest to skip")
    ] = 0
    is_open: Annotated[
        bool | None,
        Query(alias="open", description="Only the queued and running ones, or only the others"),
    ] = None
    brief: Brief = False


@dataclass(frozen=True)
class JobList:
    """Some jobs, newest first, and the number that match on all pages."""

    jobs: list[JobState]
    total: int


@dataclass(frozen=True)
class EvaluationList:
    """Some evaluations, newest first, and the number that match on all pages."""

    evaluations: list[EvaluationState]
    total: int


class JobSources(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: ClientPath | None = Field(
        None,
        description="A folder, archive or feed under a root, or a feed's URL. Without it or "
        "`paths`, the job rescans the feeds and every source that lies under a root",
        examples=["/photos/2024"],
    )
    paths: list[ClientPath] | None = Field(None, max_length=1000, description="Several of them")


_JSON_TYPES: dict[Any, Any] = {
    Path | None: ClientPath | None,
    Sequence[str]: Annotated[list[str], Field(max_length=100)],
}
_JOB_FIELDS: dict[str, Any] = {
    each.name: (_JSON_TYPES.get(each.type, each.type), Field(each.default, description=each.help))
    for each in SERVER_JOB_PARAMETERS
}
JobRequest = create_model("JobRequest", __base__=JobSources, **_JOB_FIELDS)


class EvaluationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    protocol: str = Field(
        "ukbench",
        max_length=4096,
        description=f"{', '.join(PROTOCOLS)}, or a .csv or .pkl ground truth under a root",
        examples=["ukbench"],
    )
    rerank: bool | None = Field(
        None, description="By default false for a published protocol, and else as a search does"
    )
    exact: bool = Field(False, description="Bypass an approximate index")
    queries: ClientPath | None = Field(None, description="A folder of outside photos")
    sample: int = Field(100, ge=1, le=100_000, description="Images that `transforms` edits")
    model: str | None = Field(None, max_length=4096, description="One of the collection's")


@jobs.post("", status_code=202)
def start_job(host: Hosting, response: Response, request: JobRequest) -> JobState:
    """Index folders, archives or feeds in the background."""
    options: dict[str, Any] = dict(request)
    path = options.pop("path")
    paths = options.pop("paths")
    job = host.queue.start_index(paths if path is None else [path, *(paths or ())], **options)
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


@jobs.get("")
def list_jobs(host: Hosting, page: Annotated[TaskPage, Depends()]) -> JobList:
    """The latest jobs."""
    states, total = host.jobs.latest(**vars(page))
    return JobList(list(map(disclosed_task, states)), total)


@jobs.get("/{id}")
def get_job(host: Hosting, id: int, brief: Brief = False) -> JobState:
    """A job's progress, and its result once it is done."""
    return disclosed_task(host.jobs.get(id, brief=brief))


@jobs.delete("/{id}")
def cancel_job(host: Hosting, id: int) -> JobState:
    """Stop a job at its next commit. What it has indexed stays."""
    return host.jobs.cancel(id)


@evaluations.post("", status_code=202)
def start_evaluation(
    host: Hosting, response: Response, request: EvaluationRequest | None = None
) -> EvaluationState:
    """Score the collection. It runs after the jobs that are already queued."""
    evaluation = host.queue.start_evaluation(
        **dict(request or EvaluationRequest.model_validate({}))
    )
    response.headers["Location"] = f"/v1/evaluations/{evaluation.id}"
    return evaluation


@evaluations.get("")
def list_evaluations(host: Hosting, page: Annotated[TaskPage, Depends()]) -> EvaluationList:
    """The latest evaluations, those of the command line included."""
    states, total = host.evaluations.latest(**vars(page))
    return EvaluationList(list(map(disclosed_task, states)), total)


@evaluations.get("/{id}")
def get_evaluation(host: Hosting, id: int) -> EvaluationState:
    """An evaluation's progress, and its result once it is done."""
    return disclosed_task(host.evaluations.get(id))


@evaluations.get("/{id}/report", response_class=HTMLResponse)
def evaluation_report(host: Hosting, collection: Opened, id: int) -> HTMLResponse:
    """A finished evaluation as one HTML file, with its pictures inside."""
    state = disclosed_task(host.evaluations.get(id))
    if state.result is None:
        raise Conflict(f"The evaluation {id} has no report, since its status is {state.status}.")
    headers = {"Content-Disposition": f'attachment; filename="ticnn-evaluation-{id}.html"'}
    return HTMLResponse(report_html(state.result, collection), headers=headers)


@evaluations.delete("/{id}")
def cancel_evaluation(host: Hosting, id: int) -> EvaluationState:
    """Stop an evaluation."""
    return host.evaluations.cancel(id)
