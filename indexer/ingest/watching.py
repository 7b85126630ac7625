"""Noticing which files of some sources have changed, once they are no longer being written."""

import glob
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from watchfiles import Change

from indexer.ingest.folder_watch import TICK_SECONDS, FolderWatch
from indexer.sources import printable
from indexer.sources.base import SIDECAR_ENDING, ending_of
from indexer.sources.copying import QUIET_SECONDS, is_being_written
from indexer.sources.locations import ARCHIVE_ENDING, is_feed
from model.files import is_litter, walk
from model.imaging import has_media_ending
from ticnn.types.errors import Problem

MOST_PATHS = 200  # in one job; beyond that, their folders are scanned


@dataclass
class Changes:
    paths: list[Path] = field(default_factory=list)  # files and folders inside the sources
    whole: set[Path] = field(default_factory=set)  # sources that need a scan of everything
    shrunk: set[Path] = field(default_factory=set)  # sources from which something has gone


class Watcher:
    """The operating system reports changes in folders. An archive's time is looked at."""

    def __init__(
        self,
        sources: Sequence[Path],
        takes_without_ending: Callable[[], bool] = lambda: False,
        publish: Callable[[list[Problem]], None] = lambda _: None,
    ) -> None:
        """`sources` have their links resolved. `publish` is told which cannot be watched."""
        self._stamps = {source: _stamp(source) for source in sources if _is_one_file(source)}
        self._folders = [source for source in sources if source not in self._stamps]
        self._takes_without_ending = takes_without_ending
        self._publish = publish
        # Each path, and when it last changed.
        self._written: dict[Path, float] = {}
        self._deleted: dict[Path, float] = {}
        self._whole: dict[Path, float] = {}

    def ticks(self, stop: threading.Event) -> Iterator[None]:
        """Take note of changes until `stop` is set. It yields a few times a second."""
        with ExitStack() as stack:
            stack.callback(self._publish, [])
            watches = [stack.enter_context(FolderWatch(folder)) for folder in self._folders]
            while not stop.wait(TICK_SECONDS):
                now = time.monotonic()
                for watch in watches:
                    self._read(watch, now)
                for source, stamp in self._stamps.items():
                    self._stamps[source] = _stamp(source)
                    if self._stamps[source] != stamp:
                        self._whole[source] = now
                self._publish([_problem(watch) for watch in watches if watch.problem])
                if all(watch.has_begun for watch in watches):
                    yield

    def take_settled(self) -> Changes:
        """What has been quiet for a while, and is not open for writing."""
        changes = Changes(whole=set(_take_quiet(self._whole)))
        changes.paths = [path for path in _take_quiet(self._written) if path.is_file()]
        for path in _take_quiet(self._deleted):
            source = self.source_of(path)
            if source is not None and os.path.isdir(source):
                changes.shrunk.add(source)
                changes.paths.append(next(filter(os.path.isdir, path.parents)))
        changes.paths = list(dict.fromkeys(changes.paths))
        if len(changes.paths) > MOST_PATHS:
            changes.paths = sorted(
                {path if path.is_dir() else path.parent for path in changes.paths}
            )
        if len(changes.paths) > MOST_PATHS:
            changes.whole |= set(filter(None, map(self.source_of, changes.paths)))
            changes.paths = []
        return changes

    def source_of(self, path: Path) -> Path | None:
        """None for a path that a scan would not reach."""
        for folder in self._folders:
            if path.is_relative_to(folder):
                inside = path.relative_to(folder).parts
                if not any(map(is_litter, inside)):
                    return folder
        return None

    def _read(self, watch: FolderWatch, now: float) -> None:
        while watch.events:
            event = watch.events.popleft()
            if event is None:
                self._whole[watch.folder] = now
            elif event[1] != watch.folder and self.source_of(event[1]):
                self._note(*event, now)

    def _note(self, change: Change, path: Path, now: float) -> None:
        if ending_of(path.name) == SIDECAR_ENDING:
            siblings = glob.glob(f"{glob.escape(str(path.with_suffix('')))}.*")
            described = [path.with_suffix(""), *map(Path, siblings)]
            self._written |= dict.fromkeys(filter(self._is_wanted, described), now)
        elif change == Change.deleted:
            self._deleted[path] = now  # whatever its ending, it may have been a folder
        elif change == Change.added and os.path.isdir(path):  # it may have come full
            files = walk(path, lambda *_: None)
            self._written |= dict.fromkeys(filter(self._is_wanted, files), now)
        elif self._is_wanted(path):
            self._written[path] = now

    def _is_wanted(self, path: Path) -> bool:
        return has_media_ending(path.name) or (not path.suffix and self._takes_without_ending())


def _take_quiet(changed: dict[Path, float]) -> list[Path]:
    quiet_since = time.monotonic() - QUIET_SECONDS
    quiet = [path for path, since in changed.items() if since < quiet_since]
    quiet = [path for path in quiet if os.path.isdir(path) or not is_being_written(path)]
    for path in quiet:
        del changed[path]
    return quiet


def _problem(watch: FolderWatch) -> Problem:
    return Problem(printable(os.fsencode(watch.folder.name)), str(watch.problem))


def _is_one_file(source: Path) -> bool:
    """A source that is not there yet is judged by its name."""
    if os.path.exists(source):
        return not os.path.isdir(source)
    return (
        bool(ARCHIVE_ENDING.search(source.name)) or has_media_ending(source.name) or is_feed(source)
    )


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
