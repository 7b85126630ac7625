"""The JSON that the API and `--json` give."""

import time
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, Field

from indexer.evaluation.result import Evaluation
from indexer.maintenance.description import ModelState
from indexer.records import Image, Task
from indexer.search.types import Detection, Hit, Outline
from indexer.store.lookups import FieldSummary
from service.disclosure import Location
from ticnn.types.errors import Problem
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import Metadata

WARNING_HELP = "Such as a cut-off file, an unknown parameter, or a field that no image has"


FileFacts = Annotated[
    Metadata,
    Field(
        description="What the file says of itself: any of taken, camera, latitude, longitude, "
        "keywords and caption",
        examples=[{"taken": "2024-05-31T14:03:10", "keywords": ["mug"]}],
    ),
]


def _links(image: Image) -> dict[str, Any]:
    return {
        "thumbnail_url": f"/v1/images/{image.id}/thumbnail",
        "file_url": f"/v1/images/{image.id}/file" + (f"#{image.part}" if image.part else ""),
        "location": image.location,
    }


def _milliseconds_since(started: float) -> float:
    return round(1000 * (time.perf_counter() - started), 2)


class StoredImage(BaseModel):
    id: int = Field(examples=[17])
    name: str = Field(examples=["photos/2024/mug.jpg"])
    metadata: Metadata = Field(examples=[{"sku": "00123"}])
    width: int = Field(description="Upright, in pixels", examples=[640])
    height: int = Field(examples=[480])
    size: int = Field(description="Of the file, in bytes", examples=[48213])
    sha256: str
    media_type: str = Field(examples=["image/jpeg"])
    uploaded: bool = Field(description="Whether the collection holds the file itself")
    added_at: datetime
    thumbnail_url: str = Field(examples=["/v1/images/17/thumbnail"])
    file_url: str = Field(examples=["/v1/images/17/file"])
    file: FileFacts = Field(default_factory=dict)
    location: Location = None

    @classmethod
    def of(cls, image: Image, **more: Any) -> Self:
        return cls(
            **vars(image),
            uploaded=image.origin is None,
            **_links(image),
            **more,
        )


class AddedImage(StoredImage):
    warning: str | None = None


class ImagePage(BaseModel):
    images: list[StoredImage]
    total: int = Field(description="Images that match, on all pages")
    next: int | None = Field(description="Pass it as `after` for the next page")
    newer: int = Field(0, description="With `up_to`: those of the total that have a higher id")
    warning: str | None = Field(None, description=WARNING_HELP)


class ExcludedImage(BaseModel):
    id: int = Field(examples=[17])
    name: str = Field(examples=["photos/2024/mug.jpg"])
    metadata: Metadata = Field(examples=[{"sku": "00123"}])


class RemovedSource(BaseModel):
    name: str = Field(examples=["photos"])
    removed: int = Field(description="Images that were removed with it")


class FieldList(BaseModel):
    fields: list[FieldSummary] = Field(description="The most common first")


class ModelList(BaseModel):
    models: list[ModelState] = Field(description="The default one first")


class Result(BaseModel):
    id: int = Field(examples=[17])
    name: str = Field(examples=["photos/2024/mug.jpg"])
    score: float = Field(description="The cosine of the two descriptors", examples=[0.97])
    distance: float = Field(description="Their Euclidean distance", examples=[0.245])
    metadata: Metadata = Field(examples=[{"sku": "00123"}])
    thumbnail_url: str = Field(examples=["/v1/images/17/thumbnail"])
    width: int = Field(examples=[640])
    height: int = Field(examples=[480])
    confidence: float | None = Field(
        None, description="With rerank: from 0 to 1, that it shows the very thing"
    )
    fused_score: float | None = Field(None, description="With rerank: what the order follows")
    verified: bool | None = Field(None, description="With rerank; null if it was not checked")
    unchecked: str | None = Field(None, description="With rerank: why it was not checked")
    inliers: int | None = Field(None, description="Matched points that agree on one geometry")
    outline: Outline | None = Field(None, description="The shared region, in this image's pixels")
    query_outline: Outline | None = Field(None, description="The same, in the query's pixels")
    media_type: str = Field("", examples=["image/jpeg"])
    file_url: str = Field("", description="Ends in the page or time, if it is a later one")
    file: FileFacts = Field(default_factory=dict)
    location: Location = None

    @classmethod
    def of(cls, hit: Hit) -> Self:
        # Only the fields of a search that was reranked are set, and only set fields are sent.
        reranked = {}
        if hit.match or hit.unchecked or hit.confidence is not None:
            fields = ("verified", "inliers", "outline", "query_outline")
            reranked = {name: getattr(hit.match, name, None) for name in fields}
            reranked["confidence"] = hit.confidence
            reranked["fused_score"] = hit.fused_score
            reranked["unchecked"] = hit.unchecked
        return cls(
            **vars(hit.image),
            score=round(hit.score, 6),
            distance=round(hit.distance, 6),
            **_links(hit.image),
            **reranked,
        )


