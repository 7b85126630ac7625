"""Removing many images at once: by a filter, or with their source."""

from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from indexer.execution.threads import chunks
from indexer.records import Image
from indexer.store.store import Store
from ticnn.types.errors import InvalidInput, NotFound
from ticnn.types.filters import Filter
from ticnn.types.images import ChangedNames

COMMIT_IMAGES = 512


def exclude_images(
    store: Store,
    keep: Filter,
    *,
    dry_run: bool = False,
    ids: Iterable[int] | None = None,
    is_meant: Callable[[Image], bool] = lambda image: True,
) -> ChangedNames:
    """Exclude the images that the filter selects, or only those of them that have these ids.

    `is_meant` has the last word on each image, in the transaction that removes it.
    """
    if not keep and ids is None:
        raise InvalidInput("Say which images to remove: give a name, a prefix or a filter.")
    # Ascending, so that a file goes before its later pages, which then return with it.
    candidates = store.images.ids(keep) if ids is None else np.array(sorted(ids), np.int64)
    gone: dict[int, Image] = {}
    for some in chunks(candidates, COMMIT_IMAGES):
        with store.snapshot() if dry_run else store.transaction():
            for image in store.items.kept(keep, store.images.many(some).values()):
                if image.id not in gone and is_meant(image):  # else it went with its file
                    gone |= {each.id: each for each in [image, *store.images.parts_of(image.id)]}
                    if not dry_run:
                        store.removals.exclude(image)
    return ChangedNames.of(gone.values())


def forget_source(store: Store, name: str) -> int:
    """Prune all of a source's images and forget it. Returns how many images it had."""
    by_name = {source.name: source for source in store.sources.all().values()}
    if name not in by_name:
        known = f"The sources are: {', '.join(by_name)}." if by_name else "There are none."
        raise NotFound(f"There is no source {name!r}. {known}")
    source_id = by_name[name].id
    removed = 0
    while True:
        with store.transaction():
            images = list(islice(store.images.each(source_id), COMMIT_IMAGES))
            if not images:
                store.item_edits.forget_source(source_id)
                store.removals.release_source(source_id)
                store.sources.delete(source_id)
                return removed
            for image in images:
                store.removals.prune(image)
        removed += len(images)
