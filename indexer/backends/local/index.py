"""A FAISS index that keeps up with the store, whichever process writes to it.

A search waits for neither a save nor a rebuild. FAISS cannot be added to while it is written to
a file, so during a save the images that have changed are read from the store instead. While the
very first index is being built, other searches scan the whole store.
"""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache

import numpy as np
from filelock import FileLock, Timeout

from indexer.backends.index import shortlist
from indexer.backends.index_options import EXACT, IndexOptions
from indexer.backends.local import index_file
from indexer.backends.local.build import build
from indexer.backends.local.vectors import DEAD, Vectors, id_mask
from indexer.backends.scan import pages_of, scan
from indexer.records import Ids, ModelInfo
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.runtime import Compute
from ticnn.types.description import IndexInfo
from ticnn.types.errors import ModelChanged, StorageError, TicnnError
from ticnn.types.filters import Filter

log = logging.getLogger(__name__)

ROUGH_EFFORT = 16  # lists of an IVF index
SCAN_BELOW = 2000  # a filter that keeps fewer images is quicker to scan than to search for
DEAD_SHARE = 0.2  # of the rows; with more that belong to deleted images, the index is rebuilt
WIDENINGS = (8, 64)  # by which a search that found too few is tried again, before a scan


class FaissIndex:
    def __init__(
        self, store: Store, model: ModelInfo, options: IndexOptions, compute: Compute
    ) -> None:
        self._store = store
        self._options = options
        self._compute = compute
        self.table = store.descriptors(model, for_search=True)
        self._path = store.database.cache_directory() / f"index-{model.generation}.faiss"
        self._ids_kept_by = lru_cache(maxsize=8)(lambda keep, _sequence: store.images.ids(keep))
        # Locks are taken in this order. A search waits only for the last.
        self._building = threading.Lock()
        self._saving = threading.Lock()
        self._updating = threading.Lock()  # guards the four below
        self._vectors: Vectors | None = None
        self._being_saved: Vectors | None = None
        self._file_tried = False
        self._saved_sequence = -math.inf  # the last change that the file holds

    def nearest(
        self,
        queries: Descriptors,
        k: int,
        among: Ids | None = None,
        *,
        exact: bool = False,
        keep: Filter = Filter(),
        rough: bool = False,
    ) -> list[Ids]:
        if keep:
            kept = self._ids_kept_by(keep, self._store.state().sequence)
            among = kept if among is None else np.intersect1d(among, kept, assume_unique=True)
        if among is not None and len(among) < SCAN_BELOW:
            return self._scan(queries, k, among)
        if not self._open(wait=False):
            return self._scan(queries, k, among)
        vectors, unindexed = self._latest()
        if exact and not vectors.exact:
            return self._scan(queries, k, among)
        if rough and among is None and not len(unindexed):
            return vectors.search(queries, shortlist(k), effort=ROUGH_EFFORT)
        if not len(unindexed):
            return self._search(vectors, queries, k, among)
        indexed = vectors.ids[vectors.ids != DEAD] if among is None else among
        found = self._search(vectors, queries, k, indexed[~np.isin(indexed, unindexed)])
        if among is not None:
            unindexed = np.intersect1d(unindexed, among)
        return list(map(np.union1d, found, self._scan(queries, k, unindexed)))

    def info(self, check: Callable[[], None] = lambda: None) -> IndexInfo:
        self._open(check)
        vectors, _ = self._latest()
        profile = vectors.profile
        device = "cuda" if vectors.on_gpu else "cpu"
        search_width = None if vectors.exact else profile.effort
        return IndexInfo(profile.factory, device, profile.recall, search_width)

    def current(self, check: Callable[[], None] = lambda: None) -> Vectors:
        """The index, holding every change committed before this call. It may wait for a save."""
        self._open(check)
        with self._saving:
            return self._latest()[0]

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Rebuild if the collection has outgrown the index; searches go on meanwhile.

        The index is saved if its file lacks more than `unsaved` changes.
        """
        self._open(check)
        with self._building:
            if self._outgrown(self.current()):
                loaded = self._load()  # another process may have done the work already
                fresh, saved_sequence = loaded or (self._build(check), -math.inf)
                with self._saving, self._updating:
                    self._vectors = fresh
                    self._saved_sequence = saved_sequence
        self._save(unsaved)

    # Searching

    def _search(
        self, vectors: Vectors, queries: Descriptors, k: int, among: Ids | None
    ) -> list[Ids]:
        allowed = None if among is None else id_mask(among)
        # Even an exact index gives a few more: its distances are rounded unlike our scores.
        count = k + 4 if vectors.exact else shortlist(k)
        enough = min(count, vectors.live if among is None else len(among))
        found = vectors.search(queries, count, allowed)
        for widen in (*WIDENINGS, None):
            short = [row for row, ids in enumerate(found) if len(ids) < enough]
            if not short:
                break
            if widen:
                again = vectors.search(queries[short], count, allowed, widen)
            else:
                again = self._scan(queries[short], k, among)
            for row, ids in zip(short, again, strict=True):
                found[row] = ids
        return found

    def _scan(self, queries: Descriptors, k: int, among: Ids | None) -> list[Ids]:
        return scan(pages_of(self.table, among), queries, k)

    # Following the store

    def _latest(self) -> tuple[Vectors, Ids]:
        """The open index, and the images whose changes it cannot take until its save ends."""
        vectors = self._vectors
        assert vectors is not None
        nothing = np.empty(0, np.int64)
        if vectors.profile.sequence >= self._store.state().sequence:
            return vectors, nothing
        with self._updating:
            if vectors is not self._being_saved:
                self._catch_up(vectors)
                return vectors, nothing
            sequence = vectors.profile.sequence
        with self._store.snapshot():
            pages = [changed for _, changed in self._changes_after(sequence)]
        return vectors, np.unique(np.concatenate([nothing, *pages]))

    def _catch_up(self, vectors: Vectors) -> None:
        with self._store.snapshot():
            for sequence, changed in self._changes_after(vectors.profile.sequence):
                vectors.update(changed, *self.table.fetch(changed))
                vectors.profile.sequence = sequence

    def _changes_after(self, sequence: int) -> Iterator[tuple[int, Ids]]:
        """A page at a time: the last change's number, and the images. Needs a snapshot."""
        if not self._store.models.exists(self.table.model.generation):
            raise ModelChanged
        last = self._store.state().sequence
        while sequence < last:
            reached, changed = self.table.changed_since(sequence)
            if reached == sequence:
                raise StorageError("The log of changes is damaged. Run `ticnn check`.")
            sequence = reached
            yield sequence, changed

    # Loading and building

    def _open(self, check: Callable[[], None] = lambda: None, *, wait: bool = True) -> bool:
        """Load the index or else build it. False if another thread builds, and `wait` is off."""
        if self._vectors is not None:
            return True
        with self._updating:
            if not self._file_tried:
                self._vectors, self._saved_sequence = self._load() or (None, -math.inf)
                self._file_tried = True
        if self._vectors is None and self._building.acquire(blocking=wait):
            try:
                self._build_first(check)
            finally:
                self._building.release()
        return self._vectors is not None

    def _build_first(self, check: Callable[[], None]) -> None:
        if self._vectors is None:  # else the thread that had the lock has built it
            self._vectors = self._build(check)
            self._store.database.in_background(self._save_first)

    def _load(self) -> tuple[Vectors, float] | None:
        """The file's index brought up to date, and the last change in the file, if it will do."""
        vectors = index_file.load(self.table, self._path)
        if vectors is None:
            return None
        saved_sequence = vectors.profile.sequence
        if self._store.state().sequence - saved_sequence > max(10_000, vectors.live):
            return None  # catching up could fill the memory with a kind that is about to go
        with self._store.snapshot():
            self._catch_up(vectors)
            if vectors.live != self.table.count() or self._outgrown(vectors):
                return None
        return self._on_device(vectors), saved_sequence

    def _build(self, check: Callable[[], None]) -> Vectors:
        count = self.table.count()
        if count > 20_000:
            log.info("Building the search index of %s images", f"{count:,}")
        vectors = build(self._store, self.table, self._options, check)
        self._catch_up(vectors)
        return self._on_device(vectors)

    def _on_device(self, vectors: Vectors) -> Vectors:
        if self._compute.uses_gpu:
            vectors.move_to_gpu()
        return vectors

    def _outgrown(self, vectors: Vectors) -> bool:
        wanted = vectors.profile.wanted
        dead_rows = len(vectors.ids) - vectors.live
        if dead_rows > max(100, DEAD_SHARE * len(vectors.ids)):
            return True
        doubled = vectors.live >= 2 * max(vectors.profile.built_from, 1)
        if doubled and wanted != EXACT:
            return True
        # Within a tenth of a threshold either kind will do, so that a collection of about that
        # size is not rebuilt back and forth.
        sizes = (vectors.live, int(1.1 * vectors.live))
        return wanted not in [self._options.choose(n, self.table.model.dimensions) for n in sizes]

    # Saving

    def _save_first(self) -> None:
        with suppress(TicnnError):  # the next search or `maintain` meets the same fault
            self._save(unsaved=math.inf)

    def _save(self, unsaved: float) -> None:
        """Write the file if it is not this index's, or lacks more than `unsaved` changes."""
        with self._saving:
            vectors, _ = self._latest()
            lacking = vectors.profile.sequence - self._saved_sequence
            if math.isinf(lacking) or lacking > unsaved:
                with self._frozen(vectors):
                    self._write_file(vectors)
                    self._saved_sequence = vectors.profile.sequence

    @contextmanager
    def _frozen(self, vectors: Vectors) -> Iterator[None]:
        with self._updating:
            self._being_saved = vectors
        try:
            yield
        finally:
            self._being_saved = None

    def _write_file(self, vectors: Vectors) -> None:
        """A failure costs only time at the next start, so it is a warning."""
        folder = self._path.parent
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with suppress(Timeout), FileLock(folder / "saving.lock", timeout=0):
                kept = {f"index-{model.generation}.faiss" for model in self._store.models.all()}
                for leftover in (*folder.glob(".*.tmp"), *folder.glob("index-*.faiss")):
                    if leftover.name not in kept:
                        leftover.unlink(missing_ok=True)
                index_file.save(vectors, self.table, self._path)
        except (OSError, RuntimeError) as error:
            log.warning("Could not save the search index to %s: %s", self._path, error)
