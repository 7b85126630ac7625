"""Groups of duplicates."""

from dataclasses import dataclass, field

from ticnn.types import notebook
from ticnn.types.images import Image


@dataclass(frozen=True)
class DuplicateMember:
    """What is known of one image of a group."""

    id: int
    keep: bool
    """True for the keeper, and for a RAW file beside its JPEG."""
    same_bytes_as: int | None
    """The id of an earlier member that has the same bytes."""
    links: list[str]
    """Other names of this very file: links and hard links."""
    raw: bool
    drawbacks: list[str]
    """Against the keeper, such as `trimmed` or `grey`."""


@dataclass(frozen=True)
class DuplicateGroup:
    """Images that are copies of their keeper."""

    kind: str
    """`identical` if all have the same bytes, else `near`."""
    score: float
    """The lowest cosine between the keeper and another image."""
    images: list[Image]
    """The keeper first."""
    members: list[DuplicateMember] = field(default_factory=list)
    """One for each image, in the same order."""
    reason: str = ""
    """Why the keeper is the one to keep."""
    bytes_to_gain: int = 0
    raw_and_jpeg: bool = False
    """Whether it has a RAW file and a rendering of it. The best of each is kept."""

    @property
    def keeper(self) -> Image:
        return self.images[0]

    @property
    def copies(self) -> list[Image]:
        """The images that the keeper can stand in for."""
        pairs = zip(self.images, self.members, strict=True)
        return [image for image, each in pairs if not each.keep and each.raw == self.members[0].raw]

    def _repr_html_(self) -> str:
        return notebook.titled(f"{self.kind}, {self.score:.3f}", notebook.gallery(self.images, ""))
