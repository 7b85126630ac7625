"""Finding copies, and deciding about them."""

from collections.abc import Iterable
from typing import Any, SupportsFloat

from ticnn.arguments import (
    ImageOrId,
    id_of,
    ids_of,
)
from ticnn.client.base import PAGE_SIZE, Base, query_parameters
from ticnn.connection import parsed
from ticnn.types.duplicates import DuplicateGroup
from ticnn.types.images import ChangedNames
from ticnn.warning import joined, warn_caller


class Duplicates(Base):
    def duplicates(self, min_score: SupportsFloat | None = None) -> list[DuplicateGroup]:
        """Group the identical files and near-copies. `min_score` bounds the cosine to a keeper."""
        groups: list[dict[str, Any]] = []
        while True:
            params = query_parameters(min_score=min_score, offset=len(groups), limit=PAGE_SIZE)
            page = self._ask("GET", "/v1/duplicates", params=params)
            if not page["complete"]:  # the server carries on comparing at the next request
                groups.clear()
                continue
            groups += page["groups"]
            if len(groups) >= page["total"]:
                unread = page["unread"][:3]
                warn_caller(joined(f"Not compared: {each['reason']}" for each in unread))
                return list(map(self._duplicate_group, groups))

    def choose_keeper(self, image: ImageOrId) -> None:
        """Make an image the keeper of its group of duplicates."""
        self._connection.send("POST", "/v1/duplicates/keeper", json={"id": id_of(image)})

    def remove_copies(self, keeper: ImageOrId, copies: Iterable[ImageOrId]) -> ChangedNames:
        """Remove copies as `remove` does, and return their names. The keeper gains their metadata.

        Raises `Conflict` if the keeper is gone or unreadable, or if one is no copy of it.
        """
        body = {"keeper": id_of(keeper), "copies": ids_of(copies)}
        answer = self._ask("POST", "/v1/duplicates/remove", json=body)
        return ChangedNames(answer["removed"], ids=answer["ids"])

    def mark_not_duplicates(
        self, images: Iterable[ImageOrId], others: Iterable[ImageOrId] = ()
    ) -> None:
        """Never group these images with one another, nor with `others`."""
        body = {"images": ids_of(images), "others": ids_of(others)}
        self._connection.send("POST", "/v1/duplicates/dismiss", json=body)

    def unmark_not_duplicates(self, images: Iterable[ImageOrId] | None = None) -> int:
        """Take that back for these images, or for all. Returns the number of decisions."""
        body = {"images": None if images is None else ids_of(images)}
        return int(self._ask("POST", "/v1/duplicates/reconsider", json=body)["decisions"])

    def _duplicate_group(self, group: dict[str, Any]) -> DuplicateGroup:
        return parsed(DuplicateGroup, group | {"images": list(map(self._image, group["images"]))})
