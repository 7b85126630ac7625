"""Undoing exclusions."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from indexer.ingest.additional_models import AdditionalModels
from indexer.ingest.extraction import local_features_of
from indexer.ingest.finishing import Finisher
from indexer.ingest.reading import content_of, embed
from indexer.records import Image, RemovedImage
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources.originals import Originals
from indexer.store.images import Pending
from indexer.store.store import Store
from ticnn.types.errors import BadImage, Conflict, NotFound, Problem, TooLarge
from ticnn.types.progress import Progress, Reporter

log = logging.getLogger(__name__)


@dataclass
class RestoreResult:
    restored: list[str] = field(default_factory=list)  # names that are in the collection again
    waiting: list[Problem] = field(default_factory=list)  # those that could not come back yet


class Restorer:
    """Brings excluded images back with their ids and metadata."""

    def __init__(
        self,
        store: Store,
        originals: Originals,
        current_extractor: Callable[[], DescriptorExtractor],
        additional_models: AdditionalModels,
    ) -> None:
        self._additional_models = additional_models
        self._store = store
        self._originals = originals
        self._current_extractor = current_extractor

    def restore(self, images: Sequence[RemovedImage], report: Reporter) -> RestoreResult:
        """One whose file cannot be read now is no longer excluded, and returns with a scan."""
        result = RestoreResult()
        for done, image in enumerate(images, start=1):
            try:
                self._put_back(image, self._read(image))
                result.restored.append(image.name)
            except (NotFound, Conflict, BadImage, TooLarge) as error:
                reason = str(error)
                if self._stop_excluding(image.id):
                    reason += " It is no longer excluded, and returns when a scan finds its file."
                result.waiting.append(Problem(image.name, reason))
            report(Progress("restoring", done, len(images)))
        return result

    def _read(self, image: RemovedImage) -> bytes:
        data = None
        if image.parent_id:
            data = self._originals.read(self._store.images.get(image.parent_id))
        elif image.origin is None:
            data = self._store.removals.original(image.id)
        elif image.pruned_at is None:
            data = self._originals.read(image)
        if data is None:
            raise NotFound(f"The original of {image.name} is gone.")
        return data

    def _put_back(self, image: RemovedImage, data: bytes) -> None:
        file = self._file_for(image) if image.part else self._put_back_file(image, data)
        finisher = Finisher(self._store, self._originals, self._current_extractor)
        warnings = self._additional_models.describe_one(file, data)
        for warning in warnings + finisher.finish_one(file, data, self._additional_models):
            log.warning("%s: %s", image.name, warning)

    def _file_for(self, part: RemovedImage) -> Image:
        """Its file's first part, which now waits for this one."""
        with self._store.transaction():
            file = self._store.images.get(part.parent_id or 0)
            self._store.removals.update(replace(part, excluded=False))
            self._store.parts.set_pending(file.id, Pending.PARTS)
        return file

    def _put_back_file(self, image: RemovedImage, data: bytes) -> Image:
        store = self._store
        extractor = self._current_extractor()
        picture, pixels = extractor.decode(data)
        (descriptor,) = embed(extractor.embedder, [pixels], bulk=False)
        content = content_of(data, hashlib.sha256(data).hexdigest(), picture)(descriptor)
        features = local_features_of(extractor.decoder, data) if store.keypoints.wanted() else None
        with store.transaction():
            if store.removals.get(image.id) != image:
                raise Conflict(f"{image.name} has just been changed by another job.")
            if store.images.named(image.name):
                raise Conflict(f"Another image has the name {image.name}. Delete that one first.")
            store.edits.put_back(image, content, image.origin or data, extractor.model.generation)
            if features is not None:
                store.keypoints.add([(image, features)])
            return store.images.get(image.id)

    def _stop_excluding(self, image_id: int) -> bool:
        """An upload stays excluded, since no scan would ever bring it back."""
        with self._store.transaction():
            image = self._store.removals.get(image_id)
            if image is None or image.origin is None:
                return False
            self._store.removals.update(replace(image, excluded=False))
            if image.parent_id:
                self._store.parts.set_pending(image.parent_id, Pending.PARTS)
            return True
