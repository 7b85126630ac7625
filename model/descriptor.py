"""The paper's descriptor: the square root of each channel's average, L2-normalised."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from ticnn.types.errors import ModelError

if TYPE_CHECKING:
    from torch import Tensor

Descriptors = NDArray[np.float32]


def describe(averages: NDArray[np.floating], *, root: bool = True) -> Descriptors:
    """Pooled features (N, D) to unit-length descriptors; `root` takes their square root first."""
    if not np.isfinite(averages).all():
        raise ModelError("The model put out values that are not finite. Its weights are unusable.")
    roots = (np.sqrt(np.maximum(averages, 0)) if root else averages).astype(np.float32)
    # A row of zeros cannot be normalised. Equal values in its place keep NaN out of the index.
    roots[~roots.any(axis=1)] = 1
    descriptors: Descriptors = roots / np.linalg.norm(roots, axis=1, keepdims=True)
    return descriptors


def describe_for_training(averages: "Tensor") -> "Tensor":
    """The same, with an epsilon: the square root's slope is infinite at zero."""
    roots = (averages.float() + 1e-4).sqrt()
    descriptors: Tensor = roots / roots.norm(dim=1, keepdim=True)
    return descriptors
