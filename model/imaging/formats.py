"""Which endings a scan takes, and the formats of Pillow's that are read."""

import warnings
from functools import cache
from importlib.util import find_spec
from pathlib import PurePath

from PIL import Image

# Pillow recognises these but cannot draw them itself; EPS would run Ghostscript on the file.
NOT_PICTURES = frozenset({"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"})
RAW_ENDINGS = (
    ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef "
    ".raf .rw2 .rwl .sr2 .srf .srw"
)
HEIF_ENDINGS = ".heic .heics .heif .heifs .hif"
HEIF_BRANDS = (b"ftyphei", b"ftyphev", b"ftypmif", b"ftypmsf")  # from a file's fifth byte
VIDEO_ENDINGS = (
    ".3g2 .3gp .asf .avi .f4v .flv .m2t .m2ts .m4v .mkv .mov .mp4 .mpeg .mpg .mts .ogv .qt .ts "
    ".vob .webm .wmv"
)
_MEDIA_ENDINGS = frozenset([".pdf", *VIDEO_ENDINGS.split()])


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


def has_media_ending(name: str) -> bool:
    """Whether it is named as a picture, a PDF or a video."""
    ending = PurePath(name).suffix.lower()
    return ending in _endings() or ending in _MEDIA_ENDINGS


@cache
def _endings() -> frozenset[str]:
    readable = {*readable_formats(), "MPO"}  # the JPEG reader opens MPO
    endings = [end for end, name in Image.registered_extensions().items() if name in readable]
    return frozenset([*endings, ".jxl", ".psb", *HEIF_ENDINGS.split(), *RAW_ENDINGS.split()])
