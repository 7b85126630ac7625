"""A FAISS index that keeps up with the store, whichever process writes to it."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
from filelock import FileLock, Timeout

from indexer.backends.index import IndexInfo, shortlist
from indexer.backends.index_options import EXACT, IndexOptions
from indexer.backends.local import index_file as file
from indexer.backends.local.build import build
from indexer.backends.local.vectors import Vectors, id_mask
from indexer.backends.scan import pages_of, scan
from indexer.errors import ModelChanged, StorageError
from indexer.metadata.filters import Filter
from indexer.records import Ids, ModelInfo
from indexer.store.store import Store
from model.descriptor import Descriptors
from model.runtime import Compute

log = logging.getLogger(__name__)

SCAN_BELOW = 2000  # a filter that keeps fewer images is quicker to scan than to search for
DEAD_SHARE = 0.2


class Follower:
    def __init__(
        self, store: Store, model: ModelInfo, options: IndexOptions, compute: Compute
    ) -> None:
        self._store, self._options, self._compute = store, options, compute
        self.table = store.descriptors(model)
        self._path = store.database.cache_directory() / f"index-{model.generation}.faiss"
        self._vectors: Vectors | None = None
        self._saved = -1  # the sequence number of the file
        self._updating, self._rebuilding = threading.RLock(), threading.Lock()
        self._kept_by = lru_cache(maxsize=8)(lambda keep, _sequence: store.images.ids(keep))

    def nearest(
        self,
        queries: Descriptors,
        k: int,
        among: Ids | None = None,
        *,
        exact: bool = False,
        keep: Filter = Filter(),
    ) -> list[Ids]:
        if keep:
            kept = self._kept_by(keep, self._store.state().sequence)
            among = kept if among is None else np.intersect1d(among, kept, assume_unique=True)
        if among is not None and len(among) < SCAN_BELOW:
            return scan(pages_of(self.table, among), queries, k)
        vectors = self.current()
        if exact and not vectors.exact:
            return scan(pages_of(self.table, among), queries, k)
        allowed = None if among is None else id_mask(among)
        # Even an exact index gives a few more: its distances are rounded unlike our scores.
        count = k + 4 if vectors.exact else shortlist(k)
        enough = min(count, vectors.live if among is None else len(among))
        found = vectors.search(queries, count, allowed)
        for widen in (8, 64, None):
            short = [row for row, ids in enumerate(found) if len(ids) < enough]
            if not short:
                break
            again = (
                vectors.search(queries[short], count, allowed, widen)
                if widen
                else scan(pages_of(self.table, among), queries[short], k)
            )
            for row, ids in zip(short, again, strict=True):
                found[row] = ids
        return found

    def info(self, check: Callable[[], None] = lambda: None) -> IndexInfo:
        vectors = self.current(check)
        profile, device = vectors.profile, "cuda" if vectors.on_gpu else "cpu"
        effort = None if vectors.exact else profile.effort
        return IndexInfo(profile.factory, device, profile.recall, effort)

    def current(self, check: Callable[[], None] = lambda: None) -> Vectors:
        """The index, holding every change committed before this call."""
        vectors = self._vectors
        if vectors is not None and vectors.profile.sequence >= self._store.state().sequence:
            return vectors
        with self._updating:
            if self._vectors is None:
                self._vectors = self._load() or self._build(check)
            self._catch_up(self._vectors)
            return self._vectors

    def maintain(self, check: Callable[[], None] = lambda: None, *, unsaved: int = 0) -> None:
        """Rebuild if the collection has outgrown the index; searches go on meanwhile.

        The index is saved if its file lacks more than `unsaved` changes.
        """
        with self._rebuilding:
            if self._outgrown(self.current(check)):
                # Another process may have done the work already.
                fresh = self._load() or self._build(check)
                with self._updating:
                    self._vectors = fresh
        if self.current().profile.sequence - self._saved > unsaved:
            with self._updating:
                self._save(self.current())

    def _outgrown(self, vectors: Vectors) -> bool:
        wanted = vectors.profile.wanted
        grown = vectors.live >= 2 * max(vectors.profile.built_from, 1)
        if len(vectors.ids) - vectors.live > max(100, DEAD_SHARE * len(vectors.ids)):
            return True
        if grown and wanted != EXACT:
            return True
        # Within a tenth of a threshold either kind will do, so the index cannot flap there.
        sizes = (vectors.live, int(1.1 * vectors.live))
        return wanted not in [self._options.choose(n, self.table.model.dimensions) for n in sizes]

    def _load(self) -> Vectors | None:
        vectors = file.load(self.table, self._path)
        if vectors is None:
            return None
        saved = vectors.profile.sequence
        if self._store.state().sequence - saved > max(10_000, vectors.live):
            return None  # catching up could fill the memory with a kind that is about to go
        if not self._catch_up(vectors) or self._outgrown(vectors):
            return None
        self._saved = saved
        return self._placed(vectors)

    def _build(self, check: Callable[[], None]) -> Vectors:
        if (count := self._store.state().images) > 20_000:
            log.info("Building the search index of %s images", f"{count:,}")
        vectors = build(self._store, self.table, self._options, check)
        self._catch_up(vectors)
        self._save(vectors)
        return self._placed(vectors)

    def _placed(self, vectors: Vectors) -> Vectors:
        if self._compute.uses_gpu:
            vectors.move_to_gpu()
        return vectors

    def _catch_up(self, vectors: Vectors) -> bool:
        """Apply the later changes. True if the index then holds as many images as the store."""
        with self._store.snapshot():
            if self.table.model not in self._store.models.all():
                raise ModelChanged
            state = self._store.state()
            while vectors.profile.sequence < state.sequence:
                sequence, changed = self.table.changed_since(vectors.profile.sequence)
                if sequence == vectors.profile.sequence:
                    raise StorageError("The log of changes is damaged. Run `ticnn check`.")
                vectors.update(changed, *self.table.fetch(changed))
                vectors.profile.sequence = sequence
            return vectors.live == state.images

    def _save(self, vectors: Vectors) -> None:
        """A failure costs only time at the next start, so it is a warning."""
        folder = self._path.parent
        try:
            folder.mkdir(exist_ok=True)
            with suppress(Timeout), FileLock(folder / "saving.lock", timeout=0):
                kept = {f"index-{model.generation}.faiss" for model in self._store.models.all()}
                for leftover in (*folder.glob(".*.tmp"), *folder.glob("index-*.faiss")):
                    if leftover.name not in kept:
                        leftover.unlink(missing_ok=True)
                file.save(vectors, self.table, self._path)
        except (OSError, RuntimeError) as error:
            log.warning("Could not save the search index to %s: %s", self._path, error)
        self._saved = vectors.profile.sequence
