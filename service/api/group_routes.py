"""Groups of images that show the same thing, and decisions about them."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, ConfigDict, Field

from service.api.comparing import WORK_SECONDS, Page, Seconds, add_job_routes, work_for
from service.api.context import Opened, Shared
from service.api.ignored import WarningRoute
from ticnn.collection.groups import Sorting
from ticnn.hosting.comparisons import GROUPING, ComparisonJobs
from ticnn.types.groups import GroupList
from ticnn.types.serving import TaskState

router = APIRouter(prefix="/v1/groups", tags=["Groups"], route_class=WarningRoute)


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class GroupImages(_Request):
    images: list[int] = Field(examples=[[17, 42]])


class GroupName(_Request):
    image: int = Field(description="Any image of the group", examples=[17])
    name: str | None = Field(description="Null takes the name away", examples=["Blue mug"])


class GroupReset(_Request):
    images: list[int] | None = Field(None, description="By default, all groups without a name")


@router.get("")
def groups(
    context: Shared,
    page: Page,
    alone: Annotated[bool, Query(description="Also list each image that is in no group")] = False,
    seconds: Seconds = WORK_SECONDS,
) -> GroupList:
    """The images, sorted by the object or scene shown. Ask again until `complete` is true."""
    job = ComparisonJobs(context.collection, GROUPING).open()
    sorting = Sorting(context.collection)
    work_for(context, seconds, lambda: sorting.work(seconds=seconds), job)
    return replace(sorting.listed(page, alone=alone), job=job)


@router.post("", status_code=202)
def start_grouping(context: Shared, response: Response) -> TaskState:
    """Do all that is left of the grouping in the background."""
    collection = context.collection
    jobs = ComparisonJobs(collection, GROUPING)
    job = jobs.start(lambda report: Sorting(collection).work(report), context.settings.max_queue)
    response.headers["Location"] = f"{context.caller.prefix}/groups/jobs/{job.id}"
    return job


@router.post("/merge", status_code=204)
def merge_groups(collection: Opened, request: GroupImages) -> None:
    """Join the groups of these images. It answers 409 if two of them have names."""
    collection.merge_groups(request.images)


@router.post("/split", status_code=204)
def split_group(collection: Opened, request: GroupImages) -> None:
    """Make these images of one group a group of their own. All of its images dissolve it."""
    collection.split_group(request.images)


@router.post("/name", status_code=204)
def name_group(collection: Opened, request: GroupName) -> None:
    """Make a group the item that has the name as its id."""
    collection.name_group(request.image, request.name)


@router.post("/reset", status_code=204)
def reset_groups(collection: Opened, request: GroupReset) -> None:
    """Take back the merges and splits of these images' groups."""
    collection.reset_groups(request.images)


add_job_routes(router, GROUPING)
