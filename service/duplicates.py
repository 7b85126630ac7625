"""Groups of duplicates as JSON and as a table, for the API and the command line alike."""

from collections.abc import Iterator, Sequence
from typing import Self

from pydantic import BaseModel, Field

from indexer.duplicates.groups.group import Duplicates, Group, Member
from service.disclosure import shows_locations
from service.schemas import StoredImage
from ticnn.types.errors import Problem

COLUMNS = (
    *("group", "kind", "score", "id", "name", "width", "height", "bytes"),
    *("keep", "path", "same_bytes_as", "note"),
)


class DuplicateMember(BaseModel):
    id: int = Field(description="Of its image", examples=[17])
    keep: bool = Field(description="True for the keeper, and for a RAW file beside its JPEG")
    same_bytes_as: int | None = Field(description="The id of an earlier member with its bytes")
    links: list[str] = Field(description="Other names of this very file: links and hard links")
    raw: bool
    drawbacks: list[str] = Field(description="Against the keeper", examples=[["trimmed", "grey"]])

    @classmethod
    def of(cls, member: Member) -> Self:
        return cls(**member.summary())


class DuplicateGroup(BaseModel):
    kind: str = Field(description="`identical` bytes, or `near` copies", examples=["near"])
    score: float = Field(description="The lowest cosine to the keeper", examples=[0.993])
    images: list[StoredImage] = Field(description="The keeper first")
    members: list[DuplicateMember] = Field([], description="One for each image, in that order")
    reason: str = Field("", description="For the keeper", examples=["It is uncropped."])
    bytes_to_gain: int = Field(0, description="Of the members that are not kept")
    raw_and_jpeg: bool = Field(False, description="It has a RAW file and a rendering of it")

    @classmethod
    def of(cls, group: Group) -> Self:
        return cls(
            kind=group.kind,
            score=round(group.score, 6),
            images=list(map(StoredImage.of, group.images)),
            members=list(map(DuplicateMember.of, group.members)),
            reason=group.reason,
            bytes_to_gain=group.bytes_to_gain,
            raw_and_jpeg=group.raw_and_jpeg,
        )


class DuplicateGroups(BaseModel):
    groups: list[DuplicateGroup]
    total: int = Field(description="Groups on all pages")
    min_score: float
    complete: bool = Field(description="If false, ask again: the search carries on")
    checked: int
    images: int
    identical: int = Field(0, description="Groups of identical files, on all pages")
    bytes_to_gain: int = Field(0, description="On all pages")
    unread: list[Problem] = Field([], description="Originals that could not be compared")
    dismissed: int = Field(0, description='How many "not duplicates" decisions hold')
    indexing: bool = Field(False, description="A job is under way, so more may come")

    @classmethod
    def of(cls, found: Duplicates, page: slice = slice(None), *, indexing: bool = False) -> Self:
        return cls(
            **vars(found) | {"groups": list(map(DuplicateGroup.of, found.groups[page]))},
            total=len(found.groups),
            complete=found.complete,
            identical=len(found.identical),
            bytes_to_gain=sum(group.bytes_to_gain for group in found.groups),
            indexing=indexing,
        )


def table_rows(groups: Sequence[Group]) -> Iterator[tuple[object, ...]]:
    """One for each file, in the order of `COLUMNS`."""
    for number, group in enumerate(groups, start=1):
        names = {image.id: image.name for image in group.images}
        for member in group.members:
            image = member.image
            yield (
                *(number, group.kind, round(group.score, 4)),
                *(image.id, image.name, image.width, image.height, image.size),
                "yes" if member.keep else "no",
                (image.location if shows_locations.get() else None) or "",
                names.get(member.same_bytes_as or 0, ""),
                _note(group, member),
            )


def _note(group: Group, member: Member) -> str:
    notes = (
        [group.reason.removesuffix(".")] if member.image is group.keeper else list(member.drawbacks)
    )
    if member.same_bytes_as and group.kind == "near":
        notes.append(f"the same bytes as id {member.same_bytes_as}")
    if member.is_raw and group.raw_and_jpeg:
        notes.append("RAW")
    notes += [f"the same file as {link.name}" for link in member.links]
    return "; ".join(notes)
