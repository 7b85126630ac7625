"""Reading an opened file's pixels with Pillow, including those of a file that is cut short."""

import io

from PIL import Image, ImageFile

JPEG_FORMATS = ("JPEG", "MPO")
JPEG_END_MARKER = b"\xff\xd9"


def request_reduced_size(image: Image.Image, side: int | None) -> None:
    """Have a JPEG decoded at down to 1/8 of its size, but to no less than `side` pixels a side."""
    if side and image.format in JPEG_FORMATS:
        image.draft(None, (side, side))


def working_memory(image: Image.Image, full_pixels: int) -> int:
    """The bytes that loading and converting will take: the picture and two copies of it."""
    one_copy = (4 * image.width + 8) * image.height  # Pillow keeps a pointer to each row
    # A progressive JPEG also keeps every coefficient, however small it is decoded.
    coefficients = 6 * full_pixels if image.info.get("progressive") else 0
    return 3 * one_copy + coefficients


def load_pixels(
    image: ImageFile.ImageFile, data: bytes, side: int | None
) -> tuple[ImageFile.ImageFile, str | None]:
    """Return the loaded image, and a warning if only a part of it was there.

    Pillow's own LOAD_TRUNCATED_IMAGES is not used: it is process-wide and reports nothing.
    """
    try:
        image.load()
    except OSError as error:
        if "truncated" not in str(error).lower():
            raise
        if image.format in JPEG_FORMATS:
            image = Image.open(io.BytesIO(data + JPEG_END_MARKER), formats=["JPEG"])
            request_reduced_size(image, side)
        else:
            image.tile = []  # keeps the rows that were decoded
        image.load()
        if image.getbbox() is None:
            raise
        return image, "The file is cut short; only the part that is there was read."
    return image, None
