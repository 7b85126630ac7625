"""The collection's images as they are after a scan, even if that scan was only a dry run."""

from collections.abc import Iterator, Sequence

from indexer.records import Image
from indexer.store.store import Store
from ticnn.types.metadata import Metadata


class Forecast:
    """A dry run notes here what it would have changed. A new image gets a negative id."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._names: dict[int, str | None] = {}  # of those that change; None if one goes
        self._added: dict[int, Metadata] = {}
        self._parents: dict[int, int] = {}

    def add(self, name: str, parts: Sequence[str], former: Image | None) -> None:
        image_id = former.id if former else -1 - len(self._added)
        self._note_added(image_id, name, former.metadata if former else {})
        for part in parts:
            part_id = -1 - len(self._added)
            self._note_added(part_id, f"{name}#{part}", self._added[image_id])
            self._parents[part_id] = image_id

    def rename(self, image: Image, name: str | None) -> None:
        """None removes it."""
        self._names[image.id] = name
        for page in self._store.images.parts_of(image.id):
            self._names[page.id] = name and f"{name}#{page.part}"

    def names(self) -> Iterator[tuple[int, str]]:
        yield from (pair for pair in self._store.images.names() if pair[0] not in self._names)
        yield from ((image_id, name) for image_id, name in self._names.items() if name)

    def parents(self) -> dict[int, int]:
        return self._store.parts.parents() | self._parents

    def metadata(self, ids: Sequence[int]) -> dict[int, Metadata]:
        found = {each.id: each.metadata for each in self._store.images.many(ids).values()}
        found |= {image_id: self._added[image_id] for image_id in ids if image_id in self._added}
        return {image_id: each for image_id, each in found.items() if self._names.get(image_id, 1)}

    def _note_added(self, image_id: int, name: str, metadata: Metadata) -> None:
        self._names[image_id] = name
        self._added[image_id] = metadata
