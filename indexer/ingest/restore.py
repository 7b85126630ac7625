"""Undoing exclusions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from indexer.errors import Conflict, NotFound
from indexer.execution.progress import Progress, Reporter
from indexer.records import Content, Problem, RemovedImage
from indexer.search.local.blas import single_threaded
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.errors import BadImage, TooLarge
from model.imaging import Decoder

# From a picture file's bytes to its content, and the generation of the model that described it.
Describe = Callable[[bytes], tuple[Content, int]]


@dataclass
class RestoreResult:
    restored: list[str] = field(default_factory=list)  # names that are in the collection again
    waiting: list[Problem] = field(default_factory=list)  # those that could not come back yet


class Restorer:
    """Brings excluded images back with their ids and metadata."""

    def __init__(
        self, store: Store, originals: Originals, decoder: Decoder, describe: Describe
    ) -> None:
        self._store = store
        self._originals = originals
        self._decoder = decoder
        self._describe = describe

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
        if image.origin is None:
            data = self._store.removals.original(image.id)
        elif image.pruned_at is None:
            data = self._originals.read(image)
        if data is None:
            raise NotFound(f"The original of {image.name} is gone.")
        return data

    def _put_back(self, image: RemovedImage, data: bytes) -> None:
        store = self._store
        content, generation = self._describe(data)
        features = self._local_features(data) if store.keypoints.wanted() else None
        with store.transaction():
            if store.removals.get(image.id) != image:
                raise Conflict(f"{image.name} has just been changed by another job.")
            if store.images.named(image.name):
                raise Conflict(f"Another image has the name {image.name}. Delete that one first.")
            store.edits.put_back(image, content, image.origin or data, generation)
            if features is not None:
                store.keypoints.add([(image, features)])

    def _local_features(self, data: bytes) -> bytes:
        from indexer.search.local.stored import stored_features  # loads OpenCV

        with single_threaded():
            return stored_features(self._decoder, data)

    def _stop_excluding(self, image_id: int) -> bool:
        """An upload stays excluded, since no scan would ever bring it back."""
        with self._store.transaction():
            image = self._store.removals.get(image_id)
            if image is None or image.origin is None:
                return False
            self._store.removals.update(replace(image, excluded=False))
            return True
