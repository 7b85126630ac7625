"""Any FAISS index, with deletes and filters that work the same on all of them.

Nothing is ever removed from FAISS: HNSW and GPU indexes cannot do it, and an IVF behind an id
map gets it wrong. FAISS numbers rows as they are added; `ids` maps a row to its image, or
to DEAD once that image is deleted or replaced.
"""

import logging
import math
from dataclasses import dataclass
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from indexer.backends.index_options import EXACT
from indexer.execution.locks import ReadWriteLock
from indexer.records import Ids
from model.descriptor import Descriptors

log = logging.getLogger(__name__)

DEAD = -1
GPU_LIMIT = 2048  # of k and of nprobe
Mask = NDArray[np.bool_]


@dataclass
class Profile:
    """What the index's file says of it. The fields' names are part of that file's format."""

    factory: str  # what the index is
    wanted: str  # what it should be; differs while there are too few images to train that
    built_from: int  # images
    sequence: int  # the last change that it holds
    effort: int = 16  # the search width: nprobe, or HNSW's efSearch
    recall: float = 1.0  # at 10, measured against exact search


class Vectors:
    def __init__(self, index: Any, profile: Profile, ids: Ids | None = None) -> None:
        self.index = index
        self.profile = profile
        self.ids = np.empty(0, np.int64) if ids is None else ids
        self.live = int((self.ids != DEAD).sum())
        self.on_gpu = False
        self._highest = int(self.ids.max(initial=0))
        self._lock = ReadWriteLock()

    @property
    def exact(self) -> bool:
        return self.profile.factory == EXACT

    def move_to_gpu(self) -> None:
        """Kinds of index that faiss-gpu does not have stay on the CPU."""
        if not (faiss.get_num_gpus() and isinstance(self.index, faiss.IndexFlat | faiss.IndexIVF)):
            return
        options = faiss.GpuMultipleClonerOptions()
        # For product quantisation this halves the lookup tables. Those of PQ64 take 64 KiB in
        # float32, and a GPU's shared memory has 48. A flat index would have its vectors rounded.
        options.useFloat16 = isinstance(self.index, faiss.IndexIVFPQ)
        try:
            self.index = faiss.index_cpu_to_gpus_list(self.index, options, gpus=[0])
        except RuntimeError as error:
            log.warning("The %s index stays on the CPU: %s", self.profile.factory, error)
            return
        self.on_gpu = True

    def cpu_index(self) -> Any:
        """The index itself, or a copy of one that is on the GPU."""
        if not self.on_gpu:
            return self.index
        with self._lock.exclusive():  # a GPU index is not safe even for two readers
            return faiss.index_gpu_to_cpu(self.index)

    def update(self, changed: Ids, ids: Ids, descriptors: Descriptors) -> None:
        """Drop the `changed` images and add `ids` (N,) with `descriptors` (N, D), in one step."""
        old = changed[changed <= self._highest]
        stale = np.flatnonzero(np.isin(self.ids, old)) if len(old) else old
        with self._lock.exclusive():
            if len(ids):
                self.index.add(descriptors)
                self.ids = np.concatenate([self.ids, ids])
                self._highest = max(self._highest, int(ids.max()))
            self.ids[stale] = DEAD
            self.live += len(ids) - len(stale)

    def search(
        self,
        queries: Descriptors,
        k: int,
        allowed: Mask | None = None,
        widen: int = 1,
        *,
        effort: int | None = None,
    ) -> list[Ids]:
        """Up to k ids for each of the queries (Q, D), best first. `allowed` is by image id.

        An answer can be short. `widen` multiplies the search width, for the caller to try again.
        `effort` takes the place of the tuned width.
        """
        # A GPU index is not safe even for two searches at once.
        with self._lock.exclusive() if self.on_gpu else self._lock.shared():
            usable = self._usable(allowed)
            count = self.live if usable is None else int(np.count_nonzero(usable))
            if count == 0:
                return [self.ids[:0]] * len(queries)
            if count < 0.9 * len(self.ids):  # the fewer rows are usable, the wider the search
                widen *= math.ceil(len(self.ids) / count)
            # GPU indexes silently ignore a selector, and some others refuse one.
            selects = isinstance(self.index, faiss.IndexFlat | faiss.IndexIVFScalarQuantizer)
            bitmap = None
            fetch = k
            if usable is not None and selects:
                bitmap = np.packbits(usable, bitorder="little")
            elif usable is not None:
                fetch = 2 * k * widen
            fetch = min(fetch, len(self.ids), GPU_LIMIT if self.on_gpu else fetch)
            rows = self._rows(queries, fetch, (effort or self.profile.effort) * widen, bitmap)
            # FAISS pads with -1, which NumPy would read as the last row.
            kept = (rows >= 0) if usable is None else (rows >= 0) & usable[rows]
            return [self.ids[row[keep][:k]] for row, keep in zip(rows, kept, strict=True)]

    def _usable(self, allowed: Mask | None) -> Mask | None:
        """Which rows a search may give. None for all."""
        if allowed is None:
            return None if self.live == len(self.ids) else self.ids != DEAD
        # Ids past the mask, and DEAD, are clipped onto its ends, which are False.
        return allowed.take(self.ids, mode="clip")

    def _rows(
        self, queries: Descriptors, k: int, width: int, bitmap: NDArray[np.uint8] | None
    ) -> Ids:
        """Settings go with the call: setting them on a shared index would race."""
        inner = self.index
        if isinstance(inner, faiss.IndexPreTransform):
            inner = faiss.downcast_index(inner.index)
        settings: Any = None
        if hasattr(inner, "nprobe"):
            probes = min(width, inner.nlist, GPU_LIMIT if self.on_gpu else width)
            settings = faiss.SearchParametersIVF(nprobe=probes)
        elif isinstance(inner, faiss.IndexHNSW):
            settings = faiss.SearchParametersHNSW(efSearch=max(k, min(width, len(self.ids))))
        if bitmap is not None:
            selector = faiss.IDSelectorBitmap(bitmap)
            settings = settings or faiss.SearchParameters()
            settings.sel = selector
        rows: Ids = self.index.search(queries, k, params=settings)[1]
        return rows


def id_mask(ids: Ids) -> Mask:
    """True at each id, and False at both ends."""
    mask = np.zeros(int(ids.max(initial=0)) + 2, bool)
    mask[ids] = True
    return mask
