"""The steps from a file's bytes to a picture, within limits on its size and on memory."""

import io
import math
from dataclasses import replace

from PIL import Image, ImageFile, UnidentifiedImageError

from model.budget import MemoryBudget
from model.errors import BadImage, TooLarge
from model.imaging.colour import to_eight_bits, to_srgb
from model.imaging.formats import readable_formats
from model.imaging.loading import load_pixels, request_reduced_size, working_memory
from model.imaging.orientation import SIDEWAYS, read_orientation, turn_upright
from model.imaging.picture import Box, Picture, named_errors
from model.imaging.resizing import STRIP_LENGTH, reduce

MAX_PIXELS = 300_000_000
MAX_SIDE = 1_000_000
DECODE_MEMORY = 2 << 30


class Decoder:
    """Decodes within a pixel limit. Threads that share one also share its memory budget."""

    def __init__(self, max_pixels: int = MAX_PIXELS, memory: int = DECODE_MEMORY) -> None:
        self.max_pixels = max_pixels
        self.budget = MemoryBudget(memory)
        # Pillow's own limit is lower than a phone's photos. It is raised to ours, not switched
        # off, because it also guards pictures nested in other files.
        if Image.MAX_IMAGE_PIXELS is not None:
            Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)

    def decode(self, data: bytes, side: int | None = None, box: Box | None = None) -> Picture:
        """Decode the first frame, or a box in it, reduced to no less than `side` pixels a side.

        Raises `BadImage` or `TooLarge`, and `InvalidInput` for a box outside the picture.
        """
        with named_errors():
            try:
                picture = self._decode(data, side, box)
            except Image.DecompressionBombError as error:
                raise self._too_many_pixels("The picture") from error
        return replace(picture, budget=self.budget)

    def _decode(self, data: bytes, side: int | None, box: Box | None) -> Picture:
        image = _open(data)
        width, height = image.size
        self._check_size(width, height)
        media_type = _media_type(image)
        whole_side = side  # of the whole picture, so that the box keeps `side`
        if side and box:
            whole_side = math.ceil(side * min(width, height) / min(box.width, box.height))
        request_reduced_size(image, whole_side)

        with self.budget.claim(working_memory(image, width * height)):
            image, warning = load_pixels(image, data, whole_side)
            self._check_size(*image.size)  # an icon's header may understate the picture in it
            orientation = read_orientation(image)
            if orientation in SIDEWAYS:
                width, height = height, width
            small = to_eight_bits(image)
            if side and whole_side:
                small = reduce(small, whole_side, _strip_length(width, height, side, box))
            small = to_srgb(small, image.info.get("icc_profile"))
            image.close()
            # It has no budget yet, so the crop counts under this claim and waits for no other.
            picture = Picture(turn_upright(small, orientation), width, height, media_type, warning)
            return picture.crop(box) if box else picture

    def _check_size(self, width: int, height: int) -> None:
        subject = f"The picture, at {width} x {height},"
        if width * height > self.max_pixels:
            raise self._too_many_pixels(subject)
        if max(width, height) > MAX_SIDE:
            raise TooLarge(
                f"{subject} is over the limit of {MAX_SIDE:,} pixels a side. "
                "Scale it down or cut it into parts."
            )

    def _too_many_pixels(self, subject: str) -> TooLarge:
        return TooLarge(
            f"{subject} is over the limit of {self.max_pixels:,} pixels. "
            "Scale it down or raise TICNN_MAX_PIXELS."
        )


def _open(data: bytes) -> ImageFile.ImageFile:
    """Read the header, and no pixels yet."""
    if not data:
        raise BadImage("The file is empty. Copy or download it again.")
    try:
        return Image.open(io.BytesIO(data), formats=readable_formats())
    except UnidentifiedImageError as error:
        if data[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise BadImage(
                "The file is a web page, not an image. Download the picture itself."
            ) from error
        raise BadImage(
            "The file is not an image in a known format. Save it as JPEG or PNG."
        ) from error


def _media_type(image: ImageFile.ImageFile) -> str:
    if image.format == "MPO":  # a JPEG with more frames after it, which browsers show as a JPEG
        return "image/jpeg"
    return image.get_format_mimetype() or "application/octet-stream"


def _strip_length(width: int, height: int, side: int, box: Box | None) -> int:
    """The pixels that a strip must keep along its length, for the part that is asked for."""
    length = max(STRIP_LENGTH, 2 * side)
    if box is None:
        return length
    share = box.width / width if width > height else box.height / height
    return math.ceil(length / share)
