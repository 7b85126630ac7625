"""What the routes share: the collection, the settings and the queue of tasks."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, UploadFile

from indexer.collection import Collection
from indexer.evaluation.run import EvaluationOptions
from indexer.evaluation.truth import PROTOCOLS
from indexer.ingest.options import check_options
from indexer.records import Task
from indexer.sources import open_source, printable
from indexer.sources.locations import absolute, locate
from indexer.tasks.queue import EVALUATION, JOB, TaskArguments, TaskFunction
from model.budget import MemoryBudget
from model.catalogue import HUB_PREFIX, NAMES
from service.api.following import SourceFollower
from service.api.maintenance import Maintenance
from service.api.task_arguments import load_options, save_options
from service.settings import Settings
from ticnn.types.errors import Forbidden, InvalidInput
from ticnn.types.job_options import JobOptions, anywhere
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Reporter

log = logging.getLogger(__name__)


class Context:
    def __init__(
        self, collection: Collection, settings: Settings, sources: Sequence[Path | str]
    ) -> None:
        self.collection = collection
        self.settings = settings
        local = [source for source in map(locate, sources) if isinstance(source, Path)]
        self.roots = [Path(os.path.realpath(root)) for root in (*settings.roots, *local)]
        self._sources = sources
        self._uploads = MemoryBudget(2 * settings.max_body_bytes)
        self._maintenance = Maintenance(collection)
        self._follower = None
        if sources and settings.watch:
            interval = settings.rescan_seconds
            self._follower = SourceFollower(collection, sources, self.submit_job, interval)

    @property
    def not_ready(self) -> str | None:
        """Why the server cannot answer searches yet, if so."""
        return self._maintenance.not_ready

    @not_ready.setter
    def not_ready(self, reason: str | None) -> None:
        self._maintenance.not_ready = reason

    def start(self, options: JobOptions) -> None:
        self.collection.tasks.take_over(self._task_from)
        if self._sources or options.local_features is not None:
            self.submit_job(self._sources, options)
        else:  # which a job does too
            for name in self.collection.models.unfinished():
                self.submit_model(name, use_thumbnails=False)
        self._maintenance.start()
        if self._follower:
            self._follower.start(options)

    def stop(self) -> None:
        if self._follower:
            self._follower.stop()
        self._maintenance.ask_to_stop()
        self.collection.tasks.close()
        self._maintenance.finish()

    @contextmanager
    def bytes_of(self, upload: UploadFile) -> Iterator[bytes]:
        """An upload waits on disk until there is room for it in memory."""
        with self._uploads.claim(upload.size or 0):
            yield upload.file.read()

    def submit_job(self, paths: Sequence[Path | str] | None, options: JobOptions) -> Task:
        """None for `paths` rescans every source."""
        locations = [locate(path) for path in paths or ()]
        request = {
            "paths": [printable(os.fsencode(location)) for location in locations],
            "source_name": options.source_name,
            "prune": options.prune,
            "rehash": options.rehash,
            "dry_run": options.dry_run,
        }
        sources = None if paths is None else [str(absolute(location)) for location in locations]
        saved = save_options(options) | {"sources": sources}
        run = partial(self._index, paths, options)
        return self.collection.tasks.submit(JOB, request, run, self.settings.max_queue, saved)

    def submit_model(self, model: str, use_thumbnails: bool) -> Task:
        """A job that adds a model. A client's text must have passed `model_source`."""
        saved = {"model": model, "use_thumbnails": use_thumbnails}
        run = partial(self.collection.models.add, model, use_thumbnails=use_thumbnails)
        request = {"paths": [], **saved}
        return self.collection.tasks.submit(JOB, request, run, self.settings.max_queue, saved)

    def model_source(self, text: str) -> str:
        """A model's name as it is, or else a file or folder under the roots."""
        own = [model.name for model in self.collection.models.all()]
        if (
            text in NAMES
            or text.startswith(HUB_PREFIX)
            or (text in own and not Path(text).exists())
        ):
            return text
        path = self.under_roots(text) if self.roots else None
        if path is None or not os.path.exists(path):
            raise InvalidInput(
                f"There is no model {text!r}. Give a file or folder under the server's roots, "
                f"hf:ORG/NAME, or one of: {', '.join(NAMES)}."
            )
        return str(path)

    def submit_evaluation(self, request: dict[str, Any], options: EvaluationOptions) -> Task:
        run = partial(self.collection.evaluate, options)
        limit = self.settings.max_queue
        return self.collection.tasks.submit(EVALUATION, request, run, limit, save_options(options))

    def submit_client_job(self, path: str | Sequence[str] | None, options: JobOptions) -> Task:
        """A job that may read only under the roots: of one path, several, or every source."""
        confined = replace(options, allowed=self.is_allowed)
        if path is None:
            check_options(options, sources=0)
            return self.submit_job(None, confined)
        paths = [path] if isinstance(path, str) else path
        check_options(options, sources=len(paths))
        sources = list(map(self.under_roots, paths))
        for source in sources:
            open_source(source)
        return self.submit_job(sources, confined)

    def under_roots(self, text: str) -> Path:
        """A client's path, absolute or relative to a root. Links are resolved before the check."""
        if "://" in text:
            raise InvalidInput(
                "The server does not fetch URLs. Give a path under one of its roots."
            )
        try:
            candidates = [Path(os.path.realpath(root / text)) for root in self.roots]
        except ValueError as error:
            raise InvalidInput(f"{text!r} is not a valid path.") from error
        allowed = list(filter(self.is_allowed, candidates))
        if allowed:
            return next(filter(os.path.exists, allowed), allowed[0])
        raise Forbidden(f"{text!r} is outside the server's roots. Add its folder to TICNN_ROOTS.")

    def is_allowed(self, real_path: Path) -> bool:
        return any(real_path.is_relative_to(root) for root in self.roots)

    def _task_from(self, kind: str, saved: TaskArguments) -> TaskFunction:
        """Another replica's task. What a client asked for must lie under this one's roots too."""
        if "model" in saved:
            model = self.model_source(saved["model"])
            return partial(
                self.collection.models.add, model, use_thumbnails=saved["use_thumbnails"]
            )
        confined = saved["confined"]
        arguments = load_options(saved, self.under_roots if confined else Path)
        arguments["allowed"] = self.is_allowed if confined else anywhere
        if kind == JOB and saved["sources"] is None:
            return partial(self._index, None, JobOptions(**arguments))
        if kind == JOB:
            sources = [self.under_roots(text) if confined else text for text in saved["sources"]]
            return partial(self._index, sources, JobOptions(**arguments))
        if arguments["protocol"] not in PROTOCOLS and confined:
            self.under_roots(arguments["protocol"])
        return partial(self.collection.evaluate, EvaluationOptions(**arguments))

    def _index(
        self, paths: Sequence[Path | str] | None, options: JobOptions, report: Reporter
    ) -> JobResult:
        if self._follower:
            self._follower.wait_until_watching()
        if paths is None:
            log.info("Rescanning the sources")
            result = self.collection.rescan(options, report)
        else:
            log.info("Indexing %s", ", ".join(map(str, paths)) or "the stored images")
            result = self.collection.index(paths, options, report)
        counts = result.added, result.updated, result.unchanged, len(result.failed), result.seconds
        log.info("Indexed: %d added, %d updated, %d unchanged, %d failed, in %.1f s", *counts)
        return result


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Shared = Annotated[Context, Depends(_context)]
