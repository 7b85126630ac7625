"""Batch jobs and evaluations."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, ConfigDict, Field

from indexer.evaluation.run import EvaluationOptions
from indexer.evaluation.truth import FILE_PROTOCOLS, PROTOCOLS
from indexer.records import Task
from indexer.store.images import LAST_ID
from indexer.tasks.queue import EVALUATION, JOB, Tasks
from service.api.context import Shared
from service.api.ignored import WarningRoute
from service.report import report_html
from service.schemas import EvaluationList, EvaluationState, JobList, JobState
from ticnn.environment import evaluation_rerank
from ticnn.types.errors import Conflict, unknown_choice
from ticnn.types.job_options import JobOptions

jobs = APIRouter(prefix="/v1/jobs", tags=["Jobs"], route_class=WarningRoute)
evaluations = APIRouter(prefix="/v1/evaluations", tags=["Evaluations"], route_class=WarningRoute)

Limit = Annotated[int, Query(ge=1, le=500, description="How many of the latest")]
Brief = Annotated[bool, Query(description="Empty the long lists in each result")]
ClientPath = Annotated[str, Field(max_length=4096)]


@dataclass(frozen=True)
class TaskPage:
    """Which jobs or evaluations to list, and how fully."""

    offset: Annotated[
        int, Query(ge=0, le=LAST_ID, description="How many of the latest to skip")
    ] = 0
    is_open: Annotated[
        bool | None,
        Query(alias="open", description="Only the queued and running ones, or only the others"),
    ] = None
    brief: Brief = False

    def read(self, tasks: Tasks, kind: str, limit: int) -> tuple[list[Task], int]:
        """The page's tasks, and the number on all pages."""
        latest = tasks.latest(kind, limit, self.offset, is_open=self.is_open)
        return latest, tasks.count(kind, is_open=self.is_open)


Page = Annotated[TaskPage, Depends()]
FIRST_PAGE = TaskPage()


class JobRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: ClientPath | None = Field(
        None,
        description="A folder or archive under a root. Without it or `paths`, the job rescans "
        "every source that lies under a root",
        examples=["/photos/2024"],
    )
    paths: list[ClientPath] | None = Field(None, max_length=1000, description="Several of them")
    source_name: str | None = Field(None, description="By default, the folder's name")
    metadata: ClientPath | None = Field(None, description="A CSV file under a root")
    prune: bool = Field(False, description="Remove the images whose files are gone")
    force: bool = Field(False, description="Prune even if the source looks unmounted")
    local_features: bool | None = Field(
        None, description="Make local features. The choice is remembered; null leaves it as it is"
    )
    light: bool | None = Field(None, description="Leave out the models that must be downloaded")
    rehash: bool = Field(False, description="Compare the files' bytes, not their size and time")
    dry_run: bool = Field(False, description="Say what would change, and change nothing")
    image_columns: list[str] = Field(
        [], max_length=100, description="The CSV's columns that hold file names or URLs"
    )
    key_column: str | None = Field(
        None, description="The CSV's column that holds a folder's name, or the start of a file's"
    )
    replace_metadata: bool = Field(
        False, description="Make the CSV the whole truth for the fields that it has ever set"
    )
    without_ending: bool | None = Field(
        None, description="Take pictures whose names have no ending. The choice is remembered"
    )


class EvaluationRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    protocol: str = Field(
        "ukbench",
        max_length=4096,
        description=f"{', '.join(PROTOCOLS)}, or a .csv or .pkl ground truth under a root",
        examples=["ukbench"],
    )
    rerank: bool | None = None
    exact: bool = Field(False, description="Bypass an approximate index")
    queries: ClientPath | None = Field(None, description="A folder of outside photos")
    sample: int = Field(100, ge=1, le=100_000, description="Images that `transforms` edits")
    model: str | None = Field(None, max_length=4096, description="One of the collection's")


