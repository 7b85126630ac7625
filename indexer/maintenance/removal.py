"""Removing many images at once: by a filter, or with their source."""

from itertools import islice

from indexer.execution.threads import chunks
from indexer.store.store import Store
from ticnn.types.errors import InvalidInput, NotFound
from ticnn.types.filters import Filter

COMMIT_IMAGES = 512


def exclude_images(store: Store, keep: Filter, *, dry_run: bool) -> list[str]:
    """Exclude the images that the filter selects, and return their names."""
    if not keep:
        raise InvalidInput("Say which images to remove: give a name, a prefix or a filter.")
    names: dict[str, None] = {}
    for ids in chunks(store.images.ids(keep), COMMIT_IMAGES):
        with store.snapshot() if dry_run else store.transaction():
            for image in store.images.many(ids).values():
                # Else it has gone with its file's first part, or has changed meanwhile.
                if image.name not in names and keep.matches(image.name, image.fields):
                    going = [image, *store.images.parts_of(image.id)]
                    names |= dict.fromkeys(each.name for each in going)
                    if not dry_run:
                        store.removals.exclude(image)
    return list(names)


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
                store.removals.release_source(source_id)
                store.sources.delete(source_id)
                return removed
            for image in images:
                store.removals.prune(image)
        removed += len(images)
