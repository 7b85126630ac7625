"""The operating system's reports on one folder. Whatever interrupts them, they are resumed."""

import logging
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Self

from watchfiles import Change, watch

from indexer.sources import printable

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
RETRY_SECONDS = 2.0
LIMIT_RETRY_SECONDS = 60.0  # after the system has refused: each attempt walks the whole tree


class FolderWatch:
    """It has a thread of its own, so that one folder's trouble does not stop the others."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.events: deque[tuple[Change, Path] | None] = deque()  # None: some may have been lost
        self.problem: str | None = None
        self.has_begun = False  # it is watching, or has found that it cannot
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="ticnn-folder")

    def __enter__(self) -> Self:
        logging.getLogger("watchfiles").setLevel(logging.WARNING)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stop.is_set():
            try:
                self._watch_tree()
            except (FileNotFoundError, PermissionError):
                reason = "The folder is gone or cannot be read. Watching resumes when it is back."
                self._pause(reason, RETRY_SECONDS)
            except (OSError, RuntimeError, ValueError) as error:
                cause = str(error).partition(" about [")[0]  # which goes on with a path
                reason = (
                    f"Only the regular rescans find its changes, as it cannot be watched: {cause}. "
                    "On Linux, try a higher fs.inotify.max_user_watches."
                )
                self._pause(reason, LIMIT_RETRY_SECONDS)

    def _watch_tree(self) -> None:
        """One folder that cannot be watched fails the whole tree, so then each other is named.

        That is an unreadable one, or one that holds a folder whose name is not UTF-8.
        """
        try:
            self._follow([self.folder], recursive=True)
        except (PermissionError, RuntimeError):
            closed: list[Path] = []
            folders: list[Path] = []
            for folder, inner, _ in os.walk(
                self.folder, onerror=lambda e: closed.append(Path(e.filename))
            ):
                is_plain = all(printable(os.fsencode(name)) == name for name in [folder, *inner])
                (folders if is_plain else closed).append(Path(folder))
            if not closed or not _is_open(self.folder):
                raise
            if folders:
                self._follow(folders, recursive=False, closed=closed)
            else:
                self._pause(_unwatched(closed[0].relative_to(self.folder)), LIMIT_RETRY_SECONDS)

    def _follow(self, folders: list[Path], *, recursive: bool, closed: Sequence[Path] = ()) -> None:
        """Returns when the watching must start anew. `closed` are the folders that are left out."""
        identity = _identity(self.folder)
        reports = watch(
            *folders,
            watch_filter=None,
            stop_event=self._stop,
            step=int(500 * TICK_SECONDS),
            rust_timeout=int(1000 * TICK_SECONDS),
            yield_on_timeout=True,
            recursive=recursive,
            force_polling=False,  # its polling asks for every file's time at each step
            ignore_permission_denied=False,
        )
        unreadable = [folder for folder in closed if not _is_open(folder)]
        started = time.monotonic()
        is_running = False
        try:
            for report in reports:
                if not is_running:
                    self._begin(closed)
                    is_running = True
                events = [(change, Path(path)) for change, path in report]
                self.events.extend(events)
                new = [path for _, path in events if os.path.isdir(path)]
                if (Change.deleted, self.folder) in events or _identity(self.folder) != identity:
                    return
                if any(map(_is_open, unreadable)) or not all(map(_is_open, new)):
                    return
                if not recursive and not set(new).issubset(folders):
                    return
        except (RuntimeError, FileNotFoundError):
            # A name that is not UTF-8, or a file that went while it was looked at.
            if not is_running:
                raise
            self._stop.wait(RETRY_SECONDS - (time.monotonic() - started))

    def _begin(self, closed: Sequence[Path]) -> None:
        if self.has_begun:
            self.events.append(None)
        self.has_begun = True
        if closed:
            self._set_problem(_unwatched(closed[0].relative_to(self.folder)))
        else:
            self._set_problem(None)

    def _pause(self, reason: str, seconds: float) -> None:
        self._set_problem(reason)
        self.has_begun = True
        self._stop.wait(seconds)

    def _set_problem(self, reason: str | None) -> None:
        if reason and reason != self.problem:
            log.warning("%s: %s", printable(os.fsencode(self.folder)), reason)
        self.problem = reason


def _unwatched(inside: Path) -> str:
    return (
        f"Its folder {printable(os.fsencode(inside))} cannot be read, or holds a folder whose name "
        "is not UTF-8. Changes there are found only by the regular rescans."
    )


def _identity(folder: Path) -> tuple[int, int]:
    """Differs once another folder is put, or a disk is mounted, in its place."""
    status = folder.stat()
    return status.st_dev, status.st_ino


def _is_open(folder: Path) -> bool:
    return os.access(folder, os.R_OK | os.X_OK)
