"""Starting helper processes as they are needed, and stopping those that are idle or stuck."""

import atexit
import os
import subprocess
import threading
from typing import Any, cast

from model.imaging.isolated import DiskFile
from model.imaging.picture import Picture
from model.imaging.request import Request
from model.processes import HelperProcess
from ticnn.types.errors import BadImage, TicnnError, TooLarge

ANSWER_SECONDS = 120  # for one picture, or for the next few frames of a video
IDLE_SECONDS = 10


class _Process(HelperProcess):
    def __init__(self) -> None:
        module = "model.imaging.isolated.helper"
        super().__init__(module, subprocess.DEVNULL, OPENBLAS_NUM_THREADS="1")
        self.file: bytes | DiskFile | None = None  # the one that it has open
        self._is_late = False

    def ask(self, kind: str, file: bytes | DiskFile, question: Request | str) -> Any:
        new_file = None if file == self.file else (kind, file)
        self.file = file
        deadline = _after(ANSWER_SECONDS, self._give_up)
        try:
            return self.call(new_file, question)
        except ChildProcessError as error:
            if self._is_late:
                raise TooLarge(
                    f"Reading it took longer than the limit of {ANSWER_SECONDS} seconds. "
                    "Save it again in a simpler form."
                ) from error
            raise BadImage(
                "Its reader crashed or ran out of memory, so it is probably damaged. "
                "Restore it from a copy."
            ) from error
        finally:
            deadline.cancel()

    def _give_up(self) -> None:
        self._is_late = True
        self.child.kill()


class Pool:
    """It has as many processes as threads ask at once."""

    def __init__(self) -> None:
        self._idle: dict[_Process, threading.Timer] = {}
        self._lock = threading.Lock()

    def ask(self, kind: str, file: bytes | DiskFile, question: Request | str) -> Any:
        process = self._take(file)
        try:
            answer = process.ask(kind, file, question)
        except BaseException:
            process.stop()
            raise
        with self._lock:
            self._idle[process] = _after(IDLE_SECONDS, lambda: self._retire(process))
        if isinstance(answer, TicnnError):
            raise answer
        return answer

    def close(self) -> None:
        for process in list(self._idle):
            self._retire(process)

    def _take(self, file: bytes | DiskFile) -> _Process:
        """By preference one that has this file open."""
        with self._lock:
            alive = [process for process in self._idle if process.child.poll() is None]
            if alive:
                process = next((each for each in alive if each.file == file), alive[-1])
                self._idle.pop(process).cancel()
                return process
        return _Process()

    def _retire(self, process: _Process) -> None:
        with self._lock:
            timer = self._idle.pop(process, None)
        if timer is not None:
            timer.cancel()
            process.stop()


def _after(seconds: float, action: Any) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


_pools: dict[int, Pool] = {}  # by process id: a forked child must not share its parent's helpers


def shared_pool() -> Pool:
    return _pools.setdefault(os.getpid(), Pool())


def picture(kind: str, file: bytes | DiskFile, request: Request) -> Picture:
    return cast(Picture, shared_pool().ask(kind, file, request))


def parts_after(kind: str, file: bytes | DiskFile, part: str) -> list[str]:
    return cast(list[str], shared_pool().ask(kind, file, part))


atexit.register(lambda: shared_pool().close())
