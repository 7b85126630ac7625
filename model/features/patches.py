"""SigLIP 2's patch tokens as compact codes."""

from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from model.descriptor import Descriptors

FILE = Path(__file__).with_name("patches.safetensors")


@cache
def _whitening() -> tuple[Descriptors, Descriptors]:
    stored = safetensors.numpy.load_file(FILE)
    return stored["mean"].astype(np.float32), stored["axes"].astype(np.float32)


def encode(tokens: Descriptors) -> bytes:
    """A picture's tokens (patches, D) as the signs of their whitened values."""
    mean, axes = _whitening()
    return np.packbits((tokens - mean) @ axes > 0).tobytes()
