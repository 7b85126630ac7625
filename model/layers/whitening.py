"""Whitening of the descriptor, as a network's last layer."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.layers.constants import WHITENING_EPSILON


class Whitening(nn.Module):
    """Maps (N, C, H, W) to (N, C, 1, 1), whose square root is the whitened descriptor.

    So a descriptor is made from this network as from any other. The whitened vector has unit
    length, and `offset` makes its values positive, which leaves the order of cosines as it is.
    """

    mean: Tensor
    matrix: Tensor
    offset: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        # Buffers, not parameters: they are fitted after training, which leaves them alone.
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("matrix", torch.eye(channels))
        self.register_buffer("offset", torch.zeros(channels))

    def forward(self, maps: Tensor) -> Tensor:
        with torch.autocast(maps.device.type, enabled=False):
            roots = (maps.float().mean(dim=(2, 3)) + WHITENING_EPSILON).sqrt()
            centred = functional.normalize(roots) - self.mean
            whitened = functional.normalize(centred @ self.matrix)
            return (whitened + self.offset).relu().square()[:, :, None, None]