@jobs.post("", status_code=202)
def start_job(context: Shared, response: Response, request: JobRequest) -> JobState:
    """Index folders or archives in the background."""
    metadata = context.under_roots(request.metadata) if request.metadata else None
    options = JobOptions(
        source_name=request.source_name,
        prune=request.prune,
        force=request.force,
        metadata=metadata,
        local_features=request.local_features,
        light=context.settings.light if request.light is None else request.light,
        rehash=request.rehash,
        dry_run=request.dry_run,
        image_columns=tuple(request.image_columns),
        key_column=request.key_column,
        replace_metadata=request.replace_metadata,
        without_ending=request.without_ending,
    )
    paths = request.paths if request.path is None else [request.path, *(request.paths or ())]
    task = context.submit_client_job(paths, options)
    response.headers["Location"] = f"/v1/jobs/{task.id}"
    return JobState.of(task)


@jobs.get("")
def list_jobs(context: Shared, limit: Limit = 20, page: Page = FIRST_PAGE) -> JobList:
    """The latest jobs."""
    tasks, total = page.read(context.collection.tasks, JOB, limit)
    return JobList(jobs=[JobState.of(task, brief=page.brief) for task in tasks], total=total)


@jobs.get("/{id}")
def get_job(context: Shared, id: int, brief: Brief = False) -> JobState:
    """A job's progress, and its result once it is done."""
    return JobState.of(context.collection.tasks.get(JOB, id), brief=brief)


@jobs.delete("/{id}")
def cancel_job(context: Shared, id: int) -> JobState:
    """Stop a job at its next commit. What it has indexed stays."""
    return JobState.of(context.collection.tasks.cancel(JOB, id))


@evaluations.post("", status_code=202)
def start_evaluation(
    context: Shared, response: Response, request: EvaluationRequest | None = None
) -> EvaluationState:
    """Score the collection. It runs after the jobs that are already queued."""
    request = request or EvaluationRequest.model_validate({})
    protocol = request.protocol
    if protocol.lower().endswith((".csv", ".pkl")):
        protocol = str(context.under_roots(protocol))
    elif protocol not in PROTOCOLS:
        raise unknown_choice("protocol", protocol, (*PROTOCOLS, *FILE_PROTOCOLS))
    queries = context.under_roots(request.queries) if request.queries else None
    options = EvaluationOptions(
        protocol=protocol,
        rerank=evaluation_rerank(request.rerank, context.settings.rerank),
        exact=request.exact,
        queries=queries,
        sample=request.sample,
        allowed=context.is_allowed,
        model=request.model,
    )
    task = context.submit_evaluation(request.model_dump() | {"rerank": options.reranks}, options)
    response.headers["Location"] = f"/v1/evaluations/{task.id}"
    return EvaluationState.of(task)


@evaluations.get("")
def list_evaluations(context: Shared, limit: Limit = 20, page: Page = FIRST_PAGE) -> EvaluationList:
    """The latest evaluations, those of the command line included."""
    tasks, total = page.read(context.collection.tasks, EVALUATION, limit)
    states = [EvaluationState.of(task, brief=page.brief) for task in tasks]
    return EvaluationList(evaluations=states, total=total)


@evaluations.get("/{id}")
def get_evaluation(context: Shared, id: int) -> EvaluationState:
    """An evaluation's progress, and its result once it is done."""
    return EvaluationState.of(context.collection.tasks.get(EVALUATION, id))


@evaluations.get("/{id}/report", response_class=HTMLResponse)
def evaluation_report(context: Shared, id: int) -> HTMLResponse:
    """A finished evaluation as one HTML file, with its pictures inside."""
    state = EvaluationState.of(context.collection.tasks.get(EVALUATION, id))
    if state.result is None:
        raise Conflict(f"The evaluation {id} has no report, since its status is {state.status}.")
    headers = {"Content-Disposition": f'attachment; filename="ticnn-evaluation-{id}.html"'}
    return HTMLResponse(report_html(state.result, context.collection), headers=headers)


@evaluations.delete("/{id}")
def cancel_evaluation(context: Shared, id: int) -> EvaluationState:
    """Stop an evaluation."""
    return EvaluationState.of(context.collection.tasks.cancel(EVALUATION, id))
