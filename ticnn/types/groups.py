"""Images that show the same object or scene."""

from dataclasses import dataclass

from ticnn.types.images import Image
from ticnn.types.keyed import Keyed


@dataclass(frozen=True)
class Group(Keyed):
    """The images of one thing."""

    id: int
    """That of its first image. Any of its images' ids stands for it."""
    name: str | None
    """The id of the item that it has become."""
    decided: bool
    """Whether a person has merged, split or named it."""
    images: list[Image]


@dataclass(frozen=True, kw_only=True)
class Comparing(Keyed):
    """How far a grouping or a matching has come."""

    complete: bool
    """False while images wait to be examined. The answer is then partial or out of date."""
    checked: int
    images: int
    job: int | None = None
    """The id of the job that is doing the work on a server."""


@dataclass(frozen=True, kw_only=True)
class GroupList(Comparing):
    """Some of a collection's groups."""

    groups: list[Group]
    total: int
    """Groups on all pages."""
    alone: int
    """Images that are in no group."""


@dataclass(frozen=True)
class Examined(Keyed):
    """The result of a job that groups or matches."""

    examined: int
    """Pictures that were new, or that a change concerned."""
