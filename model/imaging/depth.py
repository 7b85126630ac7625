"""Samples of more than eight bits, scaled to eight."""

import re
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile
from PIL.ExifTags import Base

from model.imaging.picture import Pixels

# Cameras and scanners put such values in 16-bit files, and do not say so.
SHALLOW_BITS = (8, 10, 12)
_COLOUR_SPACE_KEYS = ("icc_profile", "srgb", "gamma", "chromaticity", "nclx_profile")
_DEEP_COLOUR = re.compile(r"(RGB[AX]?;16)([BLN])")
_OTHER_ORDER = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def stated_bits(image: Image.Image) -> int | None:
    """How many bits a 16-bit picture's samples fill, if its file leaves no doubt of that.

    A file that names its colour space says what each value means, so a dark one is meant to be.
    """
    if not any(image.info.get(key) is not None for key in _COLOUR_SPACE_KEYS):
        return None
    tags = getattr(image, "tag_v2", {})  # Pillow widens a TIFF's 12-bit samples without scaling
    return int(tags.get(Base.BitsPerSample, [16])[0])


def eight_bits(values: NDArray[Any], bits: int | None = None) -> Pixels:
    """Unless `bits` is known, white is the smallest usual limit that holds every value."""
    if values.dtype.kind == "u" and values.dtype.itemsize == 1:
        return values
    if values.dtype.kind == "u" and values.dtype.itemsize == 2:
        return np.asarray(values >> ((bits or _likely_bits(values)) - 8), np.uint8)
    scaled = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0, copy=False)
    largest = float(scaled.max())
    whites = (1.001, 255, 1023, 4095, 65535)
    scaled *= 255 / next((white for white in whites if largest <= white), largest)
    return scaled.round(out=scaled).clip(0, 255, out=scaled).astype(np.uint8)


def _likely_bits(values: NDArray[np.uint16]) -> int:
    top = int(values.max())
    bits = next((bits for bits in SHALLOW_BITS if top < 1 << bits), 16)
    # Widening an 8-bit picture multiplies each value by 257.
    return bits if bits < 16 and (values % 257).any() else 16


def has_deep_colour(file: ImageFile.ImageFile) -> bool:
    """Whether Pillow will keep only each sample's high byte. Ask before loading."""
    if file.format not in ("PNG", "TIFF") or not file.tile:
        return False
    return bool(_DEEP_COLOUR.fullmatch(_raw_mode(file.tile[0].args)))


def with_low_bits(high: Image.Image, reopen: Callable[[], ImageFile.ImageFile]) -> Image.Image:
    """Read a deep picture's low bytes too, if its high bytes alone leave it black."""
    if stated_bits(high):
        return high
    brightest = max(high.getchannel(band).getextrema()[1] for band in "RGB")
    if not isinstance(brightest, int) or brightest >= 1 << (max(SHALLOW_BITS) - 8):
        return high
    with reopen() as low:
        low.tile = [tile._replace(args=_in_other_byte_order(tile.args)) for tile in low.tile]
        values = np.asarray(high).astype(np.uint16) << 8 | np.asarray(low)
    image = from_samples(values)
    image.info = high.info
    return image


def from_samples(values: NDArray[Any], bits: int | None = None) -> Image.Image:
    """(H, W, C) for grey or RGB, either perhaps with alpha, which has its own range."""
    colours = 3 if values.shape[2] >= 3 else 1
    bands = [eight_bits(values[..., :colours], bits)]
    if values.shape[2] > colours:
        bands.append(eight_bits(values[..., colours : colours + 1], bits))
    pixels = np.concatenate(bands, axis=2)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _raw_mode(args: Any) -> str:
    return str(args if isinstance(args, str) else args[0])


def _in_other_byte_order(args: Any) -> Any:
    mode = _DEEP_COLOUR.sub(lambda found: found[1] + _OTHER_ORDER[found[2]], _raw_mode(args))
    return mode if isinstance(args, str) else (mode, *args[1:])
