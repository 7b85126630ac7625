"""What comparing two files finds."""

from dataclasses import dataclass, replace
from enum import StrEnum

from indexer.records import Image
from ticnn.types.errors import Problem

RAW_TYPE = "image/x-dcraw"


class Verdict(StrEnum):
    COPY = "copy"
    DIFFERENT = "different"  # they lie over each other, and some region differs
    UNRELATED = "unrelated"  # neither holds the other


@dataclass(frozen=True)
class Leads:
    """How far the first of two copies is ahead. A negative value is the second's lead."""

    detail: float = 0  # in doublings of the real resolution
    extent: float = 0  # in doublings of the area that is shown
    colour: float = 0  # 1 against a grey copy
    margins: float = 0  # 1 against a copy with bars or a frame
    compression: float = 0  # in halvings of the quantisation step
    stretch: float = 0  # 1 against a copy that was stretched
    undecided: bool = False  # one was resized or brightened, and nothing shows which

    def reversed(self) -> "Leads":
        leads = {name: -lead for name, lead in vars(self).items() if name != "undecided"}
        return replace(self, **leads)


@dataclass(frozen=True)
class Comparison:
    verdict: Verdict
    leads: Leads = Leads()
    # What each file holds beyond its picture and the other lacks, as names from `extras.Extra`.
    only_first: tuple[str, ...] = ()
    only_second: tuple[str, ...] = ()
    # Stored by an earlier method. The two are copies, but which one can go must be judged again.
    is_outdated: bool = False

    @property
    def is_copy(self) -> bool:
        return self.verdict is Verdict.COPY

    def reversed(self) -> "Comparison":
        return replace(
            self,
            leads=self.leads.reversed(),
            only_first=self.only_second,
            only_second=self.only_first,
        )


class OutOfTime(Exception):
    """A run has had its time. The next one carries on."""


class Unreadable(Exception):
    """A pair cannot be compared until an original is within reach again."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.reason)
        self.problem = problem


def is_raw(image: Image) -> bool:
    return image.media_type == RAW_TYPE


def is_video(image: Image) -> bool:
    return image.media_type.startswith("video/")


def are_raw_and_rendering(first: Image, second: Image) -> bool:
    """Whether just one is a RAW file, and their names differ only in the ending."""
    stems = {image.name.rpartition(".")[0].casefold() for image in (first, second)}
    return is_raw(first) != is_raw(second) and len(stems) == 1 and "" not in stems
