"""Jobs and evaluations, which the server runs in the background."""

import os
from collections.abc import Callable, Mapping
from typing import Any, SupportsIndex

from ticnn.arguments import (
    PathLike,
    Sources,
    native,
    source_list,
    whole_number,
)
from ticnn.client.base import Base, query_parameters
from ticnn.connection import parsed
from ticnn.jobs import Job
from ticnn.keywords import lists_options
from ticnn.types.environment import chosen, evaluation_rerank
from ticnn.types.evaluation import Evaluation
from ticnn.types.job_parameters import SERVER_JOB_PARAMETERS
from ticnn.types.job_result import JobResult
from ticnn.types.serving import EvaluationState, JobState, TaskProgress

JOBS = "/v1/jobs"
EVALUATIONS = "/v1/evaluations"

Reporter = Callable[[TaskProgress], None]


class Tasks(Base):
    @lists_options(SERVER_JOB_PARAMETERS)
    def index(
        self, sources: Sources | None = None, *, progress: Reporter | None = None, **options: Any
    ) -> JobResult:
        """Index what lies under the server's roots, or a feed's URL, and wait for the result.

        Without `sources` the server rescans all that it knows. To send a file from this machine,
        use `add`.
        """
        result: JobResult = self.start_index(sources, **options).wait(progress=progress)
        return result

    def evaluate(
        self, protocol: PathLike = "ukbench", *, progress: Reporter | None = None, **options: Any
    ) -> Evaluation:
        """Score the search, and wait for the `Evaluation`. See `Collection.evaluate`."""
        result: Evaluation = self.start_evaluation(protocol, **options).wait(progress=progress)
        return result

    def start_index(self, sources: Sources | None = None, **options: Any) -> Job:
        """As `index`, but return at once."""
        body = _body(options | {"light": chosen("light", options.get("light"))})
        if isinstance(body.get("image_columns"), str):
            body["image_columns"] = [body["image_columns"]]
        if sources is not None:
            body["paths"] = source_list(sources)
        return self._job(self._ask("POST", JOBS, json=body))

    def start_evaluation(self, protocol: PathLike = "ukbench", **options: Any) -> Job:
        """As `evaluate`, but return at once."""
        rerank = evaluation_rerank(options.get("rerank"), chosen("rerank"))
        body = _body(options | {"protocol": protocol, "rerank": rerank})
        state = parsed(EvaluationState, self._ask("POST", EVALUATIONS, json=body))
        return Job(self._connection, EVALUATIONS, state)

    def job(self, job_id: SupportsIndex) -> Job:
        """The indexing job with this id."""
        state = self._ask("GET", f"{JOBS}/{whole_number(job_id, 'job_id')}")
        return self._job(state)

    def jobs(self, limit: SupportsIndex = 20, offset: SupportsIndex = 0) -> list[Job]:
        """The latest indexing jobs, newest first, after skipping `offset` of them."""
        listed = self._ask("GET", JOBS, params=query_parameters(limit=limit, offset=offset))
        return list(map(self._job, listed["jobs"]))

    def _job(self, state: dict[str, Any]) -> Job:
        return Job(self._connection, JOBS, parsed(JobState, state))


def _body(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: os.fspath(value) if isinstance(value, os.PathLike) else native(value)
        for name, value in options.items()
        if value is not None
    }
