"""Measuring how SigLIP 2's descriptors and patch tokens are spread over ordinary photos."""

from pathlib import Path

import numpy as np
from numpy.random import default_rng

from indexer.execution.threads import in_parallel
from model.catalogue import load_model
from model.descriptor import Descriptors
from model.external import siglip
from model.features.patches import BITS
from model.features.siglip_statistics import SiglipStatistics
from model.imaging import Decoder
from model.runtime import Compute, DescribesPatches, Preprocesses
from ticnn.types.progress import Progress, Reporter

FACTORS = 192
TOKEN_STEP = 3  # neighbouring patches say much the same


def fit_statistics(paths: list[Path], count: int, seed: int, report: Reporter) -> SiglipStatistics:
    checkpoint = load_model(siglip.NAME)
    runtime = Compute().open(checkpoint)
    decoder = Decoder()

    def embed(number: int) -> tuple[Descriptors, Descriptors]:
        assert isinstance(runtime, Preprocesses)
        assert isinstance(runtime, DescribesPatches)
        picture = decoder.decode(paths[number].read_bytes(), checkpoint.decode_side)
        return runtime.embed_patches([runtime.prepare(picture)], bulk=True)

    descriptors = []
    tokens = []
    for descriptor, patches in in_parallel(
        embed, default_rng(seed).permutation(len(paths))[:count]
    ):
        descriptors.append(descriptor[0])
        tokens.append(patches[0, ::TOKEN_STEP])
        report(Progress("embedding", len(descriptors), count))
    mean, axes, deviations = _principal_axes(np.stack(descriptors), FACTORS)
    patch_mean, patch_axes, patch_deviations = _principal_axes(np.concatenate(tokens), BITS)
    return SiglipStatistics(mean, (axes * deviations).T, patch_mean, patch_axes / patch_deviations)


def _principal_axes(rows: Descriptors, count: int) -> tuple[Descriptors, Descriptors, Descriptors]:
    """The mean (D,), the widest axes (D, count), and the standard deviation along each."""
    variances, axes = np.linalg.eigh(np.cov(rows.T))
    return rows.mean(axis=0), axes[:, -count:], np.sqrt(variances[-count:].clip(1e-12))
