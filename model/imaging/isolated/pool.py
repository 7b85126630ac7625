"""Starting helper processes as they are needed, and stopping those that are idle or stuck."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from model.errors import BadImage, TicnnError, TooLarge
from model.imaging.picture import Picture
from model.imaging.request import Request

ANSWER_SECONDS = 120  # for one picture, or for the next few frames of a video
IDLE_SECONDS = 10


class _Process:
    def __init__(self) -> None:
        self.data: bytes | None = None  # the file that it holds
        self._is_late = False
        # -P and the first entry keep a user's own model.py from hiding this package.
        paths = [str(Path(__file__).parents[3]), os.environ.get("PYTHONPATH")]
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", "model.imaging.isolated.helper"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | variables,
        )

    def ask(self, kind: str, data: bytes, question: Request | str) -> Any:
        assert self.child.stdin
        assert self.child.stdout
        file = None if data is self.data else (kind, data)
        self.data = data
        deadline = _after(ANSWER_SECONDS, self._give_up)
        try:
            pickle.dump((file, question), self.child.stdin)
            self.child.stdin.flush()
            return pickle.load(self.child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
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

    def stop(self) -> None:
        with suppress(OSError), self.child:
            self.child.kill()

    def _give_up(self) -> None:
        self._is_late = True
        self.child.kill()


class Pool:
    """It has as many processes as threads ask at once."""

    def __init__(self) -> None:
        self._idle: dict[_Process, threading.Timer] = {}
        self._lock = threading.Lock()

    def ask(self, kind: str, data: bytes, question: Request | str) -> Any:
        process = self._take(data)
        try:
            answer = process.ask(kind, data, question)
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

    def _take(self, data: bytes) -> _Process:
        """By preference one that has this file open."""
        with self._lock:
            alive = [process for process in self._idle if process.child.poll() is None]
            if alive:
                process = next((each for each in alive if each.data is data), alive[-1])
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


def picture(kind: str, data: bytes, request: Request) -> Picture:
    return cast(Picture, shared_pool().ask(kind, data, request))


def parts_after(kind: str, data: bytes, part: str) -> list[str]:
    return cast(list[str], shared_pool().ask(kind, data, part))


atexit.register(lambda: shared_pool().close())
