"""Extras in the working files of picture editors: PSD, PSB and TIFF."""

import re
import struct
from typing import TYPE_CHECKING

from model.imaging import kinds
from model.imaging.extras.names import Extra, Found

if TYPE_CHECKING:
    from tifffile import TiffPage

PHOTOSHOP_SIGNATURE = b"8BPS"
PHOTOSHOP_CMYK = 4
PHOTOSHOP_CHANNELS = {3: 3, PHOTOSHOP_CMYK: 4, 9: 3}  # by colour mode: RGB, CMYK and Lab. Else 1
EMPTY_LAYERS = 16  # bytes of lengths and padding that a flat file's layer section may have

TIFF_CMYK = 5
TIFF_CHANNELS = {0: 1, 1: 1, 3: 1, TIFF_CMYK: 4}  # by photometric interpretation. Else 3
TIFF_RESOURCES = 34377
TIFF_LAYERS = (37724, 50784)  # Photoshop's and SketchBook's
TIFF_COORDINATES = (33550, 33922, 34264, 34735)  # GeoTIFF

# Photoshop's resources 2000 to 2997 are paths. Each has a name, a length and its points.
_PATH = re.compile(rb"8BIM(?:\x07[\xd0-\xff]|[\x08-\x0a].|\x0b[\x00-\xb5])", re.DOTALL)


def photoshop(data: bytes) -> Found:
    version, channels, bits, mode = struct.unpack_from(">H6xH8xHH", data, 4)
    sections = []  # the palette, the resources and the layers
    at = 26
    for width in 4, 4, 8 if version == 2 else 4:
        end = at + width + int.from_bytes(data[at : at + width])
        sections.append(data[at + width : end])
        at = end
    _, resources, layers = sections
    yield Extra.BITS, bytes([bits])
    yield from photoshop_paths(resources)
    if len(layers) > EMPTY_LAYERS:
        yield Extra.LAYERS, layers
    if channels > PHOTOSHOP_CHANNELS.get(mode, 1):
        yield Extra.CHANNELS, data[at:]
    if mode == PHOTOSHOP_CMYK:
        yield Extra.CMYK, b""


def photoshop_paths(resources: bytes) -> Found:
    for found in _PATH.finditer(resources):
        name_length = resources[found.end()]
        at = found.end() + (name_length + 2) // 2 * 2
        length = int.from_bytes(resources[at : at + 4])
        yield Extra.PATHS, resources[at + 4 : at + 4 + length]


def tiff(data: bytes, *, is_read_by_pillow: bool) -> Found:
    """If Pillow reads the file, the caller takes its transparency from there."""
    with kinds.open_tiff(data) as file:
        for frame in file.pages:
            page = frame.aspage()
            yield from _of_tags(page, data)
            if not page.is_reduced:
                yield from _of_samples(page, data, is_alpha_read=is_read_by_pillow)
            if any(not nested.aspage().is_reduced for nested in page.pages or ()):
                yield Extra.PICTURES, data


def _of_tags(page: "TiffPage", data: bytes) -> Found:
    for tag in page.tags:
        content = data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]
        if tag.code in TIFF_LAYERS:
            yield Extra.LAYERS, content
        elif tag.code in TIFF_COORDINATES:
            yield Extra.COORDINATES, content
        elif tag.code == TIFF_RESOURCES:
            yield from photoshop_paths(content)


def _of_samples(page: "TiffPage", data: bytes, *, is_alpha_read: bool) -> Found:
    yield Extra.BITS, bytes([page.bitspersample])
    if page.photometric == TIFF_CMYK:
        yield Extra.CMYK, b""
    further = page.samplesperpixel - TIFF_CHANNELS.get(page.photometric, 3)
    is_alpha = further == 1 and any(page.extrasamples)
    if page.is_mask or (is_alpha and not is_alpha_read):
        yield Extra.TRANSPARENCY, data
    elif further > 0 and not is_alpha:
        yield Extra.CHANNELS, data
