"""Fitting the quantiser of local features."""

from dataclasses import replace

import numpy as np
from numpy.random import default_rng

from indexer.execution.threads import in_parallel
from indexer.search.kmeans import kmeans
from model.features.projection import DIMENSIONS, Projection
from model.features.pyramid import Floats
from model.features.quantiser import CENTROIDS, Quantiser
from ticnn.types.progress import Progress, Reporter
from tools.fitting.artwork import Photos
from tools.fitting.descriptor import train_projection
from tools.fitting.patches import matching_histograms

SAMPLE = 400_000  # descriptors that the cells are fitted on
ROUNDS = 20


def fit_quantiser(photos: Photos, pictures: int, seed: int, report: Reporter) -> Quantiser:
    """From `pictures` made snapshots, each of which gives up to a hundred pairs of points."""
    firsts = []
    seconds = []
    generators = (default_rng([seed, number]) for number in range(pictures))
    for first, second in in_parallel(lambda rng: matching_histograms(photos, rng), generators):
        firsts.append(first)
        seconds.append(second)
        report(Progress("collecting patches", len(firsts), pictures))

    report(Progress("training the projection", 0))
    first = np.concatenate(firsts)
    second = np.concatenate(seconds)
    projection = train_projection(first, second, steps=pictures, seed=seed)
    report(Progress("fitting the cells", 0))
    sample = np.concatenate([first[: SAMPLE // 2], second[-SAMPLE // 2 :]])
    return _fit_codes(projection, projection(sample), seed)


def _fit_codes(projection: Projection, descriptors: Floats, seed: int) -> Quantiser:
    # Principal axes are uncorrelated. Dealt out in turn, they give halves of equal variance.
    axes = np.linalg.eigh(np.cov(descriptors.T))[1].astype(np.float32)
    rotation = np.concatenate([axes[:, 0::2], axes[:, 1::2]], axis=1)
    centroids = []
    for half in np.split(descriptors @ rotation, 2, axis=1):
        centroids.append(kmeans(half, CENTROIDS, ROUNDS, seed))

    identity = np.eye(DIMENSIONS, dtype=np.float32)
    cells_only = Quantiser(projection, rotation, np.stack(centroids), identity, identity)
    residuals = cells_only.residuals(descriptors, cells_only.encode(descriptors)[0])
    planes = _iterative_quantisation(residuals, seed)
    decoder = np.linalg.lstsq(np.sign(residuals @ planes), residuals)[0]
    return replace(cells_only, planes=planes, decoder=decoder)


def _iterative_quantisation(residuals: Floats, seed: int) -> Floats:
    """The rotation under which signs lose least (Gong and Lazebnik, 2011)."""
    start = default_rng(seed).normal(size=(DIMENSIONS, DIMENSIONS))
    planes: Floats = np.linalg.qr(start)[0].astype(np.float32)
    for _ in range(ROUNDS):
        left, _, right = np.linalg.svd(residuals.T @ np.sign(residuals @ planes))
        planes = left @ right
    return planes
