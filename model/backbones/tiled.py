"""A tiled CNN (Le et al., 2010) of two layers, for pictures of any size."""

from torch import nn

from model.layers.tiled import SqrtPool, TiledConv2d


class TiledStage(nn.Sequential):
    """Shrinks its input, whitens it locally, and applies tiled filters and their pooling."""

    shrink: nn.AvgPool2d
    whiten: nn.Conv2d
    filters: TiledConv2d

    def __init__(self, filters: TiledConv2d, whitening: int, shrink: int = 1) -> None:
        super().__init__()
        self.shrink = nn.AvgPool2d(shrink)
        self.whiten = nn.Conv2d(filters.in_channels, filters.in_channels, whitening)
        self.filters = filters
        self.pool = SqrtPool()


class TiledNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = TiledStage(TiledConv2d(3, 32, 6, tile=2), whitening=5)
        self.second = TiledStage(TiledConv2d(32, 256, 3, tile=2), whitening=3, shrink=4)

    def stages(self) -> list[nn.Module]:
        return [self.first, self.second]
