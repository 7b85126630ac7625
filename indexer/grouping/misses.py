"""Grouping the search log's misses that show the same thing.

A miss joins the group that SigLIP 2 finds very like it, or else one with a photo that it aligns
with. Each miss is compared once, with those before it.
"""

import secrets
import time
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from indexer.search.loaded_models import LoadedModels, ModelParts
from indexer.store.searches import SearchTable
from model.descriptor import Descriptors, describe
from model.imaging import Decoder
from ticnn.types.errors import NotFound

if TYPE_CHECKING:
    from indexer.search.verify.pictures import Described

# The mean whitened cosine with a group's photos. benchmarks/feedback.py measures its effect.
SAME_THING = 0.6
PRIOR_GROUPS = 30  # the mean of far fewer groups says more about them than about photos
ALIGNED = 3  # the nearest photos that a miss is aligned with


class MissGroups:
    def __init__(self, table: SearchTable, loaded: LoadedModels, decoder: Decoder) -> None:
        runnable = [loaded.named(None), *loaded.additional_that_run()]
        self._model = next((model for model in runnable if model.has_patches), runnable[0])
        self._table = table
        self._loaded = loaded
        self._decoder = decoder

    def pending(self) -> list[str]:
        return self._table.ungrouped(self._model.fingerprint)

    def extend(self, seconds: float) -> None:
        """Give pending misses their groups, one at least, until the time is up."""
        pending = self.pending()
        if not pending:
            return
        deadline = time.monotonic() + seconds
        parts = self._loaded.parts(self._model)
        known = self._table.grouped(self._model.fingerprint)
        ids = [search_id for search_id, _, _ in known]
        groups = [group for _, group, _ in known]
        stored = np.reshape([each for _, _, each in known], (-1, self._model.dimensions))
        vectors = _comparable(parts, stored.astype(np.float32))
        for search_id in pending:
            with suppress(NotFound):  # a search may be deleted meanwhile
                photo = self._table.photo(search_id)
                descriptor = parts.queries.of_file(photo, bulk=True).descriptor
                vectors = np.vstack([vectors, _comparable(parts, descriptor[None])])
                group = self._group(photo, vectors, ids, groups) if ids else None
                group = group or secrets.token_hex(8)
                self._table.save_group(search_id, group, self._model.fingerprint, descriptor)
                ids.append(search_id)
                groups.append(group)
            if time.monotonic() > deadline:
                return

    def _group(
        self, photo: bytes, vectors: Descriptors, ids: list[str], groups: list[str]
    ) -> str | None:
        """`vectors` has a row for each of `ids` and `groups`, and then the photo's own."""
        from indexer.search.rankings import RESAVED
        from indexer.search.verify.verification import verify

        names, firsts, numbers = np.unique(groups, return_index=True, return_inverse=True)
        if self._model.has_patches:
            vectors = centred(vectors, vectors[firsts])
        cosines = vectors[:-1] @ vectors[-1]
        # The mean over a group, since its nearest member would chain unlike things together.
        means = np.bincount(numbers, cosines) / np.bincount(numbers)
        if self._model.has_patches and means.max() >= SAME_THING:
            return str(names[means.argmax()])
        nearest: list[int] = np.argsort(-cosines)[:ALIGNED].tolist()
        if cosines[nearest[0]] >= RESAVED:
            return groups[nearest[0]]
        features = self._described(photo)
        for row in nearest:
            with suppress(NotFound):
                if verify(features, self._described(self._table.photo(ids[row]))).is_clear:
                    return groups[row]
        return None

    def _described(self, photo: bytes) -> "Described":
        from indexer.search.verify.passes import FIRST_PASS
        from indexer.search.verify.pictures import Bitmap
        from indexer.search.verify.query_picture import QueryPicture

        image = self._decoder.decode(photo).image
        return QueryPicture(Bitmap(np.asarray(image), image.size)).described(FIRST_PASS[0])


def _comparable(parts: ModelParts, descriptors: Descriptors) -> Descriptors:
    """(N, D). Whitening takes out what most of a shop's products have in common."""
    if not parts.model.has_patches:
        return descriptors
    return parts.searcher.neighbours.whitening(None)(descriptors)


def centred(vectors: Descriptors, misses: Descriptors) -> Descriptors:
    """(N, D), without what `misses`, one of each group, share by being shoppers' photos."""
    return describe(vectors - misses.sum(axis=0) / (len(misses) + PRIOR_GROUPS), root=False)
