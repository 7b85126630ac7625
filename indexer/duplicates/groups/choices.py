"""Users' decisions, as grouping needs them."""

from collections import defaultdict
from collections.abc import Iterable

from indexer.duplicates.files import File
from indexer.store.duplicates import Decided, Role

Sides = dict[int, int]  # by decision. Two images on different sides of one are no duplicates.
_REST = 0


class Choices:
    def __init__(self, decisions: Iterable[Decided]) -> None:
        self._chosen: dict[tuple[int, str], int] = {}
        self._sides: dict[tuple[int, str], Sides] = defaultdict(dict)
        for decision, image_id, sha256, role in decisions:
            if role is Role.CHOSEN:
                self._chosen[image_id, sha256] = decision
            elif role is Role.REMOVED:
                self._chosen.pop((image_id, sha256), None)
            elif role is not Role.KEPT:
                self._sides[image_id, sha256][decision] = image_id if role is Role.APART else _REST

    @property
    def dismissed(self) -> int:
        return len({decision for sides in self._sides.values() for decision in sides})

    def chosen(self, file: File) -> int:
        """The latest decision that made it a keeper, or 0."""
        return max(self._chosen.get((image.id, image.sha256), 0) for image in file.names)

    def sides(self, file: File) -> Sides:
        found: Sides = {}
        for image in reversed(file.names):
            found |= self._sides.get((image.id, image.sha256), {})
        return found


def are_apart(first: Sides, second: Sides) -> bool:
    return any(second.get(decision, side) != side for decision, side in first.items())
