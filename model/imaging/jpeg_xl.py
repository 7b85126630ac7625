"""JPEG XL (ISO/IEC 18181). Its plugin decodes all the pixels as soon as it opens a file."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import pillow_jxl  # noqa: F401 (registers itself with Pillow)
from PIL import ExifTags, ImageFile

from model.imaging import stills
from model.imaging.facts import xmp
from model.imaging.facts.values import merged
from model.imaging.picture import Picture
from model.imaging.request import Request

CODESTREAM = b"\xff\x0a"
_SIDE_BITS = (9, 13, 18, 30)
_WIDTH_RATIOS = (0, 1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        self._data = stream.read()

    def parts_after(self, part: str) -> list[str]:
        return []

    def picture(self, request: Request) -> Picture:
        boxes = dict(reversed(list(_boxes(self._data))))  # of each kind, the first
        start = boxes.get(b"jxlc") or boxes.get(b"jxlp", b"")[4:] or self._data
        request.check_size(*_stated_size(bytes(start[2:16])))
        picture = stills.decode(self._data, request, opener=_open)
        with suppress(Exception):  # broken tags do not spoil the pixels
            return replace(picture, facts=merged(picture.facts, xmp.read(bytes(boxes[b"xml "]))))
        return picture


def _open(data: bytes) -> ImageFile.ImageFile:
    file = stills.open_header(data, ["JXL"])
    if not getattr(file, "jpeg", False):  # libjxl has turned all but a recompressed JPEG upright
        with suppress(Exception):
            file.getexif().pop(ExifTags.Base.Orientation, None)
    return file


def _boxes(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    rest = memoryview(b"" if data.startswith(CODESTREAM) else data)
    while len(rest) >= 16:
        size, kind, long_size = struct.unpack_from(">I4sQ", rest)
        header = 16 if size == 1 else 8
        size = long_size if size == 1 else size or len(rest)
        yield kind, rest[header:size]
        rest = rest[max(size, header) :]


def _stated_size(header: bytes) -> tuple[int, int]:
    bits = int.from_bytes(header, "little")

    def take(count: int) -> int:
        nonlocal bits
        bits, value = divmod(bits, 1 << count)
        return value

    def side() -> int:
        return 8 * (take(5) + 1) if is_small else take(_SIDE_BITS[take(2)]) + 1

    is_small = take(1)
    height = side()
    ratio = _WIDTH_RATIOS[take(3)]
    return int(height * ratio) if ratio else side(), height
