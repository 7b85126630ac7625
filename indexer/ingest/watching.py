"""Noticing which files of some sources have changed, once they are no longer being written."""

import glob
import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from watchfiles import Change, watch

from indexer.sources.base import SIDECAR_ENDING, ending_of
from indexer.sources.copying import QUIET_SECONDS, is_being_written
from model.files import is_litter, walk
from model.imaging import has_media_ending

log = logging.getLogger(__name__)

TICK_MILLISECONDS = 250
MOST_PATHS = 200  # in one job; beyond that, their folders are scanned

Events = set[tuple[Change, str]]


@dataclass
class Changes:
    paths: list[Path] = field(default_factory=list)  # files and folders inside the sources
    whole: set[Path] = field(default_factory=set)  # sources that need a scan of everything
    shrunk: set[Path] = field(default_factory=set)  # sources from which something has gone


class Watcher:
    """The operating system reports changes in folders. An archive's time is looked at."""

    def __init__(
        self, sources: Sequence[Path], takes_without_ending: Callable[[], bool] = lambda: False
    ) -> None:
        """`sources` have their links resolved."""
        self._folders = [source for source in sources if source.is_dir()]
        self._stamps = {source: _stamp(source) for source in sources if not source.is_dir()}
        self._takes_without_ending = takes_without_ending
        self._written: dict[Path, float] = {}  # each path, and when it last changed
        self._shrunk: dict[Path, float] = {}

    def ticks(self, stop: threading.Event) -> Iterator[None]:
        """Take note of changes until `stop` is set. It yields a few times a second."""
        for events in self._events(stop):
            now = time.monotonic()
            for change, path in events:
                self._note(change, Path(path), now)
            for source, stamp in self._stamps.items():
                self._stamps[source] = _stamp(source)
                if self._stamps[source] != stamp:
                    self._written[source] = now
            yield

    def take_settled(self) -> Changes:
        """What has been quiet for a while, and is not open for writing."""
        quiet_since = time.monotonic() - QUIET_SECONDS
        changes = Changes()
        for source, since in list(self._shrunk.items()):
            if since < quiet_since:
                del self._shrunk[source]
                changes.shrunk.add(source)
        for path, since in list(self._written.items()):
            if since < quiet_since and not is_being_written(path):
                del self._written[path]
                if path in self._stamps:
                    changes.whole.add(path)
                elif path.is_file():
                    changes.paths.append(path)
        if len(changes.paths) > MOST_PATHS:
            changes.paths = sorted({path.parent for path in changes.paths})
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

    def _events(self, stop: threading.Event) -> Iterator[Events]:
        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        try:
            if self._folders:
                yield from watch(
                    *self._folders,
                    watch_filter=None,
                    stop_event=stop,
                    step=TICK_MILLISECONDS // 2,
                    rust_timeout=TICK_MILLISECONDS,
                    yield_on_timeout=True,
                    force_polling=False,  # its polling asks for every file's time at each step
                    ignore_permission_denied=True,
                )
        except (OSError, RuntimeError, ValueError) as error:
            log.warning(
                "Changes will be found only by the regular rescans, since the folders cannot be "
                "watched: %s. On Linux, try a higher fs.inotify.max_user_watches.",
                error,
            )
        while not stop.wait(TICK_MILLISECONDS / 1000):
            yield set()

    def _note(self, change: Change, path: Path, now: float) -> None:
        source = self.source_of(path)
        if source is None:
            return
        if ending_of(path.name) == SIDECAR_ENDING:
            described = [path.with_suffix(""), *path.parent.glob(f"{glob.escape(path.stem)}.*")]
            self._written |= dict.fromkeys(filter(self._is_wanted, described), now)
        elif change == Change.deleted:
            if has_media_ending(path.name) or not path.suffix:  # the second may be a folder
                self._shrunk[source] = now
        elif change == Change.added and os.path.isdir(path):  # it may have come full
            files = walk(path, lambda *_: None)
            self._written |= dict.fromkeys(filter(self._is_wanted, files), now)
        elif self._is_wanted(path):
            self._written[path] = now

    def _is_wanted(self, path: Path) -> bool:
        return has_media_ending(path.name) or (not path.suffix and self._takes_without_ending())


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns
