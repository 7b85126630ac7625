"""Shrinking pictures of any shape at a bounded cost."""

from PIL import Image

STRIP_ASPECT = 20  # a picture more than this many times as long as it is wide is a strip
STRIP_LENGTH = 2048  # the pixels that a strip keeps along its length, at the least


def is_strip(image: Image.Image) -> bool:
    return max(image.size) > STRIP_ASPECT * min(image.size)


def reduce(image: Image.Image, side: int, strip_length: int) -> Image.Image:
    """Shrink by whole factors, keeping twice `side` pixels a side for a later, finer resize.

    A strip's short side allows little of that, so its long side is shrunk further on its own,
    to no less than `strip_length`.
    """
    factor = max(1, min(image.size) // (2 * side))
    long_factor = factor
    if is_strip(image):
        long_factor = max(factor, max(image.size) // strip_length)
    if long_factor == 1:
        return image
    if image.width > image.height:
        return image.reduce((long_factor, factor))
    return image.reduce((factor, long_factor))


def resize(image: Image.Image, size: tuple[int, int], resample: Image.Resampling) -> Image.Image:
    # With a reducing gap Pillow first shrinks by whole factors, which changes the pixels a
    # little. Only strips need it: their filter would otherwise span thousands of pixels.
    return image.resize(size, resample, reducing_gap=3.0 if is_strip(image) else None)


def resize_memory(image: Image.Image, size: tuple[int, int]) -> int:
    """An upper bound in bytes. Pillow resizes the rows, then the columns, by tables of weights."""
    width, height = size
    pixels = width * (image.height + height)
    if is_strip(image):
        pixels = width * 7 * height + image.width * image.height
    return 4 * pixels + 64 * (image.width + image.height + width + height)