class Answer(BaseModel):
    results: list[Result] = Field(description="Best first; empty when nothing matches")
    took_ms: float = Field(examples=[14.2])
    warning: str | None = Field(None, description=WARNING_HELP)

    @classmethod
    def of(cls, hits: list[Hit], started: float, **more: Any) -> Self:
        """`started` is a reading of `time.perf_counter`."""
        took = _milliseconds_since(started)
        given = {name: value for name, value in more.items() if value is not None}
        return cls(results=list(map(Result.of, hits)), took_ms=took, **given)


class NamedAnswer(Answer):
    query: str = Field(description="The file's name", examples=["snapshot.jpg"])
    error: str | None = Field(None, description="Why this file could not be searched for")


class BatchAnswer(BaseModel):
    answers: list[NamedAnswer] = Field(description="In the order of the files")


class DetectedObject(BaseModel):
    outline: Outline = Field(description="Its corners, in the photo's upright pixels")
    results: list[Result] = Field(description="The images that show it, best first")


class Detections(BaseModel):
    objects: list[DetectedObject] = Field(description="The surest first")
    took_ms: float = Field(examples=[140.2])
    warning: str | None = Field(None, description=WARNING_HELP)

    @classmethod
    def of(cls, found: list[Detection], started: float, warning: str) -> Self:
        """`started` is a reading of `time.perf_counter`."""
        objects = [
            DetectedObject(outline=each.outline, results=list(map(Result.of, each.hits)))
            for each in found
        ]
        detections = cls(objects=objects, took_ms=_milliseconds_since(started))
        if warning:
            detections.warning = warning
        return detections


class TaskProgress(BaseModel):
    stage: str = Field(examples=["indexing"])
    done: int = Field(examples=[1200])
    total: int | None = Field(examples=[2000])
    per_second: float = Field(examples=[96.5])
    seconds_left: float | None = Field(examples=[8.3])
    failed: list[Problem] = Field(description="The latest files that failed")
    failed_count: int = Field(0, description="All the files that have failed so far")


class TaskState(BaseModel):
    id: int = Field(examples=[3])
    status: Literal["queued", "running", "done", "failed", "cancelled"]
    request: dict[str, Any]
    progress: TaskProgress | None
    error: str | None
    created_at: datetime
    finished_at: datetime | None

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(**vars(task))


class ProblemCounts(BaseModel):
    """The whole lengths of the lists of these names in a job's result."""

    failed: int = 0
    warnings: int = 0
    unmatched_rows: int = 0


class JobState(TaskState):
    result: JobResult | None
    partial_result: JobResult | None = Field(
        None, description="What a job that is running, cancelled or failed has done"
    )
    problem_counts: ProblemCounts = Field(default_factory=ProblemCounts)

    @classmethod
    def of(cls, task: Task, *, brief: bool = False) -> Self:
        """`brief` empties the result's lists."""
        result = task.result or task.partial_result or {}
        counts = {name: len(result.get(name, ())) for name in ProblemCounts.model_fields}
        if task.status != "done" and task.progress:  # which may be ahead of the partial result
            reported = task.progress.get("failed_count", len(task.progress["failed"]))
            counts["failed"] = max(counts["failed"], reported)
        if brief:
            result = {name: [] if isinstance(v, list) else v for name, v in result.items()}
        field = "result" if task.status == "done" else "partial_result"
        return cls(**vars(task) | {field: result or None}, problem_counts=ProblemCounts(**counts))


class EvaluationState(TaskState):
    result: Evaluation | None

    @classmethod
    def of(cls, task: Task, *, brief: bool = False) -> Self:
        """`brief` leaves out the worst queries."""
        if brief and task.result:
            return cls(**vars(task) | {"result": task.result | {"worst_queries": []}})
        return cls(**vars(task))


class JobList(BaseModel):
    jobs: list[JobState] = Field(description="Newest first")
    total: int = Field(0, description="Jobs that match, on all pages")


class EvaluationList(BaseModel):
    evaluations: list[EvaluationState] = Field(description="Newest first")
    total: int = Field(0, description="Evaluations that match, on all pages")
