"""How long work reports on itself, and learns that it should stop."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ticnn.types.errors import Problem


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int | None = None
    failed: tuple[Problem, ...] = ()  # the latest few
    note: str = ""
    failed_count: int = 0  # all so far
    # The result so far, a dataclass that the work goes on changing. A task keeps it if it stops.
    partial_result: Any = field(default=None, repr=False, compare=False)


# A reporter may raise `Cancelled`.
Reporter = Callable[[Progress], None]


def silent(_: Progress) -> None:
    """The reporter for a caller that does not watch."""
