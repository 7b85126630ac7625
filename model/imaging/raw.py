"""A camera's RAW file: its embedded preview if that is large enough, else developed by LibRaw."""

import io
from contextlib import suppress
from dataclasses import replace
from typing import BinaryIO

import rawpy
from PIL import Image

from model.imaging import stills
from model.imaging.facts import exif, facts_of, tiff_facts
from model.imaging.facts.values import Facts, merged
from model.imaging.loading import request_reduced_size
from model.imaging.orientation import SIDEWAYS
from model.imaging.picture import Picture
from model.imaging.request import Request
from ticnn.types.errors import BadImage

MEDIA_TYPE = "image/x-dcraw"
PREVIEW_SIDE = 720  # a preview is large enough with this short side, or with half the sensor's
SAME_SHAPE = 0.02
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, by LibRaw's `flip`
_CR3_HEADER_BYTES = 1 << 18


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        self._data = stream.read()

    def parts_after(self, part: str) -> list[str]:
        return []

    def picture(self, request: Request) -> Picture:
        try:
            with rawpy.imread(io.BytesIO(self._data)) as raw:
                return self._picture(raw, request)
        except rawpy.LibRawFileUnsupportedError as error:
            raise BadImage(
                "LibRaw does not know this RAW file's camera or compression, or the file is "
                "damaged. Convert it to DNG or JPEG."
            ) from error
        except rawpy.LibRawError as error:
            raise BadImage(
                "The RAW file is damaged or cut short. Restore it from a copy."
            ) from error

    def _picture(self, raw: rawpy.RawPy, request: Request) -> Picture:
        preview = _preview(raw)
        sizes = raw.sizes
        size = (sizes.width, sizes.height)
        request.check_size(*size)
        orientation = _ORIENTATIONS[sizes.flip & 7]
        facts = merged(self._facts(), facts_of(preview) if preview else {})
        if preview and min(preview.size) >= min(PREVIEW_SIDE, min(size) / 2):
            request.check_size(*preview.size)
            if orientation in SIDEWAYS and preview.height > preview.width and size[0] > size[1]:
                orientation = 1  # the camera has turned it already
                size = size[::-1]
            if abs(preview.width * size[1] / (preview.height * size[0]) - 1) > SAME_SHAPE:
                size = preview.size
            request_reduced_size(preview, request.whole_side(*size))
            with suppress(OSError):  # the sensor's data may be whole all the same
                picture = stills.finish(preview, size, request, MEDIA_TYPE, orientation)
                return replace(picture, facts=facts)
            orientation = _ORIENTATIONS[sizes.flip & 7]
            size = (sizes.width, sizes.height)
        half = request.scale(*size) <= 0.5
        pixels = raw.postprocess(use_camera_wb=True, half_size=half, user_flip=0)
        picture = stills.finish(Image.fromarray(pixels), size, request, MEDIA_TYPE, orientation)
        return replace(picture, facts=facts)

    def _facts(self) -> Facts:
        data = self._data
        if data[4:8] == b"ftyp":
            # CR3 has the main, the EXIF and the GPS tags in three boxes, each laid out as a TIFF.
            header = data[:_CR3_HEADER_BYTES]
            boxes = [header.partition(name)[2] for name in (b"CMT1", b"CMT2", b"CMT4")]
            with suppress(Exception):  # broken tags do not spoil the pixels
                return exif.from_tags(*map(exif.tags_of, boxes))
            return {}
        # ORF and RW2 are TIFF files but for their signature.
        signature = b"II*\0" if data.startswith(b"II") else b"MM\0*"
        return tiff_facts(signature + data[4:])


def _preview(raw: rawpy.RawPy) -> Image.Image | None:
    with suppress(rawpy.LibRawError, OSError):
        thumbnail = raw.extract_thumb()
        if isinstance(thumbnail.data, bytes):
            return stills.open_header(thumbnail.data, ["JPEG"])
        return Image.fromarray(thumbnail.data.squeeze())
    return None
