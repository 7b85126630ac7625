"""Any Pillow mode and colour profile to plain sRGB, with transparency on white or dark grey."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms, ImageFilter

from model.imaging.depth import eight_bits, stated_bits

DARK_BACKDROP = (64, 64, 64)
NEARLY_WHITE = 240
SAMPLE_SIDE = 256  # at which the backdrop is chosen


def to_eight_bits(image: Image.Image) -> Image.Image:
    """Return the picture in a mode that can be resampled, with any transparency as alpha."""
    if image.mode.startswith(("I", "F")):
        return _scale_grey(image)
    if image.mode in ("LA", "RGBA", "CMYK", "LAB"):
        return image
    grey = image.mode in ("1", "L", "La")
    if image.has_transparency_data:
        return image.convert("LA" if grey else "RGBA")
    mode = "L" if grey else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _scale_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep grey values at 255, which turns the picture white."""
    grey = Image.fromarray(eight_bits(np.asarray(image), stated_bits(image)))
    transparent_value = image.info.get("transparency")
    if isinstance(transparent_value, int):
        grey.putalpha(Image.fromarray(np.asarray(image) != transparent_value))
    return grey


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    alpha = image.getchannel("A") if image.mode in ("LA", "RGBA") else None
    if alpha is not None:
        image = image.convert(image.mode.removesuffix("A"))
    transform = _profile_transform(profile, image.mode) if profile else None
    if transform:
        image = transform.apply(image)
    image = image.convert("RGB")
    if alpha is not None:
        backdrop = DARK_BACKDROP if _vanishes_on_white(image, alpha) else "white"
        image = Image.composite(image, Image.new("RGB", image.size, backdrop), alpha)
    image.info = {}
    return image


def _vanishes_on_white(image: Image.Image, alpha: Image.Image) -> bool:
    """Whether it has a shape of its own, and most of that and of its outline is plain white."""
    size = (min(image.width, SAMPLE_SIDE), min(image.height, SAMPLE_SIDE))
    cover = alpha.resize(size, Image.Resampling.NEAREST)
    half = np.asarray(cover).max() // 2
    shape = np.asarray(cover) > half
    if not 0 < shape.mean() < 0.9:
        return False
    outline = shape & (np.asarray(cover.filter(ImageFilter.MinFilter(3))) <= half)
    darkest = np.asarray(image.resize(size, Image.Resampling.NEAREST)).min(axis=2)
    white = darkest >= NEARLY_WHITE
    return all(2 * (white & region).sum() > region.sum() for region in (shape, outline))


@lru_cache(maxsize=16)
def _profile_transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None for a profile that is broken or for another mode: viewers ignore those too."""
    with suppress(ImageCms.PyCMSError, OSError):
        return ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            flags=ImageCms.Flags.NOCACHE,  # the cache is not safe to share between threads
        )
    return None
