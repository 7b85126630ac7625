"""A small network that finds the subject of a picture in its feature maps."""

from torch import Tensor, nn
from torch.nn import functional

from model.layers.constants import ATTENTION_DILATIONS, ATTENTION_GRID

WIDTH = 96


class SpatialAttention(nn.Module):
    """From maps (N, C, H, W) to the log odds (N, 1, 8, 8) that a cell shows the subject."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.reduce = nn.Conv2d(channels, WIDTH, 1)
        self.context = nn.Conv2d(WIDTH, WIDTH, 1)
        self.body = nn.ModuleList(
            nn.Conv2d(WIDTH, WIDTH, 3, padding=step, dilation=step) for step in ATTENTION_DILATIONS
        )
        self.score = nn.Conv2d(WIDTH, 1, 1)
        # A new layer weighs all cells alike, and so leaves the network's descriptors as they were.
        nn.init.zeros_(self.score.weight)
        nn.init.kaiming_normal_(self.reduce.weight)

    def forward(self, maps: Tensor) -> Tensor:
        cells = _resized(self.reduce(maps).relu(), (ATTENTION_GRID, ATTENTION_GRID))
        cells = cells + self.context(cells.mean(dim=(2, 3), keepdim=True))
        for convolution in self.body:
            cells = cells + convolution(cells).relu()
        log_odds: Tensor = self.score(cells)
        return log_odds


def attention_weights(log_odds: Tensor, maps: Tensor) -> Tensor:
    """(N, 1, H, W) for those maps. The largest is 1, so that some part always counts in full."""
    shares = log_odds.float().sigmoid() + 1e-6
    weights = shares / shares.amax(dim=(2, 3), keepdim=True)
    return _resized(weights, (maps.shape[2], maps.shape[3])).to(maps.dtype)


def _resized(maps: Tensor, size: tuple[int, int]) -> Tensor:
    resized: Tensor = functional.interpolate(maps, size, mode="bilinear")
    return resized
