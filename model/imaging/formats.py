"""Which kinds of file are pictures. A new kind is a Pillow plugin that is registered here."""

import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import PurePath

from PIL import Image

# Pillow recognises these but cannot draw them itself; EPS would run Ghostscript on the file.
NOT_PICTURES = frozenset({"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"})


@cache
def readable_formats() -> tuple[str, ...]:
    """Pillow's names of the formats that are read, in the order in which they are tried."""
    if find_spec("pillow_heif"):  # training also runs where only Pillow is installed
        import pillow_heif

        pillow_heif.register_heif_opener(thumbnails=False)
    Image.preinit()  # the common formats register, and so are tried, first
    Image.init()
    # These warnings name no file, and the decoder handles what they report.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
    return tuple(name for name in Image.ID if name not in NOT_PICTURES)


def has_picture_ending(name: str) -> bool:
    return PurePath(name).suffix.lower() in _endings()


@cache
def _endings() -> frozenset[str]:
    readable = {*readable_formats(), "MPO"}  # the JPEG reader opens MPO
    return frozenset(end for end, name in Image.registered_extensions().items() if name in readable)
