"""The first part of a job: bringing the images up to date with their sources' files.

It lists them, follows images whose files have moved, stores new content, and then hides or prunes
the images whose files are gone.
Jobs may overlap, so each write first checks that its image is still as the scan saw it.
"""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import TYPE_CHECKING

from indexer.execution.threads import chunks, timed_chunks
from indexer.ingest.feeds.records import feed_at
from indexer.ingest.reader import Reader, Reading
from indexer.ingest.scan.forecast import Forecast
from indexer.ingest.scan.identities import Saver
from indexer.ingest.scan.lost_files import folders_of, hide_missing, is_bare, prune, prune_departed
from indexer.ingest.scan.moves import VANISHED, follow_moves
from indexer.ingest.scan.other_files import OtherFile, OtherFiles
from indexer.ingest.scan.sections import Placement, Request, Section
from indexer.ingest.scan.survey import Survey, Unmatched, Whereabouts
from indexer.ingest.scan.writes import Writes
from indexer.records import Content, Image, ModelInfo, RemovedImage, SourceRecord
from indexer.sources import (
    Archive,
    Entry,
    Folder,
    Source,
    natural_name,
    open_source,
    reopen,
)
from indexer.sources.base import ignore_others
from indexer.sources.copying import is_being_written
from indexer.sources.locations import Location, Web, absolute, is_feed, locate
from indexer.store.feeds import FeedRecord
from indexer.store.images import Pending
from indexer.store.preferences import WITHOUT_ENDING
from indexer.store.store import Store
from ticnn.types.errors import Conflict, Forbidden, SourceError
from ticnn.types.job_options import JobOptions, anywhere
from ticnn.types.job_result import JobResult
from ticnn.types.progress import Progress, Reporter

if TYPE_CHECKING:
    from indexer.ingest.feeds.sync import FeedSync

COMMIT_FILES = 512
COMMIT_SECONDS = 0.5
SCAN_FILES = 512  # looked up in one snapshot

Batches = Generator[list[tuple[Section, Reading]], None, None]


