"""Measures the range of each activation on the training photos, for the int8 runtime."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor, nn

from model.checkpoint import Checkpoint
from model.descriptor import Descriptors, describe
from model.imaging import Pixels
from model.network import Network
from model.runtime import Compute
from model.training.data import Photos

log = logging.getLogger(__name__)

PHOTOS = 128
BATCH = 8
LOWEST_COSINE = 0.993  # a margin above 0.99, for the photos that were not tried

# By module name: the lowest and highest value that it put out in each batch.
Extremes = dict[str, list[tuple[float, float]]]


@torch.inference_mode()
def calibrate(checkpoint: Checkpoint, photos: Photos) -> Checkpoint:
    """Add the ranges, unless int8 would change the descriptors too much."""
    if not checkpoint.encoder.quantisable:
        return checkpoint
    side = checkpoint.input_size
    chosen = np.linspace(0, len(photos) - 1, min(PHOTOS, len(photos))).astype(int)
    pixels = np.stack([photos.read(int(index), side)[1].pixels(side) for index in chosen])

    network = Network(checkpoint).eval()
    extremes = _record_extremes(network.backbone)
    batches = torch.split(torch.from_numpy(pixels).permute(0, 3, 1, 2), BATCH)
    exact = describe(torch.cat([network(batch / 255) for batch in batches]).numpy())

    quantised = replace(checkpoint, ranges=_ranges(checkpoint, extremes))
    return quantised if _is_accurate(quantised, pixels, exact) else replace(checkpoint, ranges={})


def has_onnx() -> bool:
    """A machine for training may have only torch."""
    return bool(find_spec("onnx") and find_spec("onnxruntime"))


def _record_extremes(backbone: nn.Module) -> Extremes:
    """The result fills as the backbone runs."""
    extremes: Extremes = defaultdict(list)

    def record(name: str, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        extremes[name].append((float(output.min()), float(output.max())))

    for name, module in backbone.named_modules():
        module.register_forward_hook(partial(record, name))
    return extremes


def _ranges(checkpoint: Checkpoint, extremes: Extremes) -> dict[str, list[float]]:
    """Keyed by module name; a trailing + is that module's output after a ReLU."""
    mean = np.array(checkpoint.mean)
    std = np.array(checkpoint.std)
    ranges = {"input": [float((-mean / std).min()), float(((1 - mean) / std).max())]}
    for name, by_batch in extremes.items():
        # The mean over the batches, so that one outlier does not widen the range for all.
        low, high = (round(float(value), 5) for value in np.mean(by_batch, axis=0))
        ranges[name] = [min(low, 0.0), max(high, 0.0)]
        ranges[f"{name}+"] = [0.0, max(high, 0.0)]
    return ranges


def _is_accurate(quantised: Checkpoint, pixels: Pixels, exact: Descriptors) -> bool:
    """The square root magnifies rounding errors in channels near zero, which some models have."""
    if not has_onnx():
        log.warning("The model's int8 form is unchecked, because ONNX Runtime is not installed.")
        return True
    worst = (Compute("onnx").open(quantised).embed(pixels) * exact).sum(axis=1).min()
    if worst < LOWEST_COSINE:
        log.warning("This model will run in float32: int8 gave a cosine of only %.3f.", worst)
    return bool(worst >= LOWEST_COSINE)
