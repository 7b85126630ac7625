"""The five networks of Table 1 in Shen et al. (2016), for digits (N, 1, side, side)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.layers.random_transform import RandomTransform

METHODS = ("fcn", "cnn", "st-cnn", "si-cnn", "ticnn")
SCALES = tuple(2 ** (step / 3) for step in range(-2, 4))


class ScaleInvariantConv2d(nn.Conv2d):
    """Applies each kernel to its square input at six scales, and keeps the largest response."""

    def forward(self, input: Tensor) -> Tensor:
        responses = self._at_scale(input, SCALES[0])
        for scale in SCALES[1:]:
            responses = torch.maximum(responses, self._at_scale(input, scale))
        return responses

    def _at_scale(self, maps: Tensor, scale: float) -> Tensor:
        """Resample, convolve, and resample back, so that each unit keeps its centre."""
        if scale == 1:
            return super().forward(maps)
        side = maps.shape[-1]
        margin = self.kernel_size[0] - 1
        units = side - margin
        scaled = round((units - 1) * scale) + 1
        places = (torch.arange(scaled + margin) - (scaled + margin - 1) / 2) / scale
        resize = _bilinear(places + (side - 1) / 2, side).to(maps)
        larger = (resize @ maps @ resize.T).contiguous(memory_format=torch.channels_last)
        return functional.interpolate(
            super().forward(larger), (units, units), mode="bilinear", align_corners=True
        )


def _bilinear(places: Tensor, side: int) -> Tensor:
    """The matrix (len(places), side) that samples a row of pixels at `places`."""
    return (1 - (places[:, None] - torch.arange(side)).abs()).relu()


class SpatialTransformer(nn.Module):
    """Predicts a projective transform of its input and applies it (Jaderberg et al., 2015)."""

    def __init__(self, side: int, filters: int) -> None:
        super().__init__()
        pooled = (side // 2 - 4) // 2
        change = nn.Linear(20, 8)
        nn.init.zeros_(change.weight)  # so that it starts as the identity
        nn.init.zeros_(change.bias)
        self.locate = nn.Sequential(
            nn.AvgPool2d(2),
            nn.Conv2d(1, filters, 5),
            nn.MaxPool2d(2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(filters * pooled**2, 20),
            nn.ReLU(),
            change,
        )

    def forward(self, digits: Tensor) -> Tensor:
        # Damped by 0.2: otherwise early steps move the digit out of view, and it never returns.
        change = functional.pad(0.2 * self.locate(digits), (0, 1)).view(-1, 3, 3)
        steps = (2 * torch.arange(digits.shape[-1]) + 1) / digits.shape[-1] - 1
        x, y = torch.meshgrid(steps, steps, indexing="xy")
        grid = torch.stack([x, y, torch.ones_like(x)], dim=2).to(digits)
        points = grid + torch.einsum("nij,yxj->nyxi", change, grid)
        sample_at = points[..., :2] / points[..., 2:].clamp(min=0.1)
        return functional.grid_sample(digits, sample_at, align_corners=False)


def build(method: str, side: int, filters: int, kinds: str, warp_after: int) -> nn.Module:
    """Only `ticnn` uses `kinds`; it warps the pooled maps of layer 1, or those of convolution 2."""
    convolution = ScaleInvariantConv2d if method == "si-cnn" else nn.Conv2d
    warps = {warp_after: RandomTransform(kinds)} if method == "ticnn" else {}
    pooled = ((side - 8) // 2 - 6) // 2
    cnn = nn.Sequential(
        convolution(1, filters, 9),
        nn.MaxPool2d(2),
        nn.ReLU(),
        warps.get(1, nn.Identity()),
        convolution(filters, filters, 7),
        nn.ReLU(),
        warps.get(2, nn.Identity()),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(filters * pooled**2, 10),
    )
    if method == "fcn":
        return _fully_connected(side**2, sum(weights.numel() for weights in cnn.parameters()))
    if method == "st-cnn":
        cnn.insert(0, SpatialTransformer(side, max(1, filters // 5)))
    return cnn.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def _fully_connected(inputs: int, parameters: int) -> nn.Module:
    """Two hidden layers of the one width that gives that many parameters."""
    # Solves width^2 + (inputs + 12) width = parameters.
    half = (inputs + 12) / 2
    width = max(10, round((half**2 + parameters) ** 0.5 - half))
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(inputs, width),
        nn.ReLU(),
        nn.Linear(width, width),
        nn.ReLU(),
        nn.Linear(width, 10),
    )
