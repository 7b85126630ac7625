"""ZCA whitening: of whole images, and as a convolution for maps of any size."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

BATCH = 2048
PATCHES = 100_000


@dataclass(frozen=True)
class Zca:
    mean: Tensor  # (D,)
    matrix: Tensor  # (D, D), symmetric

    @classmethod
    def fit(cls, samples: Tensor, floor: float) -> "Zca":
        """Fit to samples (N, ...).

        `floor` times the mean variance is added to each axis's, so that noise is not amplified.
        """
        rows = samples.flatten(1)
        sums = [part.float().sum(0) for part in torch.split(rows, BATCH)]
        mean = torch.stack(sums).sum(0) / len(rows)
        covariance = mean.new_zeros(len(mean), len(mean))
        for part in torch.split(rows, BATCH):
            centred = part - mean
            covariance.addmm_(centred.T, centred, alpha=1 / len(rows))
        variances, axes = torch.linalg.eigh(covariance.double())
        gains = (variances.clamp(min=0) + floor * variances.mean() + 1e-12).rsqrt()
        return cls(mean, (axes * gains).float() @ axes.float().T)

    def __call__(self, samples: Tensor) -> Tensor:
        parts = [
            (part - self.mean) @ self.matrix for part in torch.split(samples.flatten(1), BATCH)
        ]
        return torch.cat(parts).view(samples.shape)


def some_patches(maps: Tensor, size: int, enough: int) -> Tensor:
    """About `enough` patches (P, C * size * size): all those of a sample of maps (N, C, H, W)."""
    places = (maps.shape[2] - size + 1) * (maps.shape[3] - size + 1)
    some = maps[:: max(1, len(maps) * places // enough)]
    return functional.unfold(some, size).mT.flatten(0, 1)


@torch.no_grad()
def fit_whitening(convolution: nn.Conv2d, maps: Tensor, floor: float) -> None:
    """Make a convolution give the centre of each ZCA-whitened patch of maps like (N, C, H, W)."""
    channels = maps.shape[1]
    size = convolution.kernel_size[0]
    zca = Zca.fit(some_patches(maps, size, PATCHES), floor)
    centres = zca.matrix.view(channels, size, size, -1)[:, size // 2, size // 2]
    convolution.load_state_dict(
        {"weight": centres.reshape(channels, channels, size, size), "bias": -centres @ zca.mean}
    )
