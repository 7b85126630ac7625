"""Photoshop's PSD and PSB files, as the flattened picture that is saved beside the layers."""

from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageChops
from psd_tools import PSDImage
from psd_tools.constants import ColorMode, Resource, Tag
from psd_tools.psd import PSD
from psd_tools.psd.header import FileHeader

from model.imaging import hdr, stills
from model.imaging.colour import to_srgb
from model.imaging.facts import block_facts
from model.imaging.picture import Picture, Pixels
from model.imaging.request import Request
from ticnn.types.errors import BadImage

MEDIA_TYPE = "image/vnd.adobe.photoshop"
# The other modes, such as duotone, are shown by their first channel, in grey.
_MODES = {ColorMode.RGB: "RGB", ColorMode.CMYK: "CMYK", ColorMode.LAB: "LAB"}
_TAGS = (Resource.EXIF_DATA_1, Resource.IPTC_NAA, Resource.XMP_METADATA)
_TRANSPARENCY_MARKS = (
    Tag.SAVING_MERGED_TRANSPARENCY,
    Tag.SAVING_MERGED_TRANSPARENCY16,
    Tag.SAVING_MERGED_TRANSPARENCY32,
)


class Reader:
    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def parts_after(self, part: str) -> list[str]:
        return []

    def picture(self, request: Request) -> Picture:
        self._stream.seek(0)
        header = FileHeader.read(self._stream)
        request.check_size(header.width, header.height)
        self._stream.seek(0)
        file = PSD.read(self._stream)
        version = file.image_resources.get_data(Resource.VERSION_INFO)
        image = _flattened(file) if not version or version.has_composite else _composed(file)
        picture = stills.finish(image, image.size, request, MEDIA_TYPE)
        return replace(picture, facts=block_facts(*map(file.image_resources.get_data, _TAGS)))


def _flattened(file: PSD) -> Image.Image:
    header = file.header
    mode = _MODES.get(header.color_mode, "L")
    colours = Image.getmodebands(mode)
    channels: Any = file.image_data.get_data(header)
    alpha = None
    if len(channels) > colours and _has_transparency(file):
        alpha = _samples(channels[colours], header)
    bands = []
    for channel in channels[:colours]:
        values = _samples(channel, header)
        if alpha is not None and mode != "LAB":
            values = (values + alpha - 1) / np.maximum(alpha, 1e-6)  # it is saved over white
        if header.depth == 32:  # such samples are linear light
            values = hdr.srgb_encoded(values.clip(0, 1))
        bands.append(Image.fromarray(_eight_bits(values)))
    image = Image.merge(mode, bands)
    profile = None if header.depth == 32 else file.image_resources.get_data(Resource.ICC_PROFILE)
    if header.color_mode == ColorMode.INDEXED:
        image.putpalette(file.color_mode_data.interleave())
        image = image.convert("RGB")
    elif mode == "CMYK":
        image = ImageChops.invert(image)
    if alpha is not None:
        if mode in ("CMYK", "LAB"):  # Pillow has no alpha in these modes
            image = to_srgb(image, profile)
            profile = None
        image.putalpha(Image.fromarray(_eight_bits(alpha)))
    image.info["icc_profile"] = profile
    return image


def _samples(channel: bytes, header: FileHeader) -> NDArray[Any]:
    """(H, W), with white at 1."""
    if header.depth == 1:
        rows = np.frombuffer(channel, np.uint8).reshape(header.height, -1)
        return np.unpackbits(~rows, axis=1, count=header.width).astype(np.float32)
    stored, white = {8: ("u1", 255), 16: (">u2", 65535), 32: (">f4", 1)}[header.depth]
    values = np.frombuffer(channel, stored).astype(np.float32) / np.float32(white)
    np.nan_to_num(values, copy=False)
    return np.reshape(values, (header.height, header.width))


def _eight_bits(values: NDArray[Any]) -> Pixels:
    return np.asarray((255 * values.clip(0, 1)).round(), np.uint8)


def _has_transparency(file: PSD) -> bool:
    """Whether the channel after the colours is that, and not a saved selection or a spot colour."""
    layers = file.layer_and_mask_information
    if any(mark in (layers.tagged_blocks or ()) for mark in _TRANSPARENCY_MARKS):
        return True
    identifiers = file.image_resources.get_data(Resource.ALPHA_IDENTIFIERS)
    if identifiers and identifiers[0] == 0:
        return True
    lists = [layers.layer_info]
    if layers.tagged_blocks:  # deeper files keep their layers there
        lists += map(layers.tagged_blocks.get_data, (Tag.LAYER_16, Tag.LAYER_32))
    counts = [each.layer_count for each in lists if each and each.layer_count]
    if counts:
        return counts[0] < 0  # the format says so by the sign of the number of layers
    # Other programs write flat RGBA, and say nothing about the fourth channel.
    descriptions = (Resource.ALPHA_NAMES_PASCAL, Resource.ALPHA_NAMES_UNICODE)
    return not (identifiers or any(map(file.image_resources.get_data, descriptions)))


def _composed(file: PSD) -> Image.Image:
    """Without "Maximize Compatibility", Photoshop saves only the layers."""
    try:
        return PSDImage(file).composite()
    except ImportError as error:  # shapes, gradients and effects need further packages
        raise BadImage(
            "The Photoshop file has no flattened picture, and its layers cannot be drawn. "
            "Save it with Maximize Compatibility."
        ) from error
