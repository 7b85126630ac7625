"""The job's stage for images from format 1, whose files were never asked what they say.

It embeds only a picture that format 1 had misread, such as a white logo that came out blank.
"""

from contextlib import closing
from dataclasses import dataclass

import numpy as np

from indexer.execution.threads import chunks, in_parallel
from indexer.ingest.reading import Reader, content_of, embed
from indexer.records import Content, Ids, Image
from indexer.sources.originals import Originals
from indexer.sources.rereading import Original, size_of
from indexer.store.images import Pending
from indexer.store.store import Store
from model.imaging import Picture
from ticnn.types.errors import BadImage, NotFound, TooLarge
from ticnn.types.job_result import JobResult
from ticnn.types.metadata import Metadata
from ticnn.types.progress import Progress, Reporter

STAGE = "reading tags"
COMMIT_IMAGES = 256
COMPARED_SIDE = 32
MISREAD = 4  # levels by which a picture differs from its stored thumbnail, on average


@dataclass(frozen=True)
class _Inspection:
    image: Image
    facts: Metadata
    has_parts: bool = False
    corrected: Content | None = None


class Inspector:
    def __init__(self, store: Store, originals: Originals, reader: Reader, generation: int) -> None:
        self._store = store
        self._originals = originals
        self._reader = reader
        self._generation = generation

    def run(self, ids: Ids, result: JobResult, report: Reporter) -> None:
        done = 0
        with closing(self._originals.each(ids)) as originals:
            inspections = in_parallel(self._inspect, originals, size=size_of)
            for batch in chunks(inspections, COMMIT_IMAGES):
                with self._store.transaction():
                    for inspection in filter(None, batch):
                        self._save(inspection, result)
                done += len(batch)
                report(Progress(STAGE, done, len(ids)))

    def _inspect(self, original: Original) -> _Inspection | None:
        """None for a file that is out of reach, which the next scan tries again."""
        image = original.image
        reader = self._reader
        is_jpeg = image.media_type == "image/jpeg"  # which was never misread
        try:
            reader.limits.check_file_size(image.size)
            data = original.read()
            picture = reader.decoder.decode(data, 1 if is_jpeg else reader.side)
            if is_jpeg or not self._was_misread(image, picture):
                return _Inspection(image, picture.facts, picture.has_parts)
        except NotFound:
            return None
        except (BadImage, TooLarge):
            return _Inspection(image, {})
        (descriptor,) = embed(reader.embedder, [reader.embedder.prepare(picture, reader.side)])
        content = content_of(data, image.sha256, picture)(descriptor)
        return _Inspection(image, picture.facts, picture.has_parts, content)

    def _was_misread(self, image: Image, picture: Picture) -> bool:
        thumbnail = self._store.images.blob("thumbnails", image.id)
        if thumbnail is None or (image.width, image.height) != (picture.width, picture.height):
            return True
        stored = self._reader.decoder.decode(thumbnail).pixels(COMPARED_SIDE).astype(np.int16)
        return bool(np.abs(stored - picture.pixels(COMPARED_SIDE)).mean() > MISREAD)

    def _save(self, inspection: _Inspection, result: JobResult) -> None:
        store = self._store
        image = store.images.many([inspection.image.id]).get(inspection.image.id)
        if image is None or image.sha256 != inspection.image.sha256:
            return
        if inspection.corrected:
            origin = image.origin or store.images.blob("originals", image.id)
            store.edits.put(image.name, inspection.corrected, origin, self._generation)
            result.warn(image.name, "An earlier version had misread it. It was embedded again.")
            return
        if inspection.facts:
            store.edits.set_facts(image.id, inspection.facts)
            result.facts_updated += 1
        store.parts.set_pending(image.id, Pending.PARTS if inspection.has_parts else None)
