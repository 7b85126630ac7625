"""What a file holds beyond the flat, 8-bit sRGB picture that the decoder gives.

Removing a file in favour of a copy of its picture would lose these. So the readers err on the side
of finding too much: whatever they do not understand counts as an extra.
"""

import hashlib
import io
import subprocess
import threading
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageCms

from model.budget import MemoryBudget
from model.files import digest_of
from model.imaging import kinds, stills
from model.imaging.extras import containers, editors, iso
from model.imaging.extras.names import Extra as Extra
from model.imaging.extras.names import Found
from model.imaging.loading import working_memory
from model.imaging.orientation import read_orientation, turn_upright
from model.imaging.picture import Pixels
from model.processes import HelperProcess

ALPHA_SIDE = 512
PDF_SECONDS = 120
SRGB_GAMUT = 0.112  # the area of its triangle in the CIE xy diagram
WIDER = 1.1

_READERS = {
    "JPEG": containers.jpeg,
    "MPO": containers.jpeg,
    "PNG": containers.png,
    "WEBP": containers.webp,
    "GIF": containers.gif,
    "HEIF": iso.heif,
    "AVIF": iso.heif,
}
_FLAT_FORMATS = ("BMP", "DIB", "PCX", "QOI", "TGA", "SUN", "XBM", "XPM")


@dataclass(frozen=True)
class Extras:
    """High bit depth and transparency are part of the picture, so they are not in `parts`."""

    parts: frozenset[tuple[Extra, bytes]] = frozenset()  # each with a hash of its content
    bits: int = 8  # a sample
    alpha: Pixels | None = field(default=None, compare=False)  # upright and reduced, (H, W)


def read_extras(data: bytes | Path, budget: MemoryBudget) -> Extras:
    """For a file that the decoder has read. Only a video or a PDF may be given by its path."""
    try:
        found, alpha = _read(data, budget)
    except Exception:  # the parsers raise nearly every built-in type
        found, alpha = [(Extra.OTHER, digest_of(data))], None
    parts = {(kind, hashlib.sha256(content).digest()) for kind, content in found}
    bits = max([8, *(content[0] for kind, content in found if kind is Extra.BITS)])
    return Extras(frozenset(part for part in parts if part[0] is not Extra.BITS), bits, alpha)


def _read(
    data: bytes | Path, budget: MemoryBudget
) -> tuple[list[tuple[Extra, bytes]], Pixels | None]:
    if isinstance(data, Path):
        with data.open("rb") as stream:
            is_pdf = kinds.isolated_kind(stream.read(kinds.HEAD_BYTES)) == kinds.PDF
        return _of_pdf(data) if is_pdf else [(Extra.OTHER, digest_of(data))], None
    kind = kinds.isolated_kind(data)
    if kind == kinds.RAW:
        return [(Extra.RAW, data)], None
    if kind == kinds.PDF:
        return _of_pdf(data), None
    if kind == kinds.JPEG_XL:
        return list(iso.jpeg_xl(data)), None
    if data.startswith(editors.PHOTOSHOP_SIGNATURE):
        return list(editors.photoshop(data)), None
    found: list[tuple[Extra, bytes]] = []
    if data.startswith(kinds.TIFF_SIGNATURES):
        found += editors.tiff(data, is_read_by_pillow=kind is None)
        if kind:
            return found, None
    with stills.open_header(data) as file:
        found += _of_format(file.format or "", data)
        found += _of_colours(file)
        return found, _alpha(file, budget)


def _of_pdf(data: bytes | Path) -> list[tuple[Extra, bytes]]:
    helper = HelperProcess("model.imaging.extras.pdf", subprocess.DEVNULL, OPENBLAS_NUM_THREADS="1")
    deadline = threading.Timer(PDF_SECONDS, helper.child.kill)
    deadline.start()
    try:
        return list(helper.call(data))
    finally:
        deadline.cancel()
        helper.stop()


def _of_format(name: str, data: bytes) -> Found:
    if name in _READERS:
        yield from _READERS[name](data)
    elif name not in (*_FLAT_FORMATS, "TIFF"):  # such as an icon's other sizes
        yield Extra.OTHER, data


def _of_colours(file: Image.Image) -> Found:
    if file.mode == "CMYK":
        yield Extra.CMYK, b""
    elif _is_wide(file.info.get("icc_profile")):
        yield Extra.WIDE_GAMUT, b""


def _is_wide(icc_profile: bytes | None) -> bool:
    if not icc_profile:
        return False
    profile = ImageCms.ImageCmsProfile(io.BytesIO(icc_profile)).profile
    primaries = [profile.red_colorant, profile.green_colorant, profile.blue_colorant]
    corners = [[*primary[1][:2], 1] for primary in primaries if primary]
    return len(corners) == 3 and bool(abs(np.linalg.det(corners)) / 2 > WIDER * SRGB_GAMUT)


def _alpha(file: Image.Image, budget: MemoryBudget) -> Pixels | None:
    """None if every pixel is opaque."""
    if not file.has_transparency_data:
        return None
    with budget.claim(working_memory(file, file.width * file.height)):
        alpha = file.convert("RGBA").getchannel("A")
        if alpha.getextrema()[0] == 255:
            return None
        alpha.thumbnail((ALPHA_SIDE, ALPHA_SIDE), Image.Resampling.BOX)
        return np.asarray(turn_upright(alpha, read_orientation(file)))
