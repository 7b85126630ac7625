"""The convolution layers of AlexNet, with torchvision's widths and key names."""

from torch import nn


class AlexNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self._stages: list[list[nn.Module]] = [
            [nn.Conv2d(3, 64, 11, stride=4, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)],
            [nn.Conv2d(64, 192, 5, padding=2), nn.ReLU(), nn.MaxPool2d(3, 2)],
            [nn.Conv2d(192, 384, 3, padding=1), nn.ReLU()],
            [nn.Conv2d(384, 256, 3, padding=1), nn.ReLU()],
            [nn.Conv2d(256, 256, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2)],
        ]
        self.features = nn.Sequential(*(layer for stage in self._stages for layer in stage))

    def stages(self) -> list[nn.Module]:
        return [nn.Sequential(*stage) for stage in self._stages]
