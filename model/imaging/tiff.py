"""TIFF files of several pages, and the layouts that Pillow alone misreads or refuses."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from typing import BinaryIO

import numpy as np
from PIL import ImageOps, TiffImagePlugin, UnidentifiedImageError
from tifffile import PHOTOMETRIC, TiffPage

from model.imaging import depth, kinds, stills
from model.imaging.facts import tiff_facts
from model.imaging.isolated import MAX_PAGES, page_index, pages_after
from model.imaging.picture import Picture
from model.imaging.request import Request
from ticnn.types.errors import BadImage

TiffImagePlugin.READ_LIBTIFF = True  # this module is imported only by helper processes

MOST_SAMPLES = 16  # for each pixel
ORIENTATION = 274
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        self._data = stream.read()
        self._file = kinds.open_tiff(self._data)

    def parts_after(self, part: str) -> list[str]:
        return pages_after(part, len(self._frames))

    def picture(self, request: Request) -> Picture:
        frame = self._frames[page_index(request.part)]
        picture = self._picture(frame, self._file.pages[frame].aspage(), request)
        return replace(picture, has_parts=len(self._frames) > 1)

    @cached_property
    def _frames(self) -> list[int]:
        """The place of each page among the file's pictures, up to one past the limit."""
        pages = enumerate(page.aspage() for page in self._file.pages)
        return list(
            islice((at for at, page in pages if not at or kinds.is_page(page)), MAX_PAGES + 1)
        )

    def _picture(self, frame: int, page: TiffPage, request: Request) -> Picture:
        request.check_size(page.imagewidth, page.imagelength)
        if kinds.has_deep_planes(page):
            with suppress(BadImage):  # libtiff knows more compressions, but drops the low bits
                return self._from_samples(page, request)
        opener = partial(stills.open_header, formats=["TIFF"], frame=frame)
        try:
            return stills.decode(self._data, request, opener=opener)
        except (UnidentifiedImageError, SyntaxError):
            return self._from_samples(page, request)

    def _from_samples(self, page: TiffPage, request: Request) -> Picture:
        is_known = page.photometric in (PHOTOMETRIC.RGB, *_GREY)
        if not is_known or page.samplesperpixel > MOST_SAMPLES or page.imagedepth > 1:
            colours = getattr(page.photometric, "name", page.photometric)
            raise _unsupported(
                f"{page.samplesperpixel} samples of {page.bitspersample} bits as {colours}"
            )
        try:
            planes = page.asarray(squeeze=False)[:, 0]  # (planes, H, W, samples in a plane)
        except (ValueError, NotImplementedError) as error:
            if "imagecodecs" not in str(error):
                raise
            compression = getattr(page.compression, "name", page.compression)
            raise _unsupported(f"{page.bitspersample}-bit samples in {compression}") from error
        values = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, -1)
        colour_count = 1 if page.photometric in _GREY else 3
        has_alpha = bool(page.extrasamples and page.extrasamples[0])
        bits = page.bitspersample if page.iccprofile else None
        image = depth.from_samples(values[..., : colour_count + has_alpha], bits)
        if page.photometric == PHOTOMETRIC.MINISWHITE:
            image = ImageOps.invert(image.convert("L"))
        image.info["icc_profile"] = page.iccprofile
        orientation = int(page.tags.valueof(ORIENTATION, 1))
        picture = stills.finish(image, image.size, request, "image/tiff", orientation)
        return replace(picture, facts=tiff_facts(self._data))


def _unsupported(layout: str) -> BadImage:
    return BadImage(f"A TIFF with {layout} cannot be read. Save it as 8- or 16-bit RGB.")
