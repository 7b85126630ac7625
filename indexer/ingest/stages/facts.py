"""The stage for images from format 1, whose files' tags and later pages were never read.

It embeds only a picture that format 1 had misread, such as a white logo that came out blank.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from indexer.ingest.reader import Reader, content_of, embedded
from indexer.ingest.stages.stage import Stage, Subject
from indexer.records import Content, Ids, Image, ModelInfo
from indexer.store.images import Pending
from indexer.store.store import Store
from model.imaging import Picture
from ticnn.types.errors import BadImage, TooLarge
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import Metadata

COMPARED_SIDE = 32
MISREAD = 4  # levels by which a picture differs from its stored thumbnail, on average


@dataclass(frozen=True)
class Inspection:
    facts: Metadata
    has_parts: bool = False
    corrected: Content | None = None


class FactStage(Stage[Inspection]):
    title = "reading tags"
    product = "tags"

    def __init__(
        self, store: Store, model: ModelInfo, reader: Reader, covers: Callable[[str], bool]
    ) -> None:
        self._images = store.images
        self._model = model
        self._reader = reader
        self._covers = covers

    def lacking(self, store: Store, among: Ids | None) -> Ids:
        return store.parts.pending(Pending.FACTS, among, self._covers)

    def compute(self, subject: Subject) -> Iterator[Inspection]:
        try:
            yield self._inspect(subject)
        except (BadImage, TooLarge):
            yield Inspection({})

    def save(self, store: Store, made: list[tuple[Image, Inspection]], result: JobResult) -> None:
        for image, found in made:
            if found.corrected:
                origin = image.origin or store.images.blob("originals", image.id)
                store.edits.put(image.name, found.corrected, origin, self._model.generation)
                result.warn(image.name, "An earlier version had misread it. It was embedded again.")
                continue
            if found.facts:
                store.edits.set_facts(image.id, found.facts)
                result.facts_updated += 1
            store.parts.set_pending(image.id, Pending.PARTS if found.has_parts else None)

    def for_workers(self, store: Store) -> None:
        """It compares with the stored thumbnails, which workers cannot read."""

    def _inspect(self, subject: Subject) -> Inspection:
        image = subject.image
        reader = self._reader
        is_jpeg = image.media_type == "image/jpeg"  # which was never misread
        picture = reader.decoder.decode(subject.file, 1 if is_jpeg else reader.side)
        if is_jpeg or not self._was_misread(image, picture):
            return Inspection(picture.facts, picture.has_parts)
        (embedding,) = reader.embed([reader.prepare(picture)])
        content = embedded(content_of(subject.file, image.sha256, picture), embedding)
        return Inspection(picture.facts, picture.has_parts, content)

    def _was_misread(self, image: Image, picture: Picture) -> bool:
        thumbnail = self._images.blob("thumbnails", image.id)
        if thumbnail is None or (image.width, image.height) != (picture.width, picture.height):
            return True
        stored = self._reader.decoder.decode(thumbnail).pixels(COMPARED_SIDE).astype(np.int16)
        return bool(np.abs(stored - picture.pixels(COMPARED_SIDE)).mean() > MISREAD)
