"""How long work reports on itself, and learns that it should stop."""

from collections.abc import Callable
from dataclasses import dataclass

from indexer.records import Problem


@dataclass(frozen=True)
class Progress:
    stage: str
    done: int
    total: int | None = None
    failed: tuple[Problem, ...] = ()  # the latest few
    note: str = ""


# A reporter may raise `Cancelled`.
Reporter = Callable[[Progress], None]


def silent(_: Progress) -> None:
    """The reporter for a caller that does not watch."""
