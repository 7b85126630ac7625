"""The convolution layers of AlexNet: torchvision's variant, and the original in two groups."""

from torch import nn

Stages = list[list[nn.Module]]


class _Staged(nn.Module):
    def __init__(self, stages: Stages) -> None:
        super().__init__()
        self._stages = stages
        self.features = nn.Sequential(*(layer for stage in stages for layer in stage))

    def stages(self) -> list[nn.Module]:
        return [nn.Sequential(*stage) for stage in self._stages]


class AlexNet(_Staged):
    """With torchvision's widths and key names."""

    def __init__(self) -> None:
        super().__init__(
            [
                [nn.Conv2d(3, 64, 11, stride=4, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)],
                [nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)],
                [nn.Conv2d(192, 384, 3, padding=1), nn.ReLU()],
                [nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()],
                [nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2)],
            ]
        )


class CaffeAlexNet(_Staged):
    """The network of Krizhevsky et al. (2012), which Shen et al. trained."""

    def __init__(self) -> None:
        def activate_and_pool() -> list[nn.Module]:
            return [nn.ReLU(), nn.LocalResponseNorm(5), nn.MaxPool2d(3, 2)]

        super().__init__(
            [
                [nn.Conv2d(3, 96, 11, stride=4, padding=2), *activate_and_pool()],
                [nn.Conv2d(96, 256, 5, padding=2, groups=2), *activate_and_pool()],
                [nn.Conv2d(256, 384, 3, padding=1), nn.ReLU()],
                [nn.Conv2d(384, 384, 3, padding=1, groups=2), nn.ReLU()],
                [nn.Conv2d(384, 256, 3, padding=1, groups=2), nn.ReLU(), nn.MaxPool2d(3, 2)],
            ]
        )
