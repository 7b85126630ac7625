"""FAISS's k-means, also for a process that has loaded torch."""

import numpy as np
from numpy.typing import NDArray

from model.runtime.separate import call_with_faiss

Floats = NDArray[np.float32]


def kmeans(points: Floats, count: int, rounds: int, seed: int) -> Floats:
    """The centroids (count, D) of the points (N, D)."""
    centroids: Floats = call_with_faiss(f"{__name__}:_centroids", points, count, rounds, seed)
    return centroids


def _centroids(points: Floats, count: int, rounds: int, seed: int) -> Floats:
    import faiss  # not at the top: the caller's process may have to do without it

    means = faiss.Kmeans(points.shape[1], count, niter=rounds, seed=seed, min_points_per_centroid=1)
    means.train(np.ascontiguousarray(points))
    centroids: Floats = means.centroids
    return centroids
