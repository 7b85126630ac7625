"""From a file's bytes to a picture, within limits on its size and on memory."""

from collections.abc import Iterator
from dataclasses import replace

from PIL import Image, UnidentifiedImageError

from model.budget import MemoryBudget
from model.imaging import animation, kinds, stills
from model.imaging.formats import HEIF_BRANDS, readable_formats
from model.imaging.isolated import pool
from model.imaging.picture import Box, Picture, named_errors
from model.imaging.request import MAX_SIDE as MAX_SIDE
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
        self, data: bytes, side: int | None = None, box: Box | None = None, *, part: str = ""
    ) -> Picture:
        """Decode a picture, or a box in it, reduced to no less than `side` pixels a side.

        That is the first page or frame, unless `part` names one of `later_parts`. Raises
        `BadImage` or `TooLarge`, and `InvalidInput` for a box outside the picture.
        """
        if not data:
            raise BadImage("The file is empty. Copy or download it again.")
        request = Request(side, box, part, self.max_pixels)
        with named_errors():
            try:
                picture = self._decode(data, request)
            except Image.DecompressionBombError as error:
                raise request.too_many_pixels("The picture") from error
        return replace(picture, budget=self.budget)

    def later_parts(self, data: bytes) -> Iterator[str]:
        """The pages or frames after the first, each as the fragment of its name.

        A video is read as this goes, so damage in it raises after the frames before it.
        """
        kind = kinds.isolated_kind(data)
        parts = pool.parts_after(kind, data, "") if kind else []
        while kind and parts:
            yield from parts
            parts = pool.parts_after(kind, data, parts[-1])

    def rest_of(self, data: bytes, side: int | None = None) -> Iterator[Picture]:
        """All that a file shows after its first picture: later parts, or an animation's frames."""
        for part in self.later_parts(data):
            yield self.decode(data, side, part=part)
        request = Request(side, max_pixels=self.max_pixels)
        yield from animation.later_frames(data, request, self.budget)

    def _decode(self, data: bytes, request: Request) -> Picture:
        kind = kinds.isolated_kind(data)
        if kind is None:
            try:
                return stills.decode(data, request, self.budget)
            except UnidentifiedImageError as error:
                if not data.startswith(kinds.TIFF_SIGNATURES):
                    raise _not_a_picture(data) from error
                kind = kinds.TIFF
        with self.budget.claim(len(data) + ISOLATED_MEMORY):
            return pool.picture(kind, data, request)


def _not_a_picture(data: bytes) -> BadImage:
    if data[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
        return BadImage("The file is a web page, not an image. Download the picture itself.")
    if data[4:11] in HEIF_BRANDS and "HEIF" not in readable_formats():
        return BadImage("This kind of file needs the package pillow-heif. Install it.")
    return BadImage(NOT_A_PICTURE)
