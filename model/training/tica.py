"""Topographic ICA: Algorithm 1 of Le et al. (2010), and standard TICA to compare it with."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn

from model.layers.tiled import SqrtPool, TiledConv2d
from model.training.whitening import some_patches

BATCH_VALUES = 500_000  # of a layer's output: the pooling is quick while they stay in the cache
FIELDS = 300_000  # receptive fields sampled for their principal axes
FAINTEST_AXIS = 0.67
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
        # The iteration diverges for a singular value above the root of 3. So estimate the
        # largest by power iteration, and scale it down first.
        probe = wide.new_ones(len(wide))
        for _ in range(20):
            probe = wide @ (wide.T @ (probe / probe.norm()))
        wide /= max(1.0, float(probe.norm()) ** 0.5 / 1.3)
        for _ in range(100):
            excess = wide @ wide.T
            excess.diagonal().sub_(1)
            if excess.square().sum() < 1e-6 * len(wide):
                return
            wide -= 0.5 * excess @ wide


Layer = TiledConv2d | DenseTica


def objective(layer: Layer, images: Tensor, *, backward: bool = False) -> float:
    """The sum of an image's pooling units, averaged over the images."""
    pool = SqrtPool()
    total = 0.0
    with torch.no_grad():
        batch = max(8, BATCH_VALUES // layer(images[:1]).numel())
    # The weights are read once for each batch, so large ones call for large batches.
    batch = max(batch, min(512, layer.weight.numel() // 32_768))
    with torch.set_grad_enabled(backward):
        for part in torch.split(images, batch):
            value = pool(layer(part)).sum() / len(images)
            if backward:
                value.backward()
            total += float(value.detach())
    return total


@torch.no_grad()
def principal_axes(layer: Layer, images: Tensor, faintest: float = FAINTEST_AXIS) -> Tensor | None:
    """The directions (F, R) in which the layer's receptive fields vary most; None for all.

    After whitening, the weakest directions hold little but compression noise. The objective
    is lowest there, so with fewer filters than inputs it would choose just those. An axis is
    kept if its variance is at least `faintest` (fully whitened is 1), and the strongest are
    always kept, one for each filter.
    """
    filters, inputs = _filters(layer.weight).shape[-2:]
    if not faintest or filters >= inputs:
        return None
    fields = images.flatten(1)
    if isinstance(layer, TiledConv2d):
        fields = some_patches(images, layer.kernel_size, FIELDS)
    variances, axes = torch.linalg.eigh(fields.T @ fields / len(fields))
    count = max(filters, int((variances >= faintest).sum()))
    strongest: Tensor = axes[:, -count:]
    return strongest


def _filters(weight: Tensor) -> Tensor:
    return weight if weight.ndim == 2 else weight.flatten(3)


def _confined(weight: Tensor, axes: Tensor | None) -> Tensor:
    return weight if axes is None else (_filters(weight) @ axes @ axes.T).view(weight.shape)


def project(layer: Layer, axes: Tensor | None = None) -> None:
    """Make the filters orthonormal within `axes`, as they must be before `descend`."""
    layer.weight.data.copy_(_confined(layer.weight.data, axes))
    layer.orthonormalise()


def descend(
    layer: Layer, images: Tensor, axes: Tensor | None = None, step: float = FIRST_STEP
) -> Iterator[tuple[float, float]]:
    """Projected gradient descent on whitened images, until no step lowers the objective.

    Yields the objective and the next step's size after each step. The filters stay within
    `axes`. They are local and tied by construction, so autograd's sum over the units that
    share one is the paper's averaging.
    """
    if isinstance(layer, DenseTica) and axes is not None:
        yield from _descend_in_coordinates(layer, images, axes, step)
        return
    images = images.contiguous(memory_format=torch.channels_last)
    while True:
        layer.zero_grad()
        before = objective(layer, images, backward=True)
        assert layer.weight.grad is not None
        start = layer.weight.detach().clone()
        gradient = _confined(layer.weight.grad, axes)
        direction = gradient * (start.norm() / gradient.norm().clamp(min=1e-30))
        while True:  # the line search: halve the step until the objective falls
            layer.weight.data.copy_(start - step * direction)
            project(layer, axes)
            after = objective(layer, images)
            if after < before:
                break
            step /= 2
            if step < SMALLEST_STEP:
                layer.weight.data.copy_(start)
                return
        step *= 1.3
        yield after, step


def _descend_in_coordinates(
    layer: DenseTica, images: Tensor, axes: Tensor, step: float
) -> Iterator[tuple[float, float]]:
    """`descend` on the images' coordinates along `axes`, which are far fewer than their pixels."""
    inner = DenseTica(axes.shape[1], *layer.shape[:2]).to(axes.device)
    coordinates = (images.flatten(1) @ axes)[..., None, None]
    while True:
        inner.weight.data.copy_(layer.weight.data @ axes)  # as a resumed run would
        taken = next(descend(inner, coordinates, None, step), None)
        if taken is None:
            return
        layer.weight.data.copy_(inner.weight.data @ axes.T)
        step = taken[1]
        yield taken
