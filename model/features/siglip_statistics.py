"""How SigLIP 2's outputs are spread over ordinary photos. `tools.fitting` measures it."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import safetensors.numpy

from model.descriptor import Descriptors

FILE = Path(__file__).with_name("siglip_statistics.safetensors")


@dataclass(frozen=True)
class SiglipStatistics:
    """Stored patch codes depend on the last two, so those never change."""

    mean: Descriptors  # (D,), of the descriptors
    factors: Descriptors  # (K, D): their covariance is about factors.T @ factors
    patch_mean: Descriptors  # (D,)
    patch_axes: Descriptors  # (D, bits), which whiten a patch's token

    def save(self, path: Path) -> None:
        arrays = {name: np.ascontiguousarray(each, np.float16) for name, each in vars(self).items()}
        safetensors.numpy.save_file(arrays, path)


@cache
def shipped() -> SiglipStatistics:
    arrays = safetensors.numpy.load_file(FILE)
    return SiglipStatistics(**{name: each.astype(np.float32) for name, each in arrays.items()})
