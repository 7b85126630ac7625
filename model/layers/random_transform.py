"""The random transform layer of Shen et al. (2016)."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from ticnn.types.errors import InvalidInput


@dataclass(frozen=True)
class Warps:
    """One warp for each of N images, applied in this order about the map's centre."""

    degrees: Tensor  # (N,), anticlockwise as the picture is seen
    scale: Tensor  # (N, 2): x, y
    shift: Tensor  # (N, 2): right, down, as fractions of the map's width and height


def warp(maps: Tensor, warps: Warps) -> Tensor:
    """Resample (N, C, H, W) maps bilinearly at the same size, with zeros where nothing lands."""
    height, width = maps.shape[-2:]
    dtype = torch.promote_types(maps.dtype, torch.float32)
    angle = warps.degrees.deg2rad().to(maps.device, dtype)
    scale = warps.scale.to(maps.device, dtype)
    shift = warps.shift.to(maps.device, dtype)
    # The grid runs from -1 to 1 along both axes. The aspect ratio in the off-diagonal
    # terms keeps a rotation a rotation when the map is not square.
    cos = angle.cos()
    sin = angle.sin()
    aspect = width / height
    inverse_rotation = torch.stack([cos, -sin / aspect, sin * aspect, cos], dim=1).view(-1, 2, 2)
    linear = inverse_rotation / scale[:, None, :]
    offset = -(linear * 2 * shift[:, None, :]).sum(dim=2, keepdim=True)
    with torch.autocast(maps.device.type, enabled=False):
        inverse = torch.cat([linear, offset], dim=2)
        grid = functional.affine_grid(inverse, list(maps.shape), align_corners=False)
        return functional.grid_sample(maps.to(dtype), grid, align_corners=False).to(maps.dtype)


class RandomTransform(nn.Module):
    """Warps each image's feature maps at random in training; the identity otherwise.

    `kinds` switches on rotation (R), translation (T) and scaling (S). The default deviations
    are the paper's. `share` is the chance that an image is warped at all, and `strength`
    multiplies every deviation, so that a schedule can fade the layer out.
    """

    def __init__(
        self,
        kinds: str = "RTS",
        *,
        rotation_std: float = 30.0,
        scale_std: float = 0.15,
        shift_std: float = 0.2,
        share: float = 1.0,
    ) -> None:
        super().__init__()
        if not kinds or not set(kinds) <= set("RTS"):
            raise InvalidInput(f"Unknown transform {kinds!r}. Use R, T, S or a mix such as RTS.")
        self.kinds = kinds
        self.rotation_std = rotation_std if "R" in kinds else 0.0
        self.scale_std = scale_std if "S" in kinds else 0.0
        self.shift_std = shift_std if "T" in kinds else 0.0
        self.share = share
        self.strength = 1.0
        self.last_warps: Warps | None = None  # for moving a mask as its maps were moved

    def draw(self, count: int) -> Warps:
        chosen = torch.rand(count, 1) < self.share
        noise = torch.randn(count, 5) * chosen * self.strength
        return Warps(
            degrees=(noise[:, 0] * self.rotation_std).clamp(-180, 180),
            scale=(1 + noise[:, 1:3] * self.scale_std).clamp(0.1, 10),
            shift=(noise[:, 3:5] * self.shift_std).clamp(-0.9, 0.9),
        )

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training or self.strength == 0:
            self.last_warps = None
            return maps
        self.last_warps = self.draw(len(maps))
        return warp(maps, self.last_warps)

    def extra_repr(self) -> str:
        return self.kinds
