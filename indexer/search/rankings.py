"""Each model's nearest images to one query, for a rerank."""

from collections.abc import Collection, Iterable

import numpy as np

from indexer.records import Ids
from indexer.search.neighbours import Closest, Neighbours
from indexer.search.score.closeness import COPY, POOL, Values, closeness
from indexer.search.score.likeness import SAME_PICTURE, Look
from indexer.search.selection import Shown
from indexer.search.types import Query
from indexer.search.verify.query_picture import QueryPicture
from model.descriptor import Descriptors
from model.features import patches
from ticnn.types.filters import Filter

SPARE = 8  # images beyond the pool, which take the places of the query's copies
MOST_COPIES = 1000  # that are searched past
CENTRAL_CANDIDATES = 10
RESAVED = 0.995  # the cosine of a picture and its reduced or recompressed copy, at least

LARGE_SEARCH = 100  # the nearest by the large model's own cosine, which whitening then reorders
LARGE_POOL = 24
LOOK_ALIKE = 0.45  # the whitened cosine from which two images may show one thing


class Ranking:
    """By plain descriptors. The search's filter has no part in it."""

    def __init__(self, neighbours: Neighbours, query: Query, shown: Shown) -> None:
        self._neighbours = neighbours
        self._shown = shown
        self._query = query
        self._central: Descriptors | None = None
        self._pool = _past_copies(neighbours, query.descriptor, POOL + SPARE, shown)
        self._known = dict(zip(self.nearest(), self._pool.descriptors, strict=True))

    def nearest(self) -> list[int]:
        return list(self._pool.ids.tolist())

    def copies(self) -> list[int]:
        """The images that have the query's own descriptor."""
        return list(self._pool.ids[self._pool.cosines > COPY].tolist())

    def copies_of(self, image_id: int, others: Iterable[int]) -> set[int]:
        """That image, and those of `others` that are the same picture."""
        found, descriptors = self._descriptors({image_id, *others})
        cosines = descriptors @ descriptors[found == image_id].T
        return {image_id, *found[(cosines >= RESAVED).any(axis=1)].tolist()}

    def add_central(self, picture: QueryPicture) -> list[int]:
        """Take the query's central crops into account, and give their nearest images."""
        if self._query.embed_crop is None:
            return []
        self._central = picture.central_descriptors(self._query.embed_crop)
        pools = [
            _closest(self._neighbours, crop, CENTRAL_CANDIDATES, self._shown)
            for crop in self._central
        ]
        ids, cosines, _ = map(np.concatenate, zip(*pools, strict=True))
        return list(dict.fromkeys(ids[np.argsort(-cosines, kind="stable")].tolist()))

    def closeness(self, ids: Iterable[int], copies: Collection[int]) -> dict[int, Values]:
        """Of those images that the model has described."""
        found, candidates = self._descriptors(set(ids))
        pool = self._pool.descriptors[~np.isin(self._pool.ids, [*copies])][:POOL]
        rows = closeness(self._query.descriptor, self._central, pool, candidates)
        return dict(zip(found.tolist(), rows, strict=True))

    def _descriptors(self, ids: set[int]) -> tuple[Ids, Descriptors]:
        """Those that exist, ascending. Each is read from the store once."""
        if unknown := ids - self._known.keys():
            fetched, descriptors = self._neighbours.table.fetch(unknown)
            self._known.update(zip(fetched.tolist(), descriptors, strict=True))
        found = sorted(ids & self._known.keys())
        rows = np.array([self._known[image_id] for image_id in found], np.float32)
        return np.array(found, np.int64), rows.reshape(-1, len(self._query.descriptor))


class LargeRanking:
    """By SigLIP 2's whitened descriptors, with its patches."""

    def __init__(self, neighbours: Neighbours, query: Query, codes: bytes, shown: Shown) -> None:
        self._neighbours = neighbours
        self._shown = shown
        self._whitening = neighbours.whitening(shown.among)
        self._descriptor = self._whitening(query.descriptor[None])[0]
        self._patches = patches.decode(codes)
        self._looks: dict[int, Look] = {}
        self._probe = self._whitening.probe(query.descriptor)
        self._cosines = self._ordered(_past_copies(neighbours, self._probe, LARGE_SEARCH, shown))

    def nearest(self, copies: Collection[int]) -> list[int]:
        return [image_id for image_id in self._cosines if image_id not in copies][:LARGE_POOL]

    def copies(self) -> list[int]:
        return [image_id for image_id, cosine in self._cosines.items() if cosine > SAME_PICTURE]

    def to_show(self) -> list[int]:
        """The nearest that the search's filter keeps, as many as it may show."""
        shown = self._shown
        count = max(shown.wanted, LARGE_POOL)
        if not shown.options.filter and count <= LARGE_SEARCH:
            return list(self._cosines)[:count]
        wanted = max(count, LARGE_SEARCH)
        keep = shown.options.filter
        found = _closest(self._neighbours, self._probe, wanted, shown, keep)
        return list(self._ordered(found))[:count]

    def looks(self, ids: Iterable[int]) -> dict[int, Look]:
        """Of those images that have a descriptor and patches, in the order of `ids`."""
        ids = list(ids)
        if unknown := {*ids} - self._looks.keys():
            self._look_at(unknown)
        return {image_id: self._looks[image_id] for image_id in ids if image_id in self._looks}

    def _look_at(self, ids: set[int]) -> None:
        codes = self._neighbours.patches.fetch(ids)
        found, descriptors = self._neighbours.table.fetch(codes)
        whitened = self._whitening(descriptors)
        cosines = self._whitening.discounted(found, whitened @ self._descriptor).tolist()
        for image_id, descriptor, cosine in zip(found.tolist(), whitened, cosines, strict=True):
            similarity = patches.compare(self._patches, patches.decode(codes[image_id]))
            self._looks[image_id] = Look(descriptor, cosine, similarity)

    def _ordered(self, found: Closest) -> dict[int, float]:
        """Their whitened cosines by id, the highest first."""
        cosines = self._whitening(found.descriptors) @ self._descriptor
        cosines = self._whitening.discounted(found.ids, cosines)
        order = np.argsort(-cosines, kind="stable")
        return dict(zip(found.ids[order].tolist(), cosines[order].tolist(), strict=True))


def look_alikes(neighbours: Neighbours, image_id: int, shown: Shown) -> set[int]:
    """The images that the large model finds like a stored one. That takes no run of the model."""
    _, own = neighbours.table.fetch([image_id])
    if not len(own):
        return set()
    found = _closest(neighbours, own[0], LARGE_POOL, shown)
    whitened = neighbours.whitening(shown.among)(np.vstack([own, found.descriptors]))
    return set(found.ids[whitened[1:] @ whitened[0] >= LOOK_ALIKE].tolist())


def _past_copies(neighbours: Neighbours, query: Descriptors, count: int, shown: Shown) -> Closest:
    """About `count` images, besides any number of copies of the query."""
    asked = count
    while True:
        found = _closest(neighbours, query, asked, shown)
        copies = int(np.count_nonzero(found.cosines > COPY))
        if len(found.ids) < asked or asked - copies >= count - SPARE or asked > MOST_COPIES:
            return found
        asked = 2 * copies + count


def _closest(
    neighbours: Neighbours, query: Descriptors, count: int, shown: Shown, keep: Filter = Filter()
) -> Closest:
    return neighbours.closest(query, count, shown.among, shown.options.exact, keep)
