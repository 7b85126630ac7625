"""ResNet (He et al., 2016) without its classifier, under the published weights' key names."""

from torch import Tensor, nn

from model.layers.attention import SpatialAttention, attention_weights
from model.layers.whitening import Whitening


class Block(nn.Module):
    """A residual block of convolutions, each given as (output channels, kernel, stride)."""

    def __init__(self, channels: int, plan: list[tuple[int, int, int]]) -> None:
        super().__init__()
        self.depth = len(plan)
        width = channels
        total_stride = 1
        for number, (outputs, kernel, stride) in enumerate(plan, start=1):
            self.add_module(f"conv{number}", _convolution(width, outputs, kernel, stride))
            self.add_module(f"bn{number}", nn.BatchNorm2d(outputs))
            width = outputs
            total_stride *= stride
        self.downsample: nn.Module = nn.Identity()
        if width != channels or total_stride != 1:
            self.downsample = nn.Sequential(
                _convolution(channels, width, 1, total_stride), nn.BatchNorm2d(width)
            )

    def forward(self, maps: Tensor) -> Tensor:
        shortcut = self.downsample(maps)
        for number in range(1, self.depth + 1):
            maps = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(maps))
            if number == self.depth:
                maps += shortcut
            maps = maps.relu_()
        return maps


class ResNet(nn.Module):
    """Four stages; the stem counts as part of the first."""

    def __init__(self, depths: tuple[int, int, int, int], *, bottleneck: bool) -> None:
        super().__init__()
        self.conv1 = _convolution(3, 64, 7, 2)
        self.bn1 = nn.BatchNorm2d(64)
        channels = 64
        for stage, depth in enumerate(depths):
            width = 64 * 2**stage
            blocks = []
            for index in range(depth):
                stride = 2 if stage > 0 and index == 0 else 1
                if bottleneck:
                    layers = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
                else:
                    layers = [(width, 3, stride), (width, 3, 1)]
                blocks.append(Block(channels, layers))
                channels = layers[-1][0]
            self.add_module(f"layer{stage + 1}", nn.Sequential(*blocks))

    def stages(self) -> list[nn.Module]:
        first, *rest = (self.get_submodule(f"layer{number}") for number in (1, 2, 3, 4))
        stem = [self.conv1, self.bn1, nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, padding=1)]
        return [nn.Sequential(*stem, first), *rest]


class AttentiveResNet18(ResNet):
    """Its last stage attends to the picture's subject."""

    def __init__(self) -> None:
        super().__init__((2, 2, 2, 2), bottleneck=False)
        self.attention = SpatialAttention(256)

    def stages(self) -> list[nn.Module]:
        *first, last = super().stages()
        return [*first, _Attending(self.attention, last)]


class WhitenedResNet18(AttentiveResNet18):
    """A fifth stage pools the maps and whitens the descriptor."""

    def __init__(self) -> None:
        super().__init__()
        self.whitening = Whitening(512)

    def stages(self) -> list[nn.Module]:
        return [*super().stages(), self.whitening]


class _Attending(nn.Module):
    """The stage sees the surroundings at half strength, and puts out nothing for them."""

    def __init__(self, attention: SpatialAttention, stage: nn.Module) -> None:
        super().__init__()
        self.attention = attention
        self.stage = stage

    def forward(self, maps: Tensor) -> Tensor:
        log_odds = self.attention(maps)
        outputs: Tensor = self.stage(maps * (1 + attention_weights(log_odds, maps)) / 2)
        return outputs * attention_weights(log_odds, outputs)


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False)


def resnet18() -> ResNet:
    return ResNet((2, 2, 2, 2), bottleneck=False)


def resnet50() -> ResNet:
    return ResNet((3, 4, 6, 3), bottleneck=True)
