"""Undoing exclusions."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from indexer.duplicates.merging import unmerge_returned
from indexer.ingest.reader import content_of, embedded
from indexer.ingest.schedule import Schedule
from indexer.records import RemovedImage
from indexer.store.images import Pending
from indexer.store.store import Store
from ticnn.types.errors import BadImage, Conflict, NotFound, Problem, TooLarge
from ticnn.types.progress import Progress, Reporter

log = logging.getLogger(__name__)


@dataclass
class RestoreResult:
    restored: list[str] = field(default_factory=list)  # names that are in the collection again
    waiting: list[Problem] = field(default_factory=list)  # those that could not come back yet
    ids: list[int] = field(default_factory=list)  # of the restored ones


def restore(schedule: Schedule, images: Sequence[RemovedImage], report: Reporter) -> RestoreResult:
    """Bring excluded images back with their ids and metadata.

    One whose file cannot be read now is no longer excluded, and returns with a scan.
    """
    store = schedule.store
    result = RestoreResult()
    files = set()
    for done, image in enumerate(images, start=1):
        try:
            if image.parent_id:
                schedule.originals.load(store.images.get(image.parent_id))
                _stop_excluding(store, image.id)
            else:
                _put_back(schedule, image)
            files.add(image.parent_id or image.id)
            result.restored.append(image.name)
            result.ids.append(image.id)
        except (NotFound, Conflict, BadImage, TooLarge) as error:
            reason = str(error)
            if image.origin is not None:  # no scan would ever bring an upload back
                _stop_excluding(store, image.id)
                reason += " It is no longer excluded, and returns when a scan finds its file."
            result.waiting.append(Problem(image.name, reason))
        report(Progress("restoring", done, len(images)))
    unmerge_returned(store)
    for warning in schedule.finish(np.array(sorted(files), np.int64)) if files else ():
        log.warning("%s", warning)
    return result


def _put_back(schedule: Schedule, image: RemovedImage) -> None:
    store = schedule.store
    upload = store.removals.original(image.id)
    file = schedule.originals.load(image) if image.origin and not image.pruned_at else upload
    if file is None:
        raise NotFound(f"The original of {image.name} is gone.")
    model = store.models.active()
    reader = schedule.reader(model)
    picture = reader.decoder.decode(file, reader.side)
    (embedding,) = reader.embed([reader.prepare(picture)], bulk=False)
    content = embedded(content_of(file, image.sha256, picture), embedding)
    with store.transaction():
        if store.removals.get(image.id) != image:
            raise Conflict(f"{image.name} has just been changed by another job.")
        if store.images.named(image.name):
            raise Conflict(f"Another image has the name {image.name}. Delete that one first.")
        store.edits.put_back(image, content, image.origin or upload, model.generation)


def _stop_excluding(store: Store, image_id: int) -> None:
    """A page's file then waits for the stage that adds pages."""
    with store.transaction():
        image = store.removals.get(image_id)
        if image is not None:
            store.removals.update(replace(image, excluded=False))
            if image.parent_id:
                store.parts.set_pending(image.parent_id, Pending.PARTS)
