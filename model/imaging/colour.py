"""Any Pillow mode and colour profile to plain sRGB, with transparency shown as white."""

import io
from contextlib import suppress
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms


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
    values = np.asarray(image)
    if image.mode.startswith("I;16"):
        grey = Image.fromarray((values >> 8).astype(np.uint8))
    else:
        # 32-bit and floating files state no range: take the smallest usual one that holds them.
        values = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0, copy=False)
        top = float(values.max())
        values *= 255 / next((white for white in (1.001, 255, 65535) if top <= white), top)
        grey = Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype(np.uint8))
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
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.info = {}
    return image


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
