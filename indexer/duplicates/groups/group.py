"""What a search for duplicates gives."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from indexer.records import Image
from ticnn.types.errors import Problem


@dataclass(frozen=True)
class Member:
    """One file of a group."""

    image: Image
    keep: bool
    same_bytes_as: int | None  # the id of an earlier member
    links: list[Image]  # the file's other names
    is_raw: bool
    drawbacks: list[str]  # against the keeper
    frees: int  # bytes

    @property
    def names(self) -> list[Image]:
        return [self.image, *self.links]

    def summary(self) -> dict[str, Any]:
        """The fields that the API and the Python package give."""
        return {
            "id": self.image.id,
            "keep": self.keep,
            "same_bytes_as": self.same_bytes_as,
            "links": [link.name for link in self.links],
            "raw": self.is_raw,
            "drawbacks": self.drawbacks,
        }


@dataclass(frozen=True)
class Group:
    kind: str  # "identical" if every file has the same bytes, else "near"
    score: float  # the lowest cosine between the keeper and another member
    images: list[Image]  # the keeper first
    _: KW_ONLY
    members: list[Member] = field(default_factory=list)  # in the same order
    reason: str = ""  # for the keeper

    @property
    def keeper(self) -> Image:
        return self.images[0]

    @property
    def others(self) -> list[Member]:
        """Those that can go."""
        return [member for member in self.members if not member.keep]

    @property
    def bytes_to_gain(self) -> int:
        return sum(member.frees for member in self.others)

    @property
    def raw_and_jpeg(self) -> bool:
        """Whether it has a RAW file and a rendering of it. The best of each is kept."""
        return len({member.is_raw for member in self.members}) == 2

    def replacements(self) -> Iterator[tuple[Image, list[Member]]]:
        """Each image that is kept, with the members that it stands in for."""
        for is_raw in (False, True):
            of_kind = [member for member in self.members if member.is_raw == is_raw]
            others = [member for member in of_kind if not member.keep]
            if others:
                yield of_kind[0].image, others


@dataclass(frozen=True)
class Duplicates:
    groups: list[Group]
    min_score: float
    checked: int
    images: int
    _: KW_ONLY
    unread: list[Problem] = field(default_factory=list)  # originals that a comparison needed
    dismissed: int = 0  # how many "not duplicates" decisions there are

    @property
    def complete(self) -> bool:
        return self.checked == self.images

    @property
    def identical(self) -> list[Group]:
        return [group for group in self.groups if group.kind == "identical"]
