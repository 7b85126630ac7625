"""From a file to a picture, within limits on its size and on memory."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from PIL import Image, UnidentifiedImageError

from model.budget import MemoryBudget
from model.imaging import animation, kinds, stills
from model.imaging.formats import HEIF_BRANDS, readable_formats
from model.imaging.isolated import DiskFile, pool
from model.imaging.picture import Box, Picture, named_errors
from model.imaging.request import Request
from ticnn.types.errors import BadImage
from ticnn.types.limits import DECODE_MEMORY, MAX_PIXELS

ISOLATED_MEMORY = 256 << 20  # what a page, a frame or a RAW file is taken to need
NOT_A_PICTURE = "The file is not an image in a known format. Save it as JPEG or PNG."


class Decoder:
    """Decodes within a pixel limit. Threads that share one also share its memory budget."""

    def __init__(self, max_pixels: int = MAX_PIXELS, memory: int = DECODE_MEMORY) -> None:
        self.max_pixels = max_pixels
        self.budget = MemoryBudget(memory)
        stills.allow_pixels(max_pixels)

    def decode(
        self, data: bytes | Path, side: int | None = None, box: Box | None = None, *, part: str = ""
    ) -> Picture:
        """Decode a picture, or a box in it, reduced to no less than `side` pixels a side.

        That is the first page or frame, unless `part` names one of `later_parts`. Given a path,
        a video or a PDF is read from the disk as needed, and any other file is read whole.

        Raises `BadImage` or `TooLarge`, `InvalidInput` for a box outside the picture, and
        `OSError` for a path that cannot be opened.
        """
        file, start = _prepared(data)
        if not start:
            raise BadImage("The file is empty. Copy or download it again.")
        request = Request(side, box, part, self.max_pixels)
        with named_errors():
            try:
                picture = self._decode(file, start, request)
            except Image.DecompressionBombError as error:
                raise request.too_many_pixels("The picture") from error
        return replace(picture, budget=self.budget)

    def later_parts(self, data: bytes | Path) -> Iterator[str]:
        """The pages or frames after the first, each as the fragment of its name.

        A video is decoded as the iteration goes on, so an error can follow some of its frames.
        """
        file, start = _prepared(data)
        kind = kinds.isolated_kind(start)
        parts = pool.parts_after(kind, file, "") if kind else []
        while kind and parts:
            yield from parts
            parts = pool.parts_after(kind, file, parts[-1])

    def rest_of(self, data: bytes | Path, side: int | None = None) -> Iterator[Picture]:
        """All that a file shows after its first picture: later parts, or an animation's frames."""
        file, _ = _prepared(data)
        if isinstance(file, bytes):
            data = file
            request = Request(side, max_pixels=self.max_pixels)
            yield from animation.later_frames(file, request, self.budget)
        for part in self.later_parts(data):
            yield self.decode(data, side, part=part)

    def _decode(self, file: bytes | DiskFile, start: bytes, request: Request) -> Picture:
        kind = kinds.isolated_kind(start)
        if kind is None:
            try:
                return stills.decode(start, request, self.budget)
            except UnidentifiedImageError as error:
                if not start.startswith(kinds.TIFF_SIGNATURES):
                    raise _not_a_picture(start) from error
                kind = kinds.TIFF
        with self.budget.claim(len(start) + ISOLATED_MEMORY):
            return pool.picture(kind, file, request)


def _prepared(data: bytes | Path) -> tuple[bytes | DiskFile, bytes]:
    """What a reader is given, and the bytes in memory: all, or the head of a video or a PDF."""
    if isinstance(data, bytes):
        return data, data
    with data.open("rb") as stream:
        head = stream.read(kinds.HEAD_BYTES)
        if kinds.is_read_by_path(head):
            return DiskFile.at(data), head
        stream.seek(0)
        whole = stream.read()
    return whole, whole


def _not_a_picture(data: bytes) -> BadImage:
    if data[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return BadImage("The file is a web page, not an image. Download the picture itself.")
    if data[4:11] in HEIF_BRANDS and "HEIF" not in readable_formats():
        return BadImage("This kind of file needs the package pillow-heif. Install it.")
    return BadImage(NOT_A_PICTURE)
