"""A model's stored descriptors."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

from ticnn.types.errors import Problem
from ticnn.types.keyed import Keyed

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class DescriptorPage(Keyed):
    """Some of them as plain lists, in the order of their images' ids."""

    model: str
    fingerprint: str
    dimensions: int
    ids: list[int]
    names: list[str]
    descriptors: list[list[float]]
    next: int | None
    """Pass it as `after` for the next page."""


@dataclass(frozen=True, eq=False)
class Descriptors:
    """One model's stored descriptors, in the order of their images' ids."""

    model: str
    fingerprint: str
    ids: "NDArray[np.int64]"
    names: list[str] = field(repr=False)
    vectors: "NDArray[np.float32]" = field(repr=False)
    """Of shape (N, D). Each row has length 1."""

    @classmethod
    def _of(
        cls, model: str, fingerprint: str, dimensions: int, pages: list[tuple[Any, list[str], Any]]
    ) -> Self:
        """A page holds ids, names and vectors."""
        import numpy as np

        ids = np.array([image_id for page in pages for image_id in page[0]], np.int64)
        names = [name for page in pages for name in page[1]]
        blocks = [np.empty((0, dimensions)), *(page[2] for page in pages if page[1])]
        return cls(model, fingerprint, ids, names, np.concatenate(blocks, dtype=np.float32))


@dataclass
class ImportResult(Keyed):
    model: str
    imported: int = 0
    unmatched: list[Problem] = field(default_factory=list)
