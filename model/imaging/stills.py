"""The steps from a file that Pillow reads, or from bare pixels, to a picture."""

import io
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from PIL import Image, ImageFile

from model.budget import MemoryBudget
from model.imaging import avif, depth, hdr
from model.imaging.colour import to_eight_bits, to_srgb
from model.imaging.facts import facts_of
from model.imaging.formats import readable_formats
from model.imaging.loading import load_pixels, request_reduced_size, working_memory
from model.imaging.orientation import SIDEWAYS, read_orientation, turn_upright
from model.imaging.picture import Picture
from model.imaging.request import Request
from model.imaging.resizing import reduce


def allow_pixels(max_pixels: int) -> None:
    """Raise Pillow's own limit, which is lower than a phone's photos.

    It is not switched off, because it also guards pictures nested in other files.
    """
    if Image.MAX_IMAGE_PIXELS is not None:
        Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, max_pixels)


def open_header(data: bytes, formats: Sequence[str] = (), frame: int = 0) -> ImageFile.ImageFile:
    image = Image.open(io.BytesIO(data), formats=tuple(formats) or readable_formats())
    if frame:
        image.seek(frame)
    return image


def decode(
    data: bytes,
    request: Request,
    budget: MemoryBudget | None = None,
    opener: Callable[[bytes], ImageFile.ImageFile] = open_header,
) -> Picture:
    file = opener(data)
    size = file.size
    request.check_size(*size)
    media_type = _media_type(file)
    is_deep = depth.has_deep_colour(file)
    if file.format == "PNG" and file.tile:
        file.info["nclx_profile"] = hdr.png_signal(data[: file.tile[0].offset])
    side = request.whole_side(*size)
    request_reduced_size(file, side)

    with budget.claim(working_memory(file, size[0] * size[1])) if budget else nullcontext():
        file, warning = load_pixels(file, data, side)
        request.check_size(*file.size)  # an icon's header may understate the picture in it
        orientation = read_orientation(file)
        facts = facts_of(file)
        image: Image.Image = file
        if is_deep and warning is None:
            image = depth.with_low_bits(file, partial(opener, data))
        if file.format == "AVIF":
            image = avif.as_shown(file, data)
            size = image.size
        picture = finish(image, size, request, media_type, orientation)
        file.close()
    return replace(picture, warning=warning, facts=facts)


def finish(
    image: Image.Image,
    size: tuple[int, int],
    request: Request,
    media_type: str,
    orientation: int = 1,
) -> Picture:
    """Reduce loaded pixels, make them sRGB, turn them upright, and cut out the box.

    `size` is the full size before the turn. `image` may be smaller.
    """
    width, height = size[::-1] if orientation in SIDEWAYS else size
    small = to_eight_bits(image)
    side = request.whole_side(width, height)
    if side:
        small = reduce(small, side, request.strip_length(width, height))
    signal = image.info.get("nclx_profile")
    if signal and hdr.is_hdr(signal):
        small = to_srgb(hdr.tone_mapped(small, signal), None)
    else:
        small = to_srgb(small, image.info.get("icc_profile"))
    # It has no budget yet, so the crop counts under the caller's claim and waits for no other.
    picture = Picture(turn_upright(small, orientation), width, height, media_type)
    return picture.crop(request.box) if request.box else picture


def _media_type(image: ImageFile.ImageFile) -> str:
    if image.format == "MPO":  # a JPEG with more frames after it, which browsers show as a JPEG
        return "image/jpeg"
    return image.get_format_mimetype() or "application/octet-stream"
