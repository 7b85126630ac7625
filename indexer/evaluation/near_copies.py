"""The near-copies of a photo in the collection, which are as right an answer as the photo."""

from contextlib import closing, suppress

from indexer.backends.index import Index
from indexer.duplicates.ledger import Ledger
from indexer.duplicates.verdicts import Unreadable
from indexer.search.votes.loader import LocalIndexLoader
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.imaging import Decoder

MOST = 1000  # files with one copy's bytes


class NearCopies:
    """Found as duplicates are. Nothing is written to the store."""

    def __init__(self, store: Store, index: Index) -> None:
        self._store = store
        self._index = index
        self._local = LocalIndexLoader(store)
        self._ledger = Ledger(store.duplicates)
        self._found: dict[int, frozenset[int]] = {}

    def of(self, image_id: int) -> frozenset[int]:
        if image_id not in self._found:
            self._found[image_id] = frozenset(self._seek(image_id))
        return self._found[image_id]

    def _seek(self, image_id: int) -> list[int]:
        # They load OpenCV, which is slow.
        from indexer.duplicates.candidates import CopySearch
        from indexer.duplicates.judge import Judge

        store = self._store
        ledger = self._ledger
        image = store.images.many([image_id]).get(image_id)
        if image is None:
            return []
        with closing(Originals(store)) as originals, suppress(Unreadable):
            judge = Judge(store, originals, Decoder(), ledger)
            search = CopySearch(store, self._index, self._local.local_index(), judge, ledger)
            search.seek(image, search.nearest([image]).get(image_id, []))
        copies = (store.images.with_content(each, MOST) for each in ledger.copies_of(image.sha256))
        return [copy.id for images in copies for copy in images]
