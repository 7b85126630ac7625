"""Finding copies, and deciding about them."""

from collections.abc import Iterable
from typing import SupportsFloat

from ticnn.arguments import ImageOrId, id_of, ids_of
from ticnn.collection.base import Base
from ticnn.collection.review import Review
from ticnn.types.duplicates import ANY_SCORE, DuplicateGroup
from ticnn.types.images import ChangedNames
from ticnn.types.progress import Reporter, silent


class Duplicates(Base):
    def duplicates(
        self, min_score: SupportsFloat = ANY_SCORE, *, progress: Reporter | None = None
    ) -> list[DuplicateGroup]:
        """Group the identical files and near-copies. `min_score` bounds the cosine to a keeper."""
        found = Review(self).groups(float(min_score), progress=progress or silent)
        self._warn([f"Not compared: {problem.reason}" for problem in found.unread[:3]])
        return found.groups

    def choose_keeper(self, image: ImageOrId) -> None:
        """Make an image the keeper of its group of duplicates."""
        self._engine.copies.choose(id_of(image))

    def remove_copies(self, keeper: ImageOrId, copies: Iterable[ImageOrId]) -> ChangedNames:
        """Remove copies as `remove` does, and return their names. The keeper gains their metadata.

        Raises `Conflict` if the keeper is gone or unreadable, if one is no copy of it, or if one
        holds something that it lacks, such as layers.
        """
        return self._engine.copies.remove(id_of(keeper), ids_of(copies))

    def mark_not_duplicates(
        self, images: Iterable[ImageOrId], others: Iterable[ImageOrId] = ()
    ) -> None:
        """Never group these images with one another, nor with `others`."""
        self._engine.copies.dismiss(ids_of(images), ids_of(others))

    def unmark_not_duplicates(self, images: Iterable[ImageOrId] | None = None) -> int:
        """Take that back for these images, or for all. Returns the number of decisions."""
        return self._engine.copies.reconsider(None if images is None else ids_of(images))
