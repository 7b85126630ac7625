"""The pictures that take part in a comparison, as they are at one moment."""

import hashlib
from collections.abc import Callable, Iterable

import numpy as np

from indexer.search.loaded_models import LoadedModels
from indexer.store.contents import list_contents
from indexer.store.store import Store
from model.lazy import lazy

METHOD = 1  # raise it when stored links and matches are no longer right, so that they are redone


class Inventory:
    """A picture is known by its content, so identical files are one. Shoppers' photos are left out.

    `takes` chooses the images by the id of their source, which is None for an upload.
    """

    def __init__(
        self,
        store: Store,
        loaded: LoadedModels,
        takes: Callable[[int | None], bool] = lambda _: True,
    ) -> None:
        self.store = store
        self.loaded = loaded
        with store.snapshot():
            self.sequence = store.state().sequence
            listed = list_contents(store.database)
            views = {*store.items.views().tolist()}
            self._lacking = {"keypoints": {*store.keypoints.missing().tolist()}}
            for model in loaded.models():
                self._lacking[model.fingerprint[:8]] = {*store.lacking(model).tolist()}
        self.contents = {
            each.id: each.content
            for each in listed
            if takes(each.source_id) and each.id not in views
        }
        self.among = None if len(self.contents) == len(listed) else np.array([*self.contents], int)
        self.images: dict[str, list[int]] = {}  # by content. The first stands for them all
        for image_id, content in self.contents.items():
            self.images.setdefault(content, []).append(image_id)

    def stamp(self, content: str) -> str:
        """It differs once more has been stored of a picture, such as its local features."""
        image_id = self.images[content][0]
        stored = [name for name, lacking in self._lacking.items() if image_id not in lacking]
        return " ".join([str(METHOD), *stored])

    def stamp_of(self, contents: Iterable[str]) -> str:
        """The same for a set of pictures, and for which they are."""
        return digest(f"{content} {self.stamp(content)}" for content in sorted(contents))

    @lazy
    def whole_stamp(self) -> str:
        return self.stamp_of(self.images)

    def by_content(self, values: Iterable[tuple[int, float]]) -> dict[str, float]:
        """From values by id, the highest for each picture of the inventory, the highest first."""
        best: dict[str, float] = {}
        for image_id, value in sorted(values, key=lambda each: -each[1]):
            if image_id in self.contents:
                best.setdefault(self.contents[image_id], value)
        return best


def digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="backslashreplace")).hexdigest()[:20]
