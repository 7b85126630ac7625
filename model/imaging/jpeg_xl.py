"""JPEG XL (ISO/IEC 18181). Its plugin decodes all the pixels as soon as it opens a file."""

from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import pillow_jxl  # noqa: F401 (registers itself with Pillow)
from PIL import Image, ImageChops

from model.imaging import stills
from model.imaging.boxes import boxes
from model.imaging.colour import to_srgb
from model.imaging.facts import facts_of, xmp
from model.imaging.facts.values import merged
from model.imaging.jpeg_xl_header import ALPHA, BLACK, Header
from model.imaging.orientation import read_orientation
from model.imaging.picture import Picture
from model.imaging.request import Request

CODESTREAM = b"\xff\x0a"


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        self._data = stream.read()
        is_bare = self._data.startswith(CODESTREAM)
        self._boxes = [(b"jxlc", memoryview(self._data))] if is_bare else list(boxes(self._data))

    def parts_after(self, part: str) -> list[str]:
        return []

    def picture(self, request: Request) -> Picture:
        pieces = [body[4:] for body in self._bodies(b"jxlp")]  # each starts with its number
        header = Header(b"".join(self._bodies(b"jxlc") or pieces))
        request.check_size(*header.size)
        file = stills.open_header(self._data, ["JXL"])
        file.load()
        # libjxl has turned all but a recompressed JPEG upright.
        orientation = read_orientation(file) if getattr(file, "jpeg", False) else 1
        image = _true_colours(file, header)
        picture = stills.finish(image, image.size, request, "image/jxl", orientation)
        facts = facts_of(file)
        with suppress(Exception):  # broken tags do not spoil the pixels
            facts = merged(facts, xmp.read(bytes(self._bodies(b"xml ")[0])))
        return replace(picture, facts=facts)

    def _bodies(self, wanted: bytes) -> list[memoryview]:
        return [body for kind, body in self._boxes if kind == wanted]


def _true_colours(image: Image.Image, header: Header) -> Image.Image:
    """The plugin leaves premultiplied colours as they are, and drops the black of CMYK."""
    alpha = header.first(ALPHA)
    if alpha and alpha.is_premultiplied and image.mode in ("LA", "RGBA"):
        premultiplied = Image.merge(image.mode.replace("A", "a"), image.split())
        premultiplied.info = image.info
        image = premultiplied.convert(image.mode)
    if not header.first(BLACK):
        return image
    black = stills.open_header(header.with_black_as_alpha(), ["JXL"]).getchannel("A")
    inks = ImageChops.invert(Image.merge("CMYK", [*image.split()[:3], black]))
    coloured = to_srgb(inks, image.info.get("icc_profile"))
    if alpha:
        coloured.putalpha(image.getchannel("A"))
    return coloured
