"""3 x 3 convolutions by Winograd's method, F(4 x 4, 3 x 3), as in Lavin and Gray (2016).

It needs a quarter of the multiplications. On a CPU without bfloat16, that shortens a step of
training by about a third.
"""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional

TILE = 4  # outputs along a side
SPAN = TILE + 2  # the inputs that they need
FEWEST_CHANNELS = 256  # with fewer, transforming the tiles costs more than it saves
POINTS = (0.0, 1.0, -1.0, 2.0, -2.0)  # at which the polynomials are evaluated, beside infinity


def _evaluation(terms: int) -> Tensor:
    """(SPAN, terms): from a polynomial's coefficients to its values at the points."""
    finite = torch.tensor(POINTS, dtype=torch.float64)[:, None] ** torch.arange(terms)
    return torch.cat([finite, torch.eye(terms, dtype=torch.float64)[-1:]])


def _along_both_axes(matrix: Tensor) -> Tensor:
    matrix = matrix.contiguous()
    return torch.kron(matrix, matrix).float()


_OF_KERNEL = _along_both_axes(_evaluation(3))
_OF_INPUT = _along_both_axes(torch.linalg.inv(_evaluation(SPAN)).T)
_TO_OUTPUT = _along_both_axes(_evaluation(TILE).T)


def use_winograd(network: nn.Module) -> None:
    """Switch over each convolution that gains from it. The weights stay as they are."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d) and _gains(module):
            module.forward = partial(convolve, module)  # type: ignore[method-assign]


def convolve(layer: nn.Conv2d, maps: Tensor) -> Tensor:
    """What `layer` gives for maps (N, C, H, W), up to rounding."""
    count, channels, height, width = maps.shape
    padding = (0, 0, 1, 1 + -width % TILE, 1, 1 + -height % TILE)
    padded = functional.pad(maps.permute(0, 2, 3, 1), padding)
    tiles: Tensor = _Tiles.apply(padded)  # type: ignore[no-untyped-call]
    down, across = tiles.shape[3:5]
    inputs = (_OF_INPUT @ tiles.view(SPAN**2, -1)).view(SPAN**2, -1, channels)
    kernels = _OF_KERNEL @ layer.weight.permute(2, 3, 0, 1).reshape(9, -1)
    products = inputs @ kernels.view(SPAN**2, -1, channels).mT
    outputs = (_TO_OUTPUT @ products.view(SPAN**2, -1)).view(TILE, TILE, count, down, across, -1)
    joined = outputs.permute(2, 3, 0, 4, 1, 5).reshape(count, down * TILE, across * TILE, -1)
    return joined[:, :height, :width].permute(0, 3, 1, 2)


class _Tiles(torch.autograd.Function):
    """From (N, H, W, C) to overlapping tiles (SPAN, SPAN, N, down, across, C).

    The gradient that torch derives for `unfold` is several times slower than this one.
    """

    @staticmethod
    def forward(context: object, maps: Tensor) -> Tensor:
        return _windows(maps).contiguous()

    @staticmethod
    def backward(context: object, gradient: Tensor) -> Tensor:
        _, _, count, down, across, channels = gradient.shape
        total = gradient.new_zeros(count, down * TILE + 2, across * TILE + 2, channels)
        windows = _windows(total)
        for row in range(SPAN):
            for column in range(SPAN):
                windows[row, column] += gradient[row, column]
        return total


def _windows(maps: Tensor) -> Tensor:
    return maps.unfold(1, SPAN, TILE).unfold(2, SPAN, TILE).permute(4, 5, 0, 1, 2, 3)


def _gains(layer: nn.Conv2d) -> bool:
    is_plain = layer.stride == layer.dilation == layer.padding == (1, 1) and layer.groups == 1
    is_wide = layer.in_channels >= FEWEST_CHANNELS
    return is_plain and is_wide and layer.kernel_size == (3, 3) and layer.bias is None
