"""The `transforms` protocol in reverse: a photo must find the stored scene that holds it.

An evaluation never writes to its collection. So the scenes, one for each sampled photo, go into
a temporary collection with the same model, and a photo's rivals are the other photos' scenes.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

import numpy as np

from indexer.evaluation.edits import STORED_SCENE, UNCHANGED
from indexer.execution.threads import in_parallel
from indexer.records import Image
from indexer.search.types import Hit
from model.imaging import Picture
from ticnn.types.progress import Progress, Reporter
from ticnn.types.search_options import SearchOptions

SEED = 1000  # beside the image's id; the other edits use their place in the list


class ScratchCollection(Protocol):
    def add(self, data: bytes, name: str) -> object: ...
    def search(self, data: bytes, options: SearchOptions) -> list[Hit]: ...


OpenScratch = Callable[[], AbstractContextManager[ScratchCollection]]
ReadPicture = Callable[[Image], Picture | None]  # None if it can no longer be read


class StoredScenes:
    def __init__(self, scratch: ScratchCollection, read: ReadPicture) -> None:
        self._scratch = scratch
        self._read = read
        self._photos: dict[str, Image] = {}  # by the name of their scene

    def add(self, photos: Sequence[Image], report: Reporter) -> None:
        for done, _ in enumerate(in_parallel(self._add, photos), start=1):
            report(Progress("storing scenes", done, len(photos)))

    def rankings(self, options: SearchOptions) -> Iterator[tuple[Image, list[Hit]]]:
        """Each photo and its results. A hit's image is the photo that the found scene holds."""
        photos = sorted(self._photos.values(), key=lambda photo: photo.id)
        found = in_parallel(lambda photo: self._search(photo, options), photos)
        for photo, hits in zip(photos, found, strict=True):
            if hits is not None:
                yield photo, hits

    def _add(self, photo: Image) -> None:
        picture = self._read(photo)
        if picture is None:
            return
        name = f"{photo.id}.jpg"
        rng = np.random.default_rng([photo.id, SEED])
        self._scratch.add(STORED_SCENE.apply(picture.image, rng), name)
        self._photos[name] = photo

    def _search(self, photo: Image, options: SearchOptions) -> list[Hit] | None:
        picture = self._read(photo)
        if picture is None:
            return None
        query = UNCHANGED.apply(picture.image, np.random.default_rng(SEED))
        hits = self._scratch.search(query, options)
        return [replace(hit, image=self._photos[hit.image.name]) for hit in hits]
