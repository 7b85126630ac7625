"""The batch job: brings a collection up to date with its sources."""

import logging
import os
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from indexer.execution.progress import Progress, Reporter
from indexer.execution.threads import chunks
from indexer.ingest.options import JobOptions as JobOptions
from indexer.ingest.reading import Reader, Reading
from indexer.ingest.result import JobResult as JobResult
from indexer.ingest.survey import Survey
from indexer.records import Content, ModelInfo, Origin, Problem, SourceRecord
from indexer.sources import (
    Entry,
    Source,
    natural_name,
    open_source,
    printable,
)
from indexer.sources.locations import locate
from indexer.store.store import Store

log = logging.getLogger(__name__)

COMMIT_FILES = 512
COMMIT_SECONDS = 0.5


@dataclass(frozen=True, eq=False)
class Work:
    """One source of a job."""

    source: Source
    record: SourceRecord
    survey: Survey

    def name(self, path: bytes) -> str:
        return self.record.name if path == b"." else f"{self.record.name}/{printable(path)}"


class Job:
    def __init__(
        self, store: Store, model: ModelInfo, reader: Reader, options: JobOptions, report: Reporter
    ) -> None:
        self._store, self._model, self._options, self._report = store, model, options, report
        self._reader = replace(reader, known=self._known)
        self._result = JobResult()
        self._done = self._total = 0
        self.source_ids: set[int] = set()  # of the sources that were given whole
        self.single_names: list[str] = []  # of the pictures that were given by themselves

    def run(self, paths: Sequence[Path | str]) -> JobResult:
        self._options.check(len(paths))
        with ExitStack() as stack:
            # Every path is checked before any work starts.
            sources = [
                (path, open_source(path, self._options.allowed)) for path in map(locate, paths)
            ]
            works: dict[tuple[int, object], Work] = {}
            for path, source in sources:
                stack.enter_context(source)
                record = self._store.sources.register(
                    os.fsencode(source.path), natural_name(path), self._options.source_name
                )
                survey = stack.enter_context(closing(Survey(self._store, source, record)))
                work = works[record.id, source.complete or path.name] = Work(source, record, survey)
                if source.complete:
                    self.source_ids.add(record.id)
                else:
                    self.single_names.append(work.name(os.fsencode(path.name)))
            self._index(list(works.values()))
            if self._options.prune:
                self._prune(list(works.values()))
        for problems in self._result.failed, self._result.warnings:
            problems.sort(key=lambda problem: problem.name)  # a cluster finds them in any order
        return self._result

    def _index(self, works: list[Work]) -> None:
        for work in works:
            self._scan(work)
        for work in works:
            self._ingest(work)

    def _scan(self, work: Work, on_todo: Callable[[int, Entry], None] = lambda *_: None) -> None:
        entries = work.source.entries(partial(self._unreadable, work))
        for some in chunks(enumerate(entries), 512):
            with self._store.snapshot():
                for place, entry in some:
                    changed = self._changed(work, entry)
                    if not self._see(work, work.name(entry.path), todo=changed):
                        continue
                    if changed:
                        on_todo(place, entry)
                    else:
                        self._result.unchanged += 1
            self._report(Progress("scanning", work.survey.seen))
        if work.survey.todo or self._options.prune:
            work.survey.note_missing()
        self._warn_if_empty(work)
        self._total += work.survey.todo

    def _see(self, work: Work, name: str, *, todo: bool) -> bool:
        if not (first := work.survey.see(name, todo=todo)):
            self._fail(name, "The source holds two files of this name; the first is kept.")
        return first

    def _unreadable(self, work: Work, path: bytes, reason: str) -> None:
        work.survey.unreadable(path)
        self._fail(work.name(path), reason)

    def _warn_if_empty(self, work: Work) -> None:
        if not work.survey.seen:
            self._warn(work.record.name, "No pictures were found in it.")

    def _changed(self, work: Work, entry: Entry) -> bool:
        image = self._store.images.named(work.name(entry.path))
        origin = Origin(work.record.id, entry.path, entry.mtime_ns)
        return image is None or (image.size, image.origin) != (entry.size, origin)

    def _ingest(self, work: Work) -> None:
        if work.survey.todo:
            self._save(self._read(work))
            self._fail_untaken(work)

    def _read(self, work: Work) -> Generator[tuple[Work, list[Reading]], None, None]:
        source = work.source
        entries = source.entries(lambda *_: None)  # the scan has reported those errors
        todo = (entry for entry in entries if work.survey.take(work.name(entry.path)))
        read = self._reader.read(todo, sequential=source.sequential, distant=source.distant)
        with closing(read):
            for readings in read:
                yield work, readings

    def _fail_untaken(self, work: Work) -> None:
        for name in work.survey.untaken():
            self._fail(name, "The file vanished during the job.")

    def _save(self, read: Generator[tuple[Work, list[Reading]], None, None]) -> None:
        waiting: list[tuple[Work, Reading]] = []
        committed = time.monotonic()
        with closing(read):
            for work, readings in read:
                waiting += [(work, reading) for reading in readings]
                if len(waiting) >= COMMIT_FILES or time.monotonic() - committed > COMMIT_SECONDS:
                    self._commit(waiting)
                    waiting, committed = [], time.monotonic()
        self._commit(waiting)

    def _commit(self, readings: list[tuple[Work, Reading]]) -> None:
        with self._store.transaction():
            for work, reading in readings:
                name = work.name(reading.entry.path)
                if reading.content is None:
                    self._fail(name, str(reading.error))
                else:
                    self._put(work, name, reading.entry, reading.content)
                if reading.warning:
                    self._warn(name, reading.warning)
        self._done += len(readings)
        latest = tuple(self._result.failed[-20:])
        self._report(Progress("indexing", self._done, self._total, latest))

    def _put(self, work: Work, name: str, entry: Entry, content: Content) -> None:
        origin, edits = Origin(work.record.id, entry.path, entry.mtime_ns), self._store.edits
        existing = self._store.images.named(name)
        if existing and existing.origin is None:
            self._fail(name, "An upload has this name. Delete it, or use another --source-name.")
        elif existing and existing.sha256 == content.sha256:
            edits.relocate(existing.id, name, origin)
            self._result.unchanged += 1
        elif not existing and (moved := work.survey.claim_move(content.sha256, entry.path)):
            edits.relocate(moved.id, name, origin)
            self._result.updated += 1
        else:
            edits.put(name, content, origin, self._model.generation)
            self._result.updated += bool(existing)
            self._result.added += not existing

    def _known(self, sha256: str) -> Content | None:
        with self._store.snapshot():
            for image in self._store.images.with_content(sha256, 1):
                descriptors = self._store.descriptors(self._model).fetch([image.id])[1]
                thumbnail = self._store.images.blob("thumbnails", image.id)
                if thumbnail and len(descriptors):
                    shape = image.width, image.height, image.media_type
                    return Content(image.size, sha256, *shape, thumbnail, descriptors[0])
        return None

    def _prune(self, works: list[Work]) -> None:
        if not self._options.force:
            for work in works:
                work.survey.check_safe_to_prune()
        for work in works:
            for ids in chunks(work.survey.missing(), COMMIT_FILES):
                self._result.removed += self._store.edits.delete(self._really_gone(work, ids))
                self._report(Progress("pruning", self._result.removed))

    def _really_gone(self, work: Work, ids: list[int]) -> list[int]:
        images = self._store.images.many(ids).values()
        paths = {image.id: image.origin.path for image in images if image.origin}
        there = work.source.overlooked(paths.values())
        for path in there:
            self._warn(work.name(path), "It was not listed, but is there. Index it again.")
        return [image_id for image_id, path in paths.items() if path not in there]

    def _fail(self, name: str, reason: str) -> None:
        log.warning("Skipped %s: %s", name, reason)
        self._result.failed.append(Problem(name, reason))

    def _warn(self, name: str, reason: str) -> None:
        log.warning("%s: %s", name, reason)
        self._result.warnings.append(Problem(name, reason))