class Scan:
    """Runs once. If it raises, `result` counts what it had committed."""

    def __init__(
        self, store: Store, model: ModelInfo, reader: Reader, options: JobOptions, report: Reporter
    ) -> None:
        self._store = store
        self._model = model
        self._options = options
        self._reader = replace(reader, known=self._known)
        self._total = 0  # files to read
        self.result = JobResult(dry_run=options.dry_run)
        self.forecast = Forecast(store)
        self._report = self.result.attached_to(report)
        self.source_ids: set[int] = set()  # of the sources that were listed, whole or a folder
        self.touched_ids: set[int] = set()  # the same, and the sources of single pictures
        self.single_names: list[str] = []  # of the pictures that were given by themselves
        self._folder_names: list[str] = []  # what the names in the listed parts start with
        remembered = store.preferences.get(WITHOUT_ENDING, False)
        chosen = options.without_ending
        self._without_ending = bool(remembered if chosen is None else chosen)

    def covers(self) -> Callable[[str], bool]:
        """A test of whether the job has looked for the file of an image with a given name."""
        folders = tuple(self._folder_names)
        singles = set(self.single_names)
        return lambda name: name.startswith(folders) or name in singles

    def run(self, paths: Sequence[Path | str]) -> JobResult:
        # Every path is checked before any work starts.
        requests = []
        feeds = [self._store.feeds.named(self._options.feed)] if self._options.feed else []
        for location in dict.fromkeys(map(locate, paths)):
            if isinstance(location, Path | Web) and is_feed(location):
                feeds.append(feed_at(self._store, location, self._options, feeds))
            else:
                requests.append(self._request(location, self._options.source_name))
        is_alone = len(requests) + len(feeds) == 1
        return self._run(requests, self._read_feeds(feeds, is_alone=is_alone))

    def run_all(self) -> JobResult:
        """Rescan every source. One that cannot be opened is listed as failed, and left as it is."""
        requests: list[Request] = []
        feeds = self._store.feeds.all()
        for record in self._store.sources.all().values():
            try:
                requests += [] if record.id in feeds else self._requests_for(record)
            except Forbidden as error:
                self.result.warn(record.name, str(error))
            except SourceError as error:
                remedy = "Mount it, index it at its new place with --source-name, or remove it."
                self.result.fail(record.name, f"{error} {remedy}")
        syncs = self._read_feeds([*feeds.values()], is_alone=False)
        return self._run(requests, syncs, skip_damaged=True)

    def _read_feeds(self, feeds: list[FeedRecord], *, is_alone: bool) -> "list[FeedSync]":
        """A feed that cannot be used fails the job only if that has nothing else to do."""
        syncs = []
        for feed in feeds:
            from indexer.ingest.feeds.sync import FeedSync  # its libraries are slow to import

            try:
                syncs.append(FeedSync(self._store, feed, self._options, self.result, self._report))
            except SourceError as error:
                if is_alone:
                    raise
                self.result.fail(feed.source.name, str(error))
        return syncs

    def _request(self, path: Location | str, name: str | None) -> Request:
        if name and any(feed.source.name == name for feed in self._store.feeds.all().values()):
            raise Conflict(f"The source {name} is a feed. Choose another --source-name.")
        location = locate(path)
        source = open_source(location, self._options.allowed)
        return Request(source, absolute(location), natural_name(location), name)

    def _requests_for(self, record: SourceRecord) -> Iterator[Request]:
        location = locate(os.fsdecode(record.location))
        allowed = self._options.allowed
        if not (allowed(location) if isinstance(location, Path) else allowed is anywhere):
            raise Forbidden("It is outside the configured roots, and was not scanned.")
        if isinstance(location, Path) and not os.path.exists(location):
            raise SourceError(f"{location} does not exist.")
        if record.whole:
            source = reopen(location)
            source.allowed = allowed
            yield Request(source, location, record.name, record.name)
            return
        for image in self._store.images.each(record.id):
            assert image.origin is not None
            try:
                yield self._request(str(location / os.fsdecode(image.origin.path)), record.name)
            except SourceError:
                self._note_single_gone(image, location)

    def _note_single_gone(self, image: Image, folder: Location) -> None:
        self.result.fail(image.name, "The file is gone. Remove its image if it stays so.")
        if isinstance(folder, Path) and not is_bare(folder) and not image.missing:
            self.result.missing += 1
            if not self._options.dry_run:
                self._store.edits.set_missing(image.id, True)

    def _run(
        self, requests: list[Request], feeds: "list[FeedSync]", *, skip_damaged: bool = False
    ) -> JobResult:
        with ExitStack() as stack:
            versions: dict[Source, object] = {}
            opened = []
            for request in requests:
                source = request.source
                source.without_ending = self._without_ending
                try:
                    if self._options.prune and isinstance(source, Archive):
                        versions[source] = source.version()
                    stack.enter_context(source)
                    opened.append(request)
                except SourceError as error:
                    if not skip_damaged:
                        raise
                    self.result.fail(request.natural_name, str(error))
            for feed in feeds:
                source = stack.enter_context(feed.pictures())
                opened.append(Request(source, source.path, feed.name, feed.name))
            sections = Placement(self._store, self.result).sections(opened)
            self._survey = stack.enter_context(closing(Survey(sections)))
            self._writes = Writes(
                self._store, self._model.generation, self._survey, self.result, self.forecast
            )
            self._others = stack.enter_context(
                closing(OtherFiles(self._store, sections, self.result))
            )
            self._index(sections)
            self._others.finish([*self._folder_names, *self.single_names], self._survey.lists)
            prune_departed(self._writes)
            if self._options.prune:
                prune(self._writes, versions, self._report, force=self._options.force)
            hide_missing(self._writes)
        self.result.sort()
        return self.result

    def _index(self, sections: list[Section]) -> None:
        self._scan(sections)
        self._follow_moves()
        self._ingest(sections)

    def _scan(self, sections: list[Section]) -> None:
        for section in sections:
            self._list(section)
        must_look = self._options.prune or self._has_new_files()
        for section in sections:
            if must_look or section.source.is_feed or self._has_lost_files(section):
                self._note_missing(section)

    def _has_lost_files(self, section: Section) -> bool:
        """By counting, which spares most rescans a pass over their images."""
        prefix = section.name(b"") if section.prefix else ""
        stored = (
            self._store.images.count_files(section.record.id, prefix)
            if section.source.complete
            else 0
        )
        return stored > self._survey.unchanged[section]

    def _has_new_files(self) -> bool:
        return self._survey.count_todo() > 0

    def _list(self, section: Section) -> None:
        source = section.source
        source.on_other = lambda *file: self._others.note(section, OtherFile.of(source, *file))
        entries = section.entries(partial(self._unreadable, section))
        for some in chunks(enumerate(entries), SCAN_FILES):
            with self._store.snapshot():
                for place, entry in some:
                    self._look_up(section, place, entry)
            self._report(Progress("scanning", self._survey.seen[section]))
        source.on_other = ignore_others
        self._finish_listing(section)

    def _look_up(self, section: Section, place: int, entry: Entry) -> None:
        image = self._store.holder(section.name(entry.path))
        is_excluded = isinstance(image, RemovedImage) and image.excluded
        is_settled = (
            image is not None
            and section.is_unchanged(image, entry)
            and not self._options.rehash
            and not image.missing
            and (is_excluded or not isinstance(image, RemovedImage))
        )
        if not self._add_file(section, place, entry, todo=not is_settled):
            return
        if is_settled:
            self.result.excluded += is_excluded
            self.result.unchanged += not is_excluded
            self._survey.unchanged[section] += not is_excluded
        elif image and image.origin:
            self._survey.add_unmatched(Unmatched(image, section, entry.path, Whereabouts.CHANGED))
        if not is_settled and self._must_wait(section.source, entry):
            self._survey.note_unread(section.name(entry.path))

    def _must_wait(self, source: Source, entry: Entry) -> bool:
        if not (self._options.wait_for_copies and isinstance(source, Folder)):
            return False
        return is_being_written(source.path / os.fsdecode(entry.path))

    def _add_file(self, section: Section, place: int, entry: Entry, *, todo: bool) -> bool:
        name = section.name(entry.path)
        is_first = self._survey.add_file(section, place, entry, todo=todo)
        if not section.source.complete:
            self.single_names.append(name)
        elif not is_first:
            self.result.fail(name, "The source holds two files of this name; the first is kept.")
        return is_first

    def _unreadable(self, section: Section, path: bytes, reason: str) -> None:
        self._survey.unreadable[section].add(path)
        self.result.fail(section.name(path), reason)

    def _finish_listing(self, section: Section) -> None:
        self.touched_ids.add(section.record.id)
        if section.source.complete:
            self.source_ids.add(section.record.id)
            self._folder_names.append(section.name(b""))
            if not self._survey.seen[section]:
                self.result.warn(section.name(b"."), "No pictures were found in it.")

    def _note_missing(self, section: Section) -> None:
        if not section.source.complete:
            return
        survey = self._survey
        unreadable = survey.unreadable[section]
        # With --force, what lies in a folder that cannot be read counts as gone.
        hiding = set() if self._options.force else unreadable
        for image, path in section.holders(self._store):
            survey.known[section] += not isinstance(image, RemovedImage)
            if survey.lists(image.name):
                continue
            hidden_by = hiding.intersection(folders_of(path)) if hiding else set()
            if path in unreadable:
                doubt = f"{image.name} could not be read"
                item = Unmatched(image, section, path, Whereabouts.CHANGED, doubt)
            elif hidden_by:
                doubt = f"{section.name(min(hidden_by))} could not be listed"
                item = Unmatched(image, section, path, Whereabouts.UNLISTED, doubt)
            else:
                item = Unmatched(image, section, path, Whereabouts.MISSING)
            survey.add_unmatched(item)
        if hiding and isinstance(section.source, Archive):  # any member may be past the damage
            survey.doubt_section(section, f"{section.record.name} could not be read to its end")

    def _follow_moves(self) -> None:
        follow_moves(self._writes, self._reader, self._report)
        self._total = self._survey.count_todo()

    def _ingest(self, sections: list[Section]) -> None:
        self._save(self._read(sections))
        self._fail_untaken(sections)

    def _read(self, sections: list[Section]) -> Batches:
        """Sections that are read alike share the workers, which one picture would leave idle."""
        due = filter(self._survey.has_todo, sections)
        for _, alike in groupby(due, lambda each: (each.source.sequential, each.source.distant)):
            yield from self._read_together(list(alike))

    def _read_together(self, sections: list[Section]) -> Batches:
        owners: deque[Section] = deque()  # of the entries under way, whose readings come in order

        def todo() -> Iterator[Entry]:
            for section in sections:
                for entry in section.source.entries(lambda *_: None):  # the scan reported errors
                    if self._survey.take(section.name(entry.path)):
                        owners.append(section)
                        yield entry

        source = sections[0].source
        if self._options.dry_run:
            batches = ([reading] for reading in self._reader.previews(source, todo()))
        else:
            batches = self._reader.read(source, todo())
        with closing(batches):
            for readings in batches:
                yield [(owners.popleft(), reading) for reading in readings]

    def _fail_untaken(self, sections: list[Section]) -> None:
        for section in sections:
            for file in self._survey.todo(section):
                self.result.fail(file.name, VANISHED)

    def _save(self, batches: Batches) -> None:
        saver = Saver(self._writes, self._options.allowed)
        done = 0
        with closing(batches):
            for some in timed_chunks(batches, COMMIT_FILES, COMMIT_SECONDS, len):
                readings = list(chain.from_iterable(some))
                saver.commit(readings)
                done += len(readings)
                self._report(Progress("indexing", done, self._total))

    def _known(self, sha256: str) -> Content | None:
        """The content of a stored image with these bytes, which spares a copy the model."""
        with self._store.snapshot():
            for image in self._store.images.with_content(sha256, 1):
                descriptors = self._store.descriptors(self._model).fetch([image.id])[1]
                thumbnail = self._store.images.blob("thumbnails", image.id)
                if thumbnail and len(descriptors):
                    shape = image.width, image.height, image.media_type
                    content = Content(image.size, sha256, *shape, thumbnail, descriptors[0])
                    return self._with_facts(content, image.id)
        return None

    def _with_facts(self, content: Content, image_id: int) -> Content:
        store = self._store
        pending = store.images.pending(image_id)
        facts = None if pending is Pending.FACTS else store.images.own_facts(image_id)
        has_parts = pending is Pending.PARTS or bool(store.parts.of(image_id))
        patches = store.patches(self._model).fetch([image_id]).get(image_id)
        return replace(content, facts=facts, has_parts=has_parts, patches=patches)
