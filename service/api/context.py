"""What the routes share: the collection, the settings and the background work."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, Request, UploadFile

from indexer.collection import Collection
from indexer.errors import Cancelled, Forbidden, Outage
from indexer.evaluation.run import EvaluationOptions
from indexer.evaluation.truth import PROTOCOLS
from indexer.execution.progress import Reporter
from indexer.execution.threads import give_way
from indexer.ingest.job import JobOptions, JobResult
from indexer.records import Task
from indexer.sources import anywhere, open_source, printable
from indexer.sources.locations import absolute, locate
from indexer.tasks.queue import EVALUATION, JOB, Work
from model.budget import MemoryBudget
from model.errors import InvalidInput
from service.api.plans import arguments_of, plan_of
from service.settings import Settings

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 2.0
UNSAVED_CHANGES = 5000


class Context:
    def __init__(
        self, collection: Collection, settings: Settings, sources: Sequence[Path | str]
    ) -> None:
        self.collection, self.settings, self._sources = collection, settings, sources
        self.not_ready: str | None = "The model and the index are loading."
        local = [source for source in map(locate, sources) if isinstance(source, Path)]
        self.roots = [Path(os.path.realpath(root)) for root in (*settings.roots, *local)]
        self._uploads = MemoryBudget(2 * settings.max_body_bytes)
        self._stopping = threading.Event()
        self._keeper = threading.Thread(target=self._keep, name="ticnn-upkeep")

    def start(self, options: JobOptions) -> None:
        self.collection.tasks.take_over(self._revive)
        if self._sources:
            self.submit_job(self._sources, options)
        self._keeper.start()

    def stop(self) -> None:
        self._stopping.set()
        self.collection.tasks.close()
        self._keeper.join()
        if self.not_ready is None:
            with suppress(Cancelled, Outage):
                self.collection.maintain(self._check)

    @contextmanager
    def bytes_of(self, upload: UploadFile) -> Iterator[bytes]:
        """An upload waits on disk until there is room for it in memory."""
        with self._uploads.claim(upload.size or 0):
            yield upload.file.read()

    def submit_job(self, paths: Sequence[Path | str], options: JobOptions) -> Task:
        request: dict[str, Any] = {
            "paths": [printable(os.fsencode(locate(path))) for path in paths]
        }
        request |= {"source_name": options.source_name, "prune": options.prune}
        work = partial(self._index, paths, options)
        plan = plan_of(options) | {"sources": [str(absolute(locate(path))) for path in paths]}
        return self.collection.tasks.submit(JOB, request, work, self.settings.max_queue, plan)

    def submit_evaluation(self, request: dict[str, Any], options: EvaluationOptions) -> Task:
        work, limit = partial(self.collection.evaluate, options), self.settings.max_queue
        return self.collection.tasks.submit(EVALUATION, request, work, limit, plan_of(options))

    def submit_client_job(self, path: str, options: JobOptions) -> Task:
        options.check(sources=1)
        source = self.under_roots(path)
        open_source(source)
        return self.submit_job([source], replace(options, allowed=self.is_allowed))

    def under_roots(self, text: str) -> Path:
        """A client's path, absolute or relative to a root. Links are resolved before the check."""
        if "://" in text:
            raise InvalidInput(
                "The server does not fetch URLs. Give a path under one of its roots."
            )
        try:
            options = [Path(os.path.realpath(root / text)) for root in self.roots]
        except ValueError as error:
            raise InvalidInput(f"{text!r} is not a valid path.") from error
        if allowed := list(filter(self.is_allowed, options)):
            return next(filter(os.path.exists, allowed), allowed[0])
        raise Forbidden(f"{text!r} is outside the server's roots. Add its folder to TICNN_ROOTS.")

    def is_allowed(self, real_path: Path) -> bool:
        return any(real_path.is_relative_to(root) for root in self.roots)

    def _revive(self, kind: str, plan: dict[str, Any]) -> Work:
        """Another replica's task. What a client asked for must lie under this one's roots too."""
        confined = plan["confined"]
        arguments = arguments_of(plan, self.under_roots if confined else Path)
        arguments["allowed"] = self.is_allowed if confined else anywhere
        if kind == JOB:
            sources = [self.under_roots(text) if confined else text for text in plan["sources"]]
            return partial(self._index, sources, JobOptions(**arguments))
        if arguments["protocol"] not in PROTOCOLS and confined:
            self.under_roots(arguments["protocol"])
        return partial(self.collection.evaluate, EvaluationOptions(**arguments))

    def _index(
        self, paths: Sequence[Path | str], options: JobOptions, report: Reporter
    ) -> JobResult:
        log.info("Indexing %s", ", ".join(map(str, paths)))
        result = self.collection.index(paths, options, report)
        counts = result.added, result.updated, result.unchanged, len(result.failed), result.seconds
        log.info("Indexed: %d added, %d updated, %d unchanged, %d failed, in %.1f s", *counts)
        return result

    def _keep(self) -> None:
        last_error = None
        while True:
            try:
                if self.not_ready:
                    self.collection.warm_up(self._check)
                    self.not_ready = None
                    give_way()  # only now: the model's threads take this one's rank when they start
                self.collection.maintain(self._check, unsaved=UNSAVED_CHANGES)
            except Cancelled:
                return
            except Exception as error:  # this thread must outlive a passing fault
                self.not_ready = self.not_ready and str(error)
                if str(error) != last_error:
                    log.exception("Looking after the index failed")
                last_error = str(error)
            if self._stopping.wait(UPKEEP_SECONDS):
                return

    def _check(self) -> None:
        if self._stopping.is_set():
            raise Cancelled("The server is stopping.")


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


Shared = Annotated[Context, Depends(_context)]
