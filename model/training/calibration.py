"""Measures the range of each activation on the training photos, for the int8 runtime."""

import logging
from collections import defaultdict
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from model.backbones import architecture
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


@torch.inference_mode()
def calibrate(checkpoint: Checkpoint, photos: Photos) -> Checkpoint:
    """Add ranges, keyed by module name; a trailing + is that output after a ReLU."""
    if not architecture(checkpoint.architecture).quantisable:
        return checkpoint
    network, side = Network(checkpoint).eval(), checkpoint.input_size
    extremes: dict[str, list[tuple[float, float]]] = defaultdict(list)

    def note(name: str, _module: nn.Module, _inputs: object, output: Tensor) -> None:
        extremes[name].append((float(output.min()), float(output.max())))

    for name, module in cast(nn.Module, network.backbone).named_modules():
        module.register_forward_hook(partial(note, name))
    chosen = np.linspace(0, len(photos) - 1, min(PHOTOS, len(photos))).astype(int)
    pixels = np.stack([photos.read(int(index), side)[1].pixels(side) for index in chosen])
    batches = torch.split(torch.from_numpy(pixels).permute(0, 3, 1, 2), BATCH)
    exact = describe(torch.cat([network(batch / 255) for batch in batches]).numpy())

    mean, std = np.array(checkpoint.mean), np.array(checkpoint.std)
    ranges = {"input": [float((-mean / std).min()), float(((1 - mean) / std).max())]}
    for name, seen in extremes.items():
        # The mean of the batches' extremes: one freak value would coarsen every step.
        low, high = (round(float(value), 5) for value in np.mean(seen, axis=0))
        ranges[name] = [min(low, 0.0), max(high, 0.0)]
        ranges[f"{name}+"] = [0.0, max(high, 0.0)]
    quantised = replace(checkpoint, ranges=ranges)
    return quantised if _holds_up(quantised, pixels, exact) else replace(checkpoint, ranges={})


def _holds_up(quantised: Checkpoint, pixels: Pixels, exact: Descriptors) -> bool:
    """The square root magnifies rounding errors in channels near zero, which some models have."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        log.warning("The model's int8 form is unchecked, because ONNX Runtime is not installed.")
        return True
    worst = (Compute("onnx").open(quantised).embed(pixels) * exact).sum(axis=1).min()
    if worst < LOWEST_COSINE:
        log.warning("This model will run in float32: int8 gave a cosine of only %.3f.", worst)
    return bool(worst >= LOWEST_COSINE)
