"""Work that a server does in the background."""

import math
import time
from collections.abc import Callable
from typing import Any

from ticnn.connection import Connection, parsed
from ticnn.types.errors import Cancelled, JobFailed
from ticnn.types.serving import TaskProgress, TaskState

FIRST_POLL = 0.05  # seconds between two requests for the state; it doubles up to the longest
LONGEST_POLL = 1.0


class Job:
    """An indexing job or an evaluation on a server. It carries on if this program ends."""

    def __init__(self, connection: Connection, route: str, state: TaskState) -> None:
        self._connection = connection
        self._path = f"{route}/{state.id}"
        self.id: int = state.id
        self.state = state
        """As last fetched: `status`, `request`, `progress`, `result`, `error` and the times."""

    def __repr__(self) -> str:
        return f"<ticnn.Job {self._path}: {self.status}>"

    @property
    def status(self) -> str:
        """As last fetched: `queued`, `running`, `done`, `failed` or `cancelled`."""
        return self.state.status

    def refresh(self) -> TaskState:
        """Fetch the state, and return it."""
        self.state = parsed(type(self.state), self._connection.json("GET", self._path))
        return self.state

    def cancel(self) -> None:
        """Ask the job to stop. What it has indexed stays."""
        self.state = parsed(type(self.state), self._connection.json("DELETE", self._path))

    def wait(
        self,
        timeout: float | None = None,
        *,
        progress: Callable[[TaskProgress], None] | None = None,
    ) -> Any:
        """Return the `JobResult` or the `Evaluation`, or raise `JobFailed` or `Cancelled`.

        After `timeout` seconds it raises `TimeoutError`, and the job carries on.
        `progress` is called now and then with the `stage`, `done` and `total`.
        """
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        pause = FIRST_POLL
        while self.refresh().status in ("queued", "running"):
            if progress and self.state.progress:
                progress(self.state.progress)
            seconds_left = deadline - time.monotonic()
            if seconds_left <= 0:
                raise TimeoutError(f"Job {self.id} is still {self.status}. Call wait() again.")
            time.sleep(min(pause, seconds_left))
            pause = min(2 * pause, LONGEST_POLL)
        if self.status == "cancelled":
            raise Cancelled(self.state.error or f"Job {self.id} was cancelled.")
        if self.status == "failed":
            raise JobFailed(self.state.error)
        return self.state.result
