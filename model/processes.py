"""Helper processes that answer pickled calls on their standard input, until that closes."""

import os
import pickle
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any


class HelperProcess:
    """Runs `module`, which calls `answer_calls`. One thread may use it at a time."""

    def __init__(self, module: str, stderr: int | None = None, **variables: str) -> None:
        # -P and the first entry keep a user's own model.py from hiding this package.
        paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env=os.environ | variables,
        )

    def call(self, *arguments: object) -> Any:
        """Raises `ChildProcessError` if the process has ended."""
        assert self.child.stdin
        assert self.child.stdout
        try:
            pickle.dump(arguments, self.child.stdin)
            self.child.stdin.flush()
            return pickle.load(self.child.stdout)
        except (OSError, EOFError, pickle.UnpicklingError) as error:
            raise ChildProcessError from error

    def stop(self) -> None:
        with suppress(OSError), self.child:
            self.child.kill()


def answer_calls(answer: Callable[..., object]) -> None:
    """The helper's side."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not get among the answers
    with suppress(EOFError):
        while True:
            pickle.dump(answer(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()
