"""Giving the pages of a changed file the ids and metadata of the pages that they were.

A page is recognised by its picture and not by its number, since pages may have been inserted,
deleted or reordered. The same goes for a video's frames.
"""

from collections import defaultdict

from indexer.ingest.likeness import pair_up
from indexer.records import Content, Image, RemovedImage
from indexer.store.store import Store
from ticnn.types.metadata import Metadata


class Revision:
    """One file's new pages on their way into the store. Use it inside transactions."""

    def __init__(self, store: Store, file: Image, generation: int) -> None:
        self._store = store
        self._generation = generation
        self._outdated = [p for p in store.images.parts_of(file.id) if p.sha256 != file.sha256]
        for page in self._outdated:
            store.removals.prune(page)
        earlier = store.removals.earlier_pages(file)
        self._has_history = bool(earlier)
        self._is_first_replaced = any(page.name == file.name for page, _ in earlier)
        self._earlier: dict[bytes, list[RemovedImage]] = defaultdict(list)  # by thumbnail
        for page, thumbnail in earlier:
            self._earlier[thumbnail].append(page)
        self._waiting: dict[str, Content] = {}

    def add(self, file: Image, part: str, content: Content) -> int:
        """Returns how many pages were stored.

        One that is not exactly an earlier page waits until all are known, so that it cannot take
        the identity of a similar page that comes later.
        """
        own = self._store.parts.one(file, part)
        if own is not None and (not isinstance(own, RemovedImage) or own.excluded):
            return 0
        identical = self._earlier.get(content.thumbnail)
        former = own or (identical.pop(0) if identical else None)
        if former is None and self._has_history:
            self._waiting[part] = content
            return 0
        return self._put(file, part, content, former, file.metadata)

    def finish(self, file: Image) -> int:
        """Store the pages that were edited, and then those that are new."""
        if not self._has_history:
            return 0
        left = [(page, thumbnail) for thumbnail, pages in self._earlier.items() for page in pages]
        waiting = list(self._waiting.items())
        thumbnails = [content.thumbnail for _, content in waiting]
        pairs = pair_up(thumbnails, [thumbnail for _, thumbnail in left])
        stored = sum(self._put(file, *waiting[new], left[old][0], {}) for new, old in pairs.items())
        shared = self._shared_metadata(file)
        if self._is_first_replaced and shared and not file.metadata:
            self._store.edits.set_metadata(file.id, shared)
        for number, (part, content) in enumerate(waiting):
            if number not in pairs:
                stored += self._put(file, part, content, None, shared)
        taken = set(pairs.values())
        for number, (page, _) in enumerate(left):
            if number not in taken and self._outlives_its_page(page):
                self._store.removals.prune(page)
        return stored

    def _outlives_its_page(self, page: RemovedImage) -> bool:
        """Else it expires by itself, or with the file that was replaced as a whole."""
        return page.pruned_at is None and bool(self._store.images.many([page.parent_id or 0]))

    def _shared_metadata(self, file: Image) -> Metadata:
        """What all the pages have in common is about the file, and so holds for a new page too."""
        pages = self._store.images.parts_of(file.id) + self._outdated
        if file.metadata or not (pages and self._is_first_replaced):
            pages.append(file)
        first, *others = (page.metadata for page in pages)
        return {
            field: value
            for field, value in first.items()
            if all(field in other and other[field] == value for other in others)
        }

    def _put(
        self, file: Image, part: str, content: Content, former: Image | None, metadata: Metadata
    ) -> int:
        store = self._store
        if store.images.named(f"{file.name}#{part}"):  # another job has just stored it
            return 0
        removed = store.removals.get(former.id) if former else None
        if removed and removed.excluded:
            store.removals.attach(removed, file, part)
            return 0
        store.parts.put(file, part, content, removed or metadata, self._generation)
        return 1
