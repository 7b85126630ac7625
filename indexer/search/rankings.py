"""Each model's nearest images to one query, for a rerank."""

from collections.abc import Collection, Iterable

import numpy as np

from indexer.search.neighbours import Neighbours
from indexer.search.score.closeness import COPY, POOL, Values, closeness
from indexer.search.score.likeness import SAME_PICTURE, Look
from indexer.search.selection import Shown
from indexer.search.types import Hit, Query
from indexer.search.verify.query_picture import QueryPicture
from model.descriptor import Descriptors
from model.features import patches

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
        self._pool = _nearest(neighbours, query.descriptor, POOL + SPARE, shown)

    def nearest(self) -> list[int]:
        return [hit.image.id for hit in self._pool]

    def copies(self) -> list[int]:
        """The images that have the query's own descriptor."""
        return [hit.image.id for hit in self._pool if hit.score > COPY]

    def copies_of(self, image_id: int, others: Iterable[int]) -> set[int]:
        """That image, and those of `others` that are the same picture."""
        found, descriptors = self._neighbours.table.fetch({image_id, *others})
        cosines = descriptors @ descriptors[found == image_id].T
        return {image_id, *found[(cosines >= RESAVED).any(axis=1)].tolist()}

    def add_central(self, picture: QueryPicture) -> list[int]:
        """Take the query's central crops into account, and give their nearest images."""
        if self._query.embed_crop is None:
            return []
        central = self._central = picture.central_descriptors(self._query.embed_crop)
        shown = self._shown
        pools = self._neighbours.nearest(
            central, CENTRAL_CANDIDATES, shown.among, shown.options.exact
        )
        hits = sorted((hit for pool in pools for hit in pool), key=lambda hit: -hit.score)
        return list(dict.fromkeys(hit.image.id for hit in hits))

    def closeness(self, ids: Iterable[int], copies: Collection[int]) -> dict[int, Values]:
        """Of those images that the model has described."""
        found, candidates = self._neighbours.table.fetch(ids)
        others = [hit.descriptor for hit in self._pool if hit.image.id not in copies][:POOL]
        pool = np.reshape(others, (-1, len(self._query.descriptor)))
        rows = closeness(self._query.descriptor, self._central, pool, candidates)
        return dict(zip(found.tolist(), rows, strict=True))


class LargeRanking:
    """By SigLIP 2's whitened descriptors, with its patches."""

    def __init__(self, neighbours: Neighbours, query: Query, codes: bytes, shown: Shown) -> None:
        self._neighbours = neighbours
        self._shown = shown
        self._query = query
        self._whitening = neighbours.whitening(shown.among)
        self._descriptor = self._whitening(query.descriptor[None])[0]
        self._patches = patches.decode(codes)
        self._looks: dict[int, Look] = {}
        self._cosines = self._ordered(_nearest(neighbours, query.descriptor, LARGE_SEARCH, shown))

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
        (hits,) = self._neighbours.nearest(
            self._query.descriptor[None],
            max(count, LARGE_SEARCH),
            shown.among,
            shown.options.exact,
            shown.options.filter,
        )
        return list(self._ordered(hits))[:count]

    def looks(self, ids: Iterable[int]) -> dict[int, Look]:
        """Of those images that have a descriptor and patches, in the order of `ids`."""
        ids = list(ids)
        codes = self._neighbours.patches.fetch({*ids} - {*self._looks})
        found, descriptors = self._neighbours.table.fetch(codes)
        for image_id, descriptor in zip(found.tolist(), self._whitening(descriptors), strict=True):
            similarity = patches.compare(self._patches, patches.decode(codes[image_id]))
            self._looks[image_id] = Look(
                descriptor, float(descriptor @ self._descriptor), similarity
            )
        return {image_id: self._looks[image_id] for image_id in ids if image_id in self._looks}

    def _ordered(self, hits: list[Hit]) -> dict[int, float]:
        """Their whitened cosines by id, the highest first."""
        descriptors = np.reshape([hit.descriptor for hit in hits], (-1, len(self._descriptor)))
        cosines = self._whitening(descriptors) @ self._descriptor
        order = np.argsort(-cosines, kind="stable")
        return {hits[row].image.id: float(cosines[row]) for row in order}


def look_alikes(neighbours: Neighbours, image_id: int, shown: Shown) -> set[int]:
    """The images that the large model finds like a stored one. That takes no run of the model."""
    _, own = neighbours.table.fetch([image_id])
    if not len(own):
        return set()
    (hits,) = neighbours.nearest(own, LARGE_POOL, shown.among, shown.options.exact)
    whitened = neighbours.whitening(shown.among)(np.vstack([own, *(h.descriptor for h in hits)]))
    cosines = whitened[1:] @ whitened[0]
    return {hit.image.id for hit, cosine in zip(hits, cosines, strict=True) if cosine >= LOOK_ALIKE}


def _nearest(neighbours: Neighbours, query: Descriptors, count: int, shown: Shown) -> list[Hit]:
    """About `count` images, besides any number of copies of the query."""
    asked = count
    while True:
        (hits,) = neighbours.nearest(query[None], asked, shown.among, shown.options.exact)
        copies = sum(hit.score > COPY for hit in hits)
        if len(hits) < asked or asked - copies >= count - SPARE or asked > MOST_COPIES:
            return hits
        asked = 2 * copies + count
