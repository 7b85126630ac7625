"""Bytes to an upright RGB picture: the one place that opens an image."""

import io
import math
import warnings
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import PurePath

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from model.budget import MemoryBudget
from model.errors import BadImage, InvalidInput, TicnnError, TooLarge
from model.imaging.colour import to_eight_bits, to_srgb

Pixels = NDArray[np.uint8]

MAX_PIXELS = 300_000_000
DECODE_MEMORY = 2 << 30
THUMBNAIL_SIDE = 256
# Pillow recognises these but cannot draw them itself; EPS would run Ghostscript on the file.
NOT_PICTURES = frozenset({"BUFR", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"})
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Box:
    """A region, in the pixels of the upright picture at full size."""

    x0: float
    y0: float
    x1: float
    y1: float

    def __post_init__(self) -> None:
        if not (0 <= self.x0 <= self.x1 - 1 < 1e9 and 0 <= self.y0 <= self.y1 - 1 < 1e9):
            raise InvalidInput("A box needs 0 <= x0 < x1 and 0 <= y0 < y1, in pixels.")

    @classmethod
    def parse(cls, text: str) -> "Box":
        try:
            x0, y0, x1, y1 = map(float, text.split(","))
        except ValueError as error:
            raise InvalidInput(f"The box {text!r} is not four numbers x0,y0,x1,y1.") from error
        return cls(x0, y0, x1, y1)


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # upright RGB, perhaps reduced
    width: int  # upright, at full size
    height: int
    media_type: str
    warning: str | None = None

    def pixels(self, side: int) -> Pixels:
        """The whole picture as a (side, side, 3) array."""
        return np.asarray(self.image.resize((side, side), Image.Resampling.BILINEAR))

    def crop(self, box: Box) -> "Picture":
        if box.x1 > self.width or box.y1 > self.height:
            raise InvalidInput(
                f"The box reaches outside the picture, "
                f"which is {self.width} x {self.height} upright."
            )
        across, down = self.image.width / self.width, self.image.height / self.height
        start = int(box.x0 * across), int(box.y0 * down)
        region = self.image.crop((*start, math.ceil(box.x1 * across), math.ceil(box.y1 * down)))
        return replace(
            self, image=region, width=round(box.x1 - box.x0), height=round(box.y1 - box.y0)
        )

    def thumbnail(self) -> bytes:
        scale = min(1, THUMBNAIL_SIDE / max(self.width, self.height))
        size = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        out = io.BytesIO()
        self.image.resize(size, Image.Resampling.HAMMING).save(out, "JPEG", quality=80)
        return out.getvalue()


class Decoder:
    """Decodes within a pixel limit. Threads that share one also share its memory budget."""

    def __init__(self, max_pixels: int = MAX_PIXELS, memory: int = DECODE_MEMORY) -> None:
        self.max_pixels = max_pixels
        self.budget = MemoryBudget(memory)
        # Pillow's own limit is lower than a phone's photos. It stays on, at ours, because
        # it also guards pictures nested in other files.
        if Image.MAX_IMAGE_PIXELS is not None:
            Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)

    def decode(self, data: bytes, side: int | None = None, box: Box | None = None) -> Picture:
        """Decode the first frame, or a box in it, reduced to no less than `side` pixels a side."""
        if not data:
            raise BadImage("The file is empty. Copy or download it again.")
        try:
            picture = self._decode(data, side, box)
            return picture.crop(box) if box else picture
        except TicnnError:
            raise
        except Image.DecompressionBombError as error:
            raise self._too_large("The picture") from error
        except UnidentifiedImageError as error:
            web_page = data[:256].lstrip().lower().startswith((b"<!doctype html", b"<html"))
            raise BadImage(
                "The file is a web page, not an image. Download the picture itself."
                if web_page
                else "The file is not an image in a known format. Save it as JPEG or PNG."
            ) from error
        except Exception as error:  # the many codecs raise nearly every built-in type
            raise BadImage(f"The image is damaged ({error}). Restore it from a copy.") from error

    def _decode(self, data: bytes, side: int | None, box: Box | None) -> Picture:
        image = Image.open(io.BytesIO(data), formats=_formats())
        width, height = image.size
        if width * height > self.max_pixels:
            raise self._too_large(f"The picture, at {width} x {height},")
        media_type = "image/jpeg" if image.format == "MPO" else image.get_format_mimetype()
        if side and box:
            side = math.ceil(side * min(width, height) / min(box.x1 - box.x0, box.y1 - box.y0))
        _draft(image, side)
        with self.budget.claim(_working_memory(image, width * height)):
            image, warning = _load(image, data, side)
            orientation = _orientation(image)
            small = _reduce(to_eight_bits(image), side)
            upright = to_srgb(small, image.info.get("icc_profile"))
            image.close()
        if orientation in UPRIGHT:
            upright = upright.transpose(UPRIGHT[orientation])
        if orientation in (5, 6, 7, 8):
            width, height = height, width
        return Picture(upright, width, height, media_type or "application/octet-stream", warning)

    def _too_large(self, subject: str) -> TooLarge:
        return TooLarge(
            f"{subject} is over the limit of {self.max_pixels:,} pixels. "
            "Scale it down or raise TICNN_MAX_PIXELS."
        )


def has_picture_ending(name: str) -> bool:
    return PurePath(name).suffix.lower() in _endings()


@cache
def _formats() -> tuple[str, ...]:
    if find_spec("pillow_heif"):  # training also runs where only Pillow is installed
        import pillow_heif

        pillow_heif.register_heif_opener(thumbnails=False)
    Image.preinit()  # the common formats register, and so are tried, first
    Image.init()
    # These warnings name no file, and what they report is handled here.
    warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
    warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")
    return tuple(name for name in Image.ID if name not in NOT_PICTURES)


@cache
def _endings() -> frozenset[str]:
    readable = {*_formats(), "MPO"}  # the JPEG reader opens MPO
    return frozenset(end for end, name in Image.registered_extensions().items() if name in readable)


def _draft(image: Image.Image, side: int | None) -> None:
    if side and image.format in ("JPEG", "MPO"):
        image.draft(None, (side, side))


def _working_memory(image: Image.Image, full_pixels: int) -> int:
    """The decoded picture and two copies; a progressive JPEG also keeps every coefficient."""
    coefficients = 6 * full_pixels if image.info.get("progressive") else 0
    return 12 * image.width * image.height + coefficients


def _load(
    image: ImageFile.ImageFile, data: bytes, side: int | None
) -> tuple[ImageFile.ImageFile, str | None]:
    """Load what is there. Pillow's switch for that is process-wide and reports nothing."""
    try:
        image.load()
    except OSError as error:
        if "truncated" not in str(error).lower():
            raise
        if image.format in ("JPEG", "MPO"):
            image = Image.open(io.BytesIO(data + b"\xff\xd9"), formats=["JPEG"])  # end marker
            _draft(image, side)
        else:
            image.tile = []  # keeps the rows that were decoded
        image.load()
        if image.getbbox() is None:
            raise
        return image, "The file is cut short; only the part that is there was read."
    return image, None


def _orientation(image: Image.Image) -> int:
    """Read after loading: the TIFF and HEIF readers turn the picture and clear the tag."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:  # broken EXIF data does not spoil the pixels
        return 1


def _reduce(image: Image.Image, side: int | None) -> Image.Image:
    factor = min(image.size) // (2 * side) if side else 1
    return image.reduce(factor) if factor > 1 else image
