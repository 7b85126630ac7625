"""The SIFT baseline: a tf-idf histogram of visual words (Sivic and Zisserman, 2003)."""

from collections.abc import Sequence
from dataclasses import dataclass

import faiss
import numpy as np
from numpy.typing import NDArray

from indexer.execution.threads import in_parallel
from indexer.search.features import Floats, extract
from model.descriptor import Descriptors, describe
from model.errors import InvalidInput
from model.imaging import Picture


def root_sift(picture: Picture) -> Floats:
    return extract(picture).root_sift


@dataclass(frozen=True)
class Vocabulary:
    words: Floats  # (W, 128)
    rarity: Floats  # (W,), the inverse document frequency

    @classmethod
    def learn(cls, photos: Sequence[Floats], words: int, seed: int) -> "Vocabulary":
        """From the points (N, 128) of each training photo."""
        points = np.concatenate(photos)
        if len(points) < words:
            raise InvalidInput(
                f"The training photos have {len(points)} SIFT points, too few for {words} words."
            )
        means = faiss.Kmeans(128, words, niter=8, seed=seed, min_points_per_centroid=1)
        means.train(points)
        holders = sum(_counts(means.centroids, own) > 0 for own in photos)
        return cls(means.centroids, np.log((len(photos) + 2) / (holders + 1), dtype=np.float32))

    def describe(self, pictures: Sequence[Picture]) -> Descriptors:
        """The root of each count keeps a repeated pattern from outweighing the rest."""
        counts = [_counts(self.words, points) for points in list(in_parallel(root_sift, pictures))]
        return describe(np.stack(counts) * self.rarity**2)


def _counts(words: Floats, points: Floats) -> NDArray[np.int64]:
    nearest = (points @ words.T - (words**2).sum(axis=1) / 2).argmax(axis=1)
    return np.bincount(nearest, minlength=len(words))
