"""The learned step from a histogram of gradients to a short descriptor."""

from dataclasses import dataclass

import numpy as np

from model.features.gradients import MIRRORED
from model.features.pyramid import Floats

DIMENSIONS = 64

# A mirror keeps the even dimensions of a descriptor and negates the odd ones.
MIRROR_SIGNS = np.resize(np.array([1, -1], np.float32), DIMENSIONS)


@dataclass(frozen=True)
class Projection:
    """One hidden layer. It sees the patch and its mirror image, so mirroring a result is free."""

    hidden: Floats  # (gradients.SIZE, H)
    hidden_bias: Floats  # (H,)
    output: Floats  # (H, DIMENSIONS)
    output_bias: Floats  # (DIMENSIONS,), zero in the odd dimensions

    def __call__(self, histograms: Floats) -> Floats:
        """(N, gradients.SIZE) to (N, DIMENSIONS) of unit length."""
        plain = self._half(histograms, self.hidden)
        # Mirroring the weights has the same effect as mirroring each patch.
        mirrored = self._half(histograms, self.hidden[MIRRORED])
        return unit_length(plain + mirrored * MIRROR_SIGNS + self.output_bias)

    def _half(self, histograms: Floats, weights: Floats) -> Floats:
        hidden = histograms @ weights
        hidden += self.hidden_bias
        np.maximum(hidden, 0, out=hidden)
        return hidden @ self.output


def unit_length(rows: Floats) -> Floats:
    return np.asarray(rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-12)[:, None])
