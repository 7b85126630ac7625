"""Starting a server's jobs and evaluations, and those that a lost replica left."""

import logging
import os
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any

from indexer.evaluation.run import EvaluationOptions
from indexer.evaluation.truth import FILE_PROTOCOLS, PROTOCOLS
from indexer.records import Task
from indexer.sources import printable
from indexer.sources.locations import Location, Web, absolute, locate
from indexer.tasks.queue import EVALUATION, JOB, TaskArguments, TaskFunction
from model.catalogue import HUB_PREFIX, NAMES
from ticnn.collection import Collection
from ticnn.hosting.history import evaluation_state, job_state
from ticnn.hosting.roots import Roots
from ticnn.keywords import job_options
from ticnn.standalone import check_job
from ticnn.types.environment import evaluation_rerank
from ticnn.types.errors import InvalidInput, unknown_choice
from ticnn.types.job_options import JobOptions, anywhere
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter
from ticnn.types.serving import EvaluationState, JobState

log = logging.getLogger(__name__)


class TaskQueue:
    """The `start_` methods take what a client sent, and confine it to the roots."""

    def __init__(
        self, collection: Collection, roots: Roots, limit: int, before_job: Callable[[], None]
    ) -> None:
        self._collection = collection
        self._engine = collection._engine
        self._roots = roots
        self._limit = limit
        self._before_job = before_job

    def start_index(self, paths: Sequence[str] | None, **given: Any) -> JobState:
        """None for `paths` rescans every source under a root."""
        table = given.get("metadata")
        given["metadata"] = self._roots.find(table) if table else None
        options = replace(job_options(given), allowed=self._roots.allow)
        sources = None if paths is None else list(map(self._roots.find_source, paths))
        check_job(sources or [], options)
        return job_state(self.submit_job(sources, options))

    def start_sync(self, name: str, *, force: bool) -> JobState:
        """A known feed is read under the guard that it got when it was added."""
        return job_state(self.submit_job([], JobOptions(feed=name, force=force)))

    def start_model(self, name: str, *, use_thumbnails: bool) -> JobState:
        return job_state(self.submit_model(self._model_source(name), use_thumbnails))

    def start_evaluation(self, **request: Any) -> EvaluationState:
        """It takes the fields of `EvaluationOptions`."""
        protocol = request["protocol"]
        if protocol.lower().endswith((".csv", ".pkl")):
            protocol = str(self._roots.find(protocol))
        elif protocol not in PROTOCOLS:
            raise unknown_choice("protocol", protocol, (*PROTOCOLS, *FILE_PROTOCOLS))
        resolved = {
            "protocol": protocol,
            "queries": self._roots.find(request["queries"]) if request["queries"] else None,
            "rerank": evaluation_rerank(request["rerank"], self._collection._rerank),
        }
        options = EvaluationOptions(**request | resolved, allowed=self._roots.allow)
        run = partial(self._engine.evaluate, options)
        shown = request | {"rerank": options.reranks}
        task = self._engine.tasks.submit(EVALUATION, shown, run, self._limit, _saved(options))
        return evaluation_state(task)

    def submit_job(self, paths: Sequence[Path | str] | None, options: JobOptions) -> Task:
        locations = [locate(path) for path in paths or ()]
        request = {
            "paths": [printable(os.fsencode(location)) for location in locations],
            "source_name": options.source_name,
            "prune": options.prune,
            "rehash": options.rehash,
            "dry_run": options.dry_run,
        }
        if options.feed:
            location = self._engine.store.feeds.named(options.feed).source.location
            request |= {"paths": [printable(location)], "feed": options.feed}
            request["routine"] = options.routine
        sources = None if paths is None else list(map(_in_full, locations))
        saved = _saved(options) | {"sources": sources}
        run = partial(self._index, paths, options)
        return self._engine.tasks.submit(JOB, request, run, self._limit, saved)

    def submit_model(self, model: str, use_thumbnails: bool) -> Task:
        saved = {"model": model, "use_thumbnails": use_thumbnails}
        run = partial(self._engine.models.add, model, use_thumbnails=use_thumbnails)
        return self._engine.tasks.submit(JOB, {"paths": [], **saved}, run, self._limit, saved)

    def revive(self, kind: str, saved: TaskArguments) -> TaskFunction:
        """Another replica's task. What a client asked for must lie under this one's roots too."""
        if "model" in saved:
            model = self._model_source(saved["model"])
            return partial(self._engine.models.add, model, use_thumbnails=saved["use_thumbnails"])
        confined = saved["confined"]
        arguments = _loaded(saved, self._roots.find if confined else Path)
        arguments["allowed"] = self._roots.allow if confined else anywhere
        if kind == JOB:
            sources = saved["sources"]
            if confined and sources is not None:
                sources = list(map(self._roots.find_source, sources))
            return partial(self._index, sources, JobOptions(**arguments))
        if arguments["protocol"] not in PROTOCOLS and confined:
            self._roots.find(arguments["protocol"])
        return partial(self._engine.evaluate, EvaluationOptions(**arguments))

    def _model_source(self, text: str) -> str:
        """A model's name as it is, or else a file or folder under the roots."""
        is_own = text in [model.name for model in self._collection.models()]
        if text in NAMES or text.startswith(HUB_PREFIX) or (is_own and not Path(text).exists()):
            return text
        path = self._roots.find(text) if self._roots else None
        if path is None or not os.path.exists(path):
            raise InvalidInput(
                f"There is no model {text!r}. Give a file or folder under the server's roots, "
                f"hf:ORG/NAME, or one of: {', '.join(NAMES)}."
            )
        return str(path)

    def _index(
        self, paths: Sequence[Path | str] | None, options: JobOptions, report: Reporter
    ) -> JobResult:
        self._before_job()
        if paths is None:
            log.info("Rescanning the sources")
        else:
            shown = ", ".join(str(locate(path)) for path in paths)  # without a URL's secrets
            log.info("Indexing %s", shown or options.feed or "the stored images")
        result = self._collection._run_job(paths, options, report)
        counts = result.added, result.updated, result.unchanged, len(result.failed), result.seconds
        log.info("Indexed: %d added, %d updated, %d unchanged, %d failed, in %.1f s", *counts)
        return result


def _in_full(location: Location) -> str:
    return location.url if isinstance(location, Web) else str(absolute(location))


def _saved(options: JobOptions | EvaluationOptions) -> TaskArguments:
    """As JSON. It says whether roots confine the task, and not which: each replica has its own."""
    values = {field.name: getattr(options, field.name) for field in fields(options)}
    confined = values.pop("allowed") is not anywhere
    paths = {name: str(path.absolute()) for name, path in values.items() if isinstance(path, Path)}
    others = {name: value for name, value in values.items() if name not in paths}
    return {"options": others, "paths": paths, "confined": confined}


def _loaded(saved: TaskArguments, find: Callable[[str], Path]) -> dict[str, Any]:
    """The saved options as the arguments of their class, but for `allowed`."""
    arguments = {**saved["options"], **{name: find(path) for name, path in saved["paths"].items()}}
    if arguments.get("local_features") is False and "rehash" not in arguments:
        arguments["local_features"] = None  # queued in format 1, where false was only the default
    return arguments
