"""Groups of duplicates, and the results of removing and moving copies."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic

from typing_extensions import TypeVar

from ticnn.types import notebook
from ticnn.types.errors import Problem
from ticnn.types.images import Image
from ticnn.types.keyed import Keyed

ANY_SCORE = 0.5  # as `min_score`, it holds no copy back

# The indexer fills a group with its own records, which `ticnn.Collection` turns into `Image`s.
AnyImage = TypeVar("AnyImage", default=Image)


@dataclass(frozen=True)
class DuplicateMember(Keyed):
    """What is known of one image of a group."""

    id: int
    keep: bool
    """True for the keeper, and for any other file whose removal would lose something."""
    same_bytes_as: int | None
    """The id of an earlier member that has the same bytes."""
    links: list[str]
    """Other names of this very file: links and hard links."""
    raw: bool
    drawbacks: list[str]
    """Against the file that replaces it, such as `trimmed` or `grey`."""
    replaced_by: int | None = field(default=None, compare=False)
    """If it is not kept, the id of the kept member that stands in for it."""
    holds: list[str] = field(default_factory=list)
    """What it has that the keeper lacks, such as `layers` or `more detail`."""
    reason: str = ""
    """Why it is kept beside the keeper."""


@dataclass(frozen=True)
class DuplicateGroup(Keyed, Generic[AnyImage]):
    """Images that are copies of one picture."""

    kind: str
    """`identical` if all have the same bytes, else `near`."""
    score: float
    """The lowest cosine between the keeper and another image."""
    images: list[AnyImage]
    """The keeper first."""
    members: list[DuplicateMember] = field(default_factory=list)
    """One for each image, in the same order."""
    reason: str = ""
    """Why the keeper is the one to keep."""
    bytes_to_gain: int = 0
    """Of the members that are not kept."""
    raw_and_jpeg: bool = False
    """Whether it has a RAW file and a rendering of it. Both are kept."""

    @property
    def keeper(self) -> AnyImage:
        return self.images[0]

    @property
    def copies(self) -> list[AnyImage]:
        """The images that the keeper can stand in for."""
        pairs = zip(self.images, self.members, strict=True)
        return [image for image, each in pairs if each.replaced_by == self.members[0].id]

    def replacements(self) -> list[tuple[AnyImage, list[AnyImage]]]:
        """Each kept image that stands in for others, with those others."""
        by_id = {member.id: image for member, image in zip(self.members, self.images, strict=True)}
        replaced: dict[int, list[AnyImage]] = {}
        for member in self.members:
            if member.replaced_by is not None:
                replaced.setdefault(member.replaced_by, []).append(by_id[member.id])
        return [(by_id[kept], copies) for kept, copies in replaced.items()]

    def _repr_html_(self: "DuplicateGroup[Image]") -> str:
        return notebook.titled(f"{self.kind}, {self.score:.3f}", notebook.gallery(self.images, ""))


@dataclass(frozen=True)
class DuplicateGroups(Keyed, Generic[AnyImage]):
    """What the search for duplicates has found so far."""

    groups: list[DuplicateGroup[AnyImage]]
    total: int
    """Groups on all pages."""
    min_score: float
    complete: bool
    """If false, ask again: the search carries on."""
    checked: int
    images: int
    identical: int = 0
    """Groups of identical files, on all pages."""
    bytes_to_gain: int = 0
    """On all pages."""
    unread: list[Problem] = field(default_factory=list)
    """Originals that could not be compared."""
    dismissed: int = 0
    """How many "not duplicates" decisions hold."""
    indexing: bool = False
    """Whether a job is under way, so that more may come."""


@dataclass(frozen=True)
class Dismissed(Keyed):
    """A decision that some images are not duplicates."""

    decision: int
    """Its number, by which it can be taken back."""
    images: list[Image]


@dataclass(frozen=True)
class Resolution(Keyed):
    """The outcome of removing copies from the collection."""

    removed: list[str] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    """The groups that were left alone, each by its keeper's name."""
    ids: list[int] = field(default_factory=list)
    """Those of the removed images, by which they can be restored."""


@dataclass(frozen=True)
class Move:
    """One file that is to be moved aside."""

    name: str
    sha256: str
    source: Path
    target: Path
    keeper: str
    """The name of the image that stands in for it."""
    keeper_sha256: str
    sidecars: list[Path] = field(default_factory=list)
    """The files that go with it."""


@dataclass
class MovePlan:
    """What a move would do."""

    folder: Path
    moves: list[Move] = field(default_factory=list)
    skipped: list[Problem] = field(default_factory=list)
    bytes: int = 0
    """That leave the sources."""


@dataclass
class Moved:
    """The outcome of a move, or of undoing one."""

    names: list[str] = field(default_factory=list)
    failed: list[Problem] = field(default_factory=list)
    record: Path | None = None
    """The file that lists what was moved. Undoing takes it."""
    unscanned: list[str] = field(default_factory=list)
    """After an undo: the images whose files are back, and which return with the next scan."""
