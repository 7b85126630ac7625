"""Mild whitening of SigLIP 2's descriptors, fitted on the collection's own.

What many images of a collection have in common, such as being shoes on white, says little about
which of them a query shows. Whitening shrinks those directions. It starts from the spread of
ordinary photos, so it is sound for ten images, and follows the collection as that grows.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import numpy as np

from indexer.records import Ids
from indexer.store.descriptors import DescriptorTable
from model.descriptor import Descriptors, describe
from model.features.siglip_statistics import shipped

MILDNESS = 10  # times the mean variance, added to each axis's own
PRIOR_IMAGES = 500  # ordinary photos count as this many images of the collection
GROWTH = 1.1  # it is fitted again each time that the images have grown by this factor
SAMPLE = 4096  # images at most


@dataclass(frozen=True, eq=False)
class Whitening:
    mean: Descriptors  # (D,)
    matrix: Descriptors  # (D, D)
    # From `projection.py`: by image id, the share by which its distance to a query is increased.
    discounts: dict[int, float] = field(default_factory=dict)

    @classmethod
    def fit(cls, sample: Descriptors, images: int) -> Self:
        """`sample` (N, D) stands for so many images."""
        prior = shipped()
        own = images / (images + PRIOR_IMAGES)
        each = own / max(len(sample), 1)
        mean = (1 - own) * prior.mean + each * sample.sum(axis=0)
        theirs = np.vstack([prior.factors, prior.mean - mean])
        ours = sample - mean
        variances, axes = np.linalg.eigh((1 - own) * theirs.T @ theirs + each * ours.T @ ours)
        return cls(mean, axes / np.sqrt(variances + MILDNESS * variances.mean()))

    def __call__(self, descriptors: Descriptors) -> Descriptors:
        """(N, D) to (N, D), of unit length."""
        return describe((descriptors - self.mean) @ self.matrix, root=False)

    def probe(self, descriptor: Descriptors) -> Descriptors:
        """What to ask the index for. A photo's plain nearest would be other shoppers' photos."""
        if not self.discounts:
            return descriptor
        return np.ravel(describe(self(descriptor[None]) @ self.matrix.T, root=False))

    def discounted(self, ids: Ids, cosines: Descriptors) -> Descriptors:
        """The cosines of those images with a query, less their discounts."""
        shares = np.array([self.discounts.get(image_id, 0) for image_id in ids.tolist()])
        return np.asarray(cosines - shares * (1 - cosines), np.float32)


class WhiteningCache:
    """The result depends only on the images, so every process of a collection has the same."""

    def __init__(self, table: DescriptorTable) -> None:
        self._table = table
        self._fitted = lru_cache(maxsize=4)(self._fit)

    def of(self, ids: Ids) -> Whitening:
        """For those images, ascending. The newest few wait for the next step of growth."""
        steps = math.floor(math.log(1 + len(ids) / PRIOR_IMAGES, GROWTH))
        counted = ids[: round(PRIOR_IMAGES * (GROWTH**steps - 1))]
        sample = counted
        if len(counted) > SAMPLE:
            # By a hash of the id, so that deleting an image seldom changes the sample.
            hashes = counted * 2_654_435_761 % 2**32
            sample = np.sort(counted[np.argpartition(hashes, SAMPLE)[:SAMPLE]])
        return self._fitted(sample.tobytes(), len(counted))

    def _fit(self, sample: bytes, images: int) -> Whitening:
        return Whitening.fit(self._table.fetch(np.frombuffer(sample, np.int64))[1], images)
