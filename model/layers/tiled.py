"""The tiled convolution and the square-root pooling of Le et al. (2010)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ticnn.types.errors import InvalidInput


class TiledConv2d(nn.Module):
    """Local filters that are shared only by units a multiple of `tile` steps apart.

    Maps (N, C, H, W) to (N, maps, H - kernel_size + 1, W - kernel_size + 1), without bias.
    The unit in row y and column x has the filters `weight[y % tile, x % tile]`. A tile of 1 is
    a convolution, and one as large as the output is untied.
    """

    def __init__(self, in_channels: int, maps: int, kernel_size: int, tile: int = 1) -> None:
        super().__init__()
        if min(in_channels, maps, kernel_size, tile) < 1:
            raise InvalidInput("A tiled convolution's channels, maps, kernel and tile start at 1.")
        self.in_channels = in_channels
        self.maps = maps
        self.kernel_size = kernel_size
        self.tile = tile
        shape = tile, tile, maps, in_channels, kernel_size, kernel_size
        self.weight = nn.Parameter(torch.randn(shape) / (in_channels**0.5 * kernel_size))

    def forward(self, inputs: Tensor) -> Tensor:
        height, width = (side - self.kernel_size + 1 for side in inputs.shape[-2:])
        if min(height, width) < 1:
            raise InvalidInput(
                f"The input {tuple(inputs.shape)} is smaller than the kernel, {self.kernel_size}."
            )
        if self.tile == 1:
            return functional.conv2d(inputs, self.weight[0, 0])
        whole_tiles = functional.pad(inputs, (0, -width % self.tile, 0, -height % self.tile))
        apply = self._with_wide_kernels if self.tile <= self.kernel_size else self._by_fields
        return apply(whole_tiles)[..., :height, :width]

    def _with_wide_kernels(self, inputs: Tensor) -> Tensor:
        """One strided convolution, with each filter at its own offset in a tile-wide kernel."""
        tile = self.tile
        size = self.kernel_size
        places = torch.arange(tile)[:, None] + torch.arange(size)
        moved = functional.one_hot(places, size + tile - 1).to(self.weight)
        kernels = torch.einsum("ijlcuv,iuy,jvx->lijcyx", self.weight, moved, moved)
        by_offset = functional.conv2d(inputs, kernels.flatten(0, 2), stride=tile)
        return functional.pixel_shuffle(by_offset, tile)

    def _by_fields(self, inputs: Tensor) -> Tensor:
        """One batched matrix product of the filters with their receptive fields.

        For a large tile, wide kernels would be mostly zeros, and a grouped convolution is slow.
        """
        tile = self.tile
        size = self.kernel_size
        windows = inputs.permute(1, 2, 3, 0).contiguous().unfold(1, size, 1).unfold(2, size, 1)
        channels, height, width, count = windows.shape[:4]
        tiles = windows.view(channels, height // tile, tile, width // tile, tile, count, size, size)
        # (tile, tile, inputs of a field, tile rows * tile columns * N)
        fields = tiles.permute(2, 4, 0, 6, 7, 1, 3, 5).reshape(tile, tile, channels * size**2, -1)
        units = (self.weight.flatten(3) @ fields).view(
            tile, tile, self.maps, -1, width // tile, count
        )
        return units.permute(5, 3, 0, 4, 1, 2).reshape(count, height, width, -1).movedim(3, 1)

    @torch.no_grad()
    def orthonormalise(self) -> None:
        """Replace the filters that share a receptive field by the nearest orthonormal ones."""
        filters = self.weight.flatten(3)
        if self.maps > filters.shape[-1]:
            raise InvalidInput(
                f"{self.maps} maps cannot be orthogonal on a field of {filters.shape[-1]} inputs. "
                "Use fewer maps or a larger kernel."
            )
        left, _, right = torch.linalg.svd(filters, full_matrices=False)
        self.weight.copy_((left @ right).reshape(self.weight.shape))

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.maps}, kernel_size={self.kernel_size}, tile={self.tile}"


class SqrtPool(nn.Module):
    """The root of the summed squares of each 3 x 3 block, cut off at the border of its map."""

    def __init__(self, epsilon: float = 1e-4) -> None:
        super().__init__()
        self.epsilon = epsilon

    def forward(self, maps: Tensor) -> Tensor:
        # Before torch 2.14, avg_pool2d's own padding gives a wrong gradient on channels-last
        # CUDA maps (pytorch issue 188344).
        squares = functional.pad(maps * maps, (1, 1, 1, 1))
        sums = functional.avg_pool2d(squares, 3, stride=1, divisor_override=1)
        return (sums + self.epsilon).sqrt()
