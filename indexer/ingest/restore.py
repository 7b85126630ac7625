"""Undoing exclusions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from indexer.errors import Conflict, NotFound
from indexer.execution.progress import Progress, Reporter
from indexer.records import Content, Problem, RemovedImage
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.errors import BadImage, TooLarge

# From a picture file's bytes to its content, and the generation of the model that described it.
Describe = Callable[[bytes], tuple[Content, int]]


@dataclass
class RestoreResult:
    restored: list[str] = field(default_factory=list)  # names that are in the collection again
    waiting: list[Problem] = field(default_factory=list)  # those that could not come back yet


def restore_images(
    store: Store,
    originals: Originals,
    describe: Describe,
    images: Sequence[RemovedImage],
    report: Reporter,
) -> RestoreResult:
    """Bring excluded images back with their ids and metadata.

    One whose file cannot be read now is no longer excluded, and returns with a later scan.
    """
    result = RestoreResult()
    for done, image in enumerate(images, start=1):
        try:
            content, generation = describe(_bytes_of(store, originals, image))
            _put_back(store, image, content, generation)
            result.restored.append(image.name)
        except (NotFound, Conflict, BadImage, TooLarge) as error:
            reason = str(error)
            if _stop_excluding(store, image.id):
                reason += " It is no longer excluded, and returns when a scan finds its file."
            result.waiting.append(Problem(image.name, reason))
        report(Progress("restoring", done, len(images)))
    return result


def _bytes_of(store: Store, originals: Originals, image: RemovedImage) -> bytes:
    if image.origin is None:
        data = store.removals.original(image.id)
    else:
        data = originals.read(image) if image.pruned_at is None else None
    if data is None:
        raise NotFound(f"The original of {image.name} is gone.")
    return data


def _put_back(store: Store, image: RemovedImage, content: Content, generation: int) -> None:
    with store.transaction():
        if store.removals.get(image.id) != image:
            raise Conflict(f"{image.name} has just been changed by another job.")
        if store.images.named(image.name):
            raise Conflict(f"Another image has the name {image.name}. Delete that one first.")
        origin = image.origin or store.removals.original(image.id) or b""
        store.edits.put_back(image, content, origin, generation)


def _stop_excluding(store: Store, image_id: int) -> bool:
    """An upload stays excluded, since no scan would ever bring it back."""
    with store.transaction():
        image = store.removals.get(image_id)
        if image is None or image.origin is None:
            return False
        store.removals.update(replace(image, excluded=False))
        return True
