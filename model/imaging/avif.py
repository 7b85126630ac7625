"""What Pillow passes over in an AVIF file: its crop, and whether it is HDR (ISO/IEC 23008-12)."""

import struct
from collections.abc import Iterator
from contextlib import suppress

from PIL import Image

from model.imaging import hdr
from model.imaging.boxes import boxes

FULL_BOX_HEADER = 4  # a version and flags


def as_shown(image: Image.Image, data: bytes) -> Image.Image:
    """The crop comes before the turn, which Pillow reports as an EXIF orientation."""
    with suppress(KeyError, IndexError, ZeroDivisionError, struct.error):
        for kind, body in _primary_properties(memoryview(data)):
            if kind == b"colr" and bytes(body[:4]) == b"nclx":
                image.info["nclx_profile"] = hdr.signal(*struct.unpack_from(">HH", body, 4))
            elif kind == b"clap":
                image = _cropped(image, body)
    return image


def _cropped(image: Image.Image, aperture: memoryview) -> Image.Image:
    """It holds four fractions: the size, and how far its centre is from the picture's."""
    numbers = struct.unpack_from(">IIIIiIiI", aperture)
    width, height, right, down = (numbers[at] / numbers[at + 1] for at in range(0, 8, 2))
    left = round((image.width - width) / 2 + right)
    top = round((image.height - height) / 2 + down)
    box = (left, top, left + round(width), top + round(height))
    is_inside = 0 <= left < box[2] <= image.width and 0 <= top < box[3] <= image.height
    return image.crop(box) if is_inside else image


def _primary_properties(file: memoryview) -> list[tuple[bytes, memoryview]]:
    meta = dict(boxes(dict(boxes(file))[b"meta"][FULL_BOX_HEADER:]))
    primary = int.from_bytes(meta[b"pitm"][FULL_BOX_HEADER:])
    container = dict(boxes(meta[b"iprp"]))
    properties = list(boxes(container[b"ipco"]))
    numbers = dict(_associations(container[b"ipma"]))[primary]
    return [properties[number - 1] for number in numbers if number]


def _associations(table: memoryview) -> Iterator[tuple[int, list[int]]]:
    """Each item, with the numbers of its properties."""
    id_bytes = 4 if table[0] else 2
    number_bytes = 2 if table[3] & 1 else 1
    mask = (1 << 8 * number_bytes - 1) - 1  # the top bit says whether it is essential
    at = FULL_BOX_HEADER + 4
    while at < len(table):
        item = int.from_bytes(table[at : at + id_bytes])
        start = at + id_bytes + 1
        at = start + table[start - 1] * number_bytes
        places = range(start, at, number_bytes)
        yield item, [int.from_bytes(table[i : i + number_bytes]) & mask for i in places]
