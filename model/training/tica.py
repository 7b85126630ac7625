"""Topographic ICA: Algorithm 1 of Le et al. (2010), and the standard form that it outruns."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from model.layers.tiled import SqrtPool, TiledConv2d

BATCH_VALUES = 500_000  # of a layer's output: the pooling is quick while they stay in the cache
FIRST_STEP = 0.5  # relative to the size of the weights
SMALLEST_STEP = 1e-4


class DenseTica(nn.Module):
    """Standard TICA: every unit sees the whole input, and all are orthogonalised together."""

    def __init__(self, inputs: int, maps: int, side: int) -> None:
        super().__init__()
        self.shape = maps, side, side
        self.weight = nn.Parameter(torch.randn(maps * side * side, inputs))

    def forward(self, images: Tensor) -> Tensor:
        return (images.flatten(1) @ self.weight.T).view(-1, *self.shape)

    @torch.no_grad()
    def orthonormalise(self) -> None:
        """Repeat W <- 1.5 W - 0.5 W W' W. With more units than inputs, it acts on the columns."""
        wide = self.weight if len(self.weight) <= self.weight.shape[1] else self.weight.T
        probe = wide.new_ones(len(wide))
        for _ in range(20):
            probe = wide @ (wide.T @ (probe / probe.norm()))
        wide /= max(1.0, float(probe.norm()) ** 0.5 / 1.3)  # it diverges above the root of 3
        for _ in range(100):
            excess = wide @ wide.T
            excess.diagonal().sub_(1)
            if excess.square().sum() < 1e-6 * len(wide):
                return
            wide -= 0.5 * excess @ wide


Layer = TiledConv2d | DenseTica


def objective(layer: Layer, images: Tensor, *, backward: bool = False) -> float:
    """The sum of an image's pooling units, averaged over the images."""
    pool, total = SqrtPool(), 0.0
    with torch.no_grad():
        batch = max(8, BATCH_VALUES // layer(images[:1]).numel())
    with torch.set_grad_enabled(backward):
        # Large weights are read once for each batch, so they call for large batches.
        for part in torch.split(images, max(batch, min(512, layer.weight.numel() // 8192))):
            value = pool(layer(part)).sum() / len(images)
            if backward:
                value.backward()
            total += float(value.detach())
    return total


def descend(
    layer: Layer, images: Tensor, step: float = FIRST_STEP
) -> Iterator[tuple[float, float]]:
    """Projected gradient descent on whitened images, until no step lowers the objective.

    Yields the objective and the next step's size after each step. The layer must start
    orthonormal. Its weights are local and tied by construction, so autograd's sum over the
    units that share one is the paper's averaging.
    """
    images = images.contiguous(memory_format=torch.channels_last)
    while True:
        layer.zero_grad()
        before = objective(layer, images, backward=True)
        start, gradient = layer.weight.detach().clone(), layer.weight.grad
        assert gradient is not None
        direction = gradient * (start.norm() / gradient.norm().clamp(min=1e-30))
        while True:
            layer.weight.data.copy_(start - step * direction)
            layer.orthonormalise()
            if (after := objective(layer, images)) < before:
                break
            if (step := step / 2) < SMALLEST_STEP:
                layer.weight.data.copy_(start)
                return
        step *= 1.3
        yield after, step
