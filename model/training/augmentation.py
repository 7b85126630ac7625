"""Random views of a photo: what another camera, elsewhere and in other light, might see."""

import math
from functools import cache

import numpy as np
import torch
from numpy.random import Generator
from PIL import Image, ImageFilter, ImageOps
from torch import Tensor
from torch.nn import functional

from model.imaging import Pixels

UPRIGHT_SHARE = 0.3  # scenes are mostly photographed upright; objects any way round
LUMA = (0.299, 0.587, 0.114)  # the weights of red, green and blue in a grey level


def as_tensor(picture: Image.Image | Pixels) -> Tensor:
    """An RGB picture as (3, H, W), valued 0 to 1."""
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1) / 255


def as_pixels(views: Tensor) -> Pixels:
    """The reverse, also for a batch: (..., 3, H, W) to (..., H, W, 3)."""
    return (255 * views.float()).round().to(torch.uint8).movedim(-3, -1).contiguous().numpy()


def views(
    photo: Image.Image, count: int, size: int, rng: Generator, closest: float = 0.45
) -> Tensor:
    """`count` views of one photo, as (count, 3, size, size) valued 0 to 1.

    A view spans at least `closest` of the photo's side.
    """
    upright = rng.random() < UPRIGHT_SHARE
    made = []
    for _ in range(count):
        view = _random_viewpoint(photo, size, rng, closest, upright=upright)
        made.append(random_lighting(view, rng))
    return torch.stack(made)


def slight_view(photo: Image.Image, size: int, rng: Generator) -> Tensor:
    """(3, size, size): nearly all of a photo, for one whose partner is another real photo."""
    low = rng.uniform(0, 0.12, 2) * photo.size
    high = rng.uniform(0.88, 1, 2) * photo.size
    part = photo.resize((size, size), Image.Resampling.BILINEAR, (*low.tolist(), *high.tolist()))
    return random_lighting(as_tensor(part), rng)


def backdrop(photo: Image.Image, rng: Generator) -> Image.Image:
    """A small patch of a photo, to be enlarged into a floor or a table."""
    size = np.array(photo.size) * rng.uniform(0.05, 0.3)
    corner = rng.random(2) * (photo.size - size)
    return photo.resize((128, 128), box=(*corner.tolist(), *(corner + size).tolist()))


def lay_on(surface: Image.Image, photo: Image.Image, rng: Generator) -> Image.Image:
    """The photo as a flat object in the middle of a surface."""
    if max(photo.size) > 256 * min(photo.size):  # `contain` would round the short side to 0
        photo = photo.resize((256, 1) if photo.width > photo.height else (1, 256))
    elif max(photo.size) > 256:
        photo = ImageOps.contain(photo, (256, 256))
    side = round(max(photo.size) * rng.uniform(1.4, 2.0))
    scene = surface.resize((side, side), Image.Resampling.BILINEAR)
    scene.paste(photo, ((side - photo.width) // 2, (side - photo.height) // 2))
    return scene


def _random_viewpoint(
    photo: Image.Image, size: int, rng: Generator, closest: float, *, upright: bool
) -> Tensor:
    """See the photo as a plane from a random place. Its border is reflected."""
    extent = log_uniform(rng, closest, 1.05)
    # Resizing first makes the warp's step about one pixel, so that nothing aliases.
    scale = size / extent / math.sqrt(photo.width * photo.height)
    width, height = (min(max(2, round(side * scale)), 8 * size) for side in photo.size)
    photo = photo.resize((width, height), Image.Resampling.BILINEAR)
    if rng.random() < 0.25:
        photo = photo.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 1.3)))

    angle = rng.normal(0, 0.12) if upright else rng.uniform(-math.pi, math.pi)
    stretch = log_uniform(rng, 0.75, 1.33)
    axis = rng.uniform(0, math.pi)
    mirror = -1 if rng.random() < 0.1 else 1
    linear = _rotation(angle - axis) @ np.diag([stretch, 1 / stretch]) @ _rotation(axis)
    linear *= [mirror, 1]
    grid = _grid(size)
    depth = 1 + grid @ rng.uniform(-0.2, 0.2, 2)  # perspective
    points = grid @ linear.T / depth[..., None] * [size / width, size / height]
    points += rng.uniform(-1, 1, 2) * max(1 - extent, 0.15)

    source = as_tensor(photo)[None]
    sample_at = torch.from_numpy(points).float()[None]
    return functional.grid_sample(
        source, sample_at, padding_mode="reflection", align_corners=False
    )[0]


def random_lighting(view: Tensor, rng: Generator, harshness: float = 1) -> Tensor:
    """Change exposure, white balance and contrast. Hue stays: it tells products apart."""
    warmth = rng.normal(0, 0.045)
    gains = rng.normal(0, 0.15 / math.sqrt(harshness)) + rng.normal(0, 0.015, 3)
    gains += [warmth, 0, -warmth]
    falloff = _grid(view.shape[-1]) @ rng.normal(0, 0.08, 2)
    light = np.exp(harshness * (gains[:, None, None] + falloff), dtype=np.float32)
    view = view.contiguous() * torch.from_numpy(light)
    view = view.clamp(0, 1) ** (log_uniform(rng, 0.85, 1.18) ** harshness)  # gamma
    view = view.mean(dim=0).lerp(view, log_uniform(rng, 0.85, 1.15) ** harshness)  # saturation
    view = view.mean().lerp(view, log_uniform(rng, 0.82, 1.12) ** harshness)  # contrast
    noise = rng.standard_normal(view.shape[1:], dtype=np.float32) * np.float32(rng.uniform(0, 0.01))
    return torch.clamp(view + torch.from_numpy(noise), 0, 1)


def some_in_grey(views: Tensor, share: float) -> Tensor:
    """Turn a random share of the views (V, 3, S, S) grey, so that colour alone is not enough."""
    is_chosen = torch.rand(len(views), 1, 1, 1) < share
    grey = (views * views.new_tensor(LUMA).view(3, 1, 1)).sum(dim=1, keepdim=True)
    return torch.where(is_chosen.to(views.device), grey, views)


@cache
def _grid(size: int) -> np.ndarray:
    """Pixel centres from -1 to 1, as (size, size, 2) in x, y order."""
    steps = (2 * np.arange(size) + 1) / size - 1
    return np.stack(np.meshgrid(steps, steps), axis=-1)


def _rotation(angle: float) -> np.ndarray:
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))
