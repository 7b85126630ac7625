"""Photoshop files show their flattened picture, whatever else they hold."""

import io
import struct

import numpy as np
import pytest
from PIL import Image
from psd_tools import PSDImage
from psd_tools.api.layers import PixelLayer
from psd_tools.constants import Resource

from model.imaging import Decoder, has_picture_ending
from tests.support.media import exif, linear_light, xmp
from tests.support.pictures import difference, drawing
from ticnn.types.errors import TooLarge

PICTURE = drawing(1, (48, 32), shapes=12)
RGB = np.moveaxis(np.asarray(PICTURE), 2, 0)
HALF = np.broadcast_to(np.arange(48) < 24, (1, 32, 48)).astype(np.uint8) * 255
GREY, COLOUR, CMYK = 1, 3, 4
SELECTION = {1006: b"\x09Selection"}


def psd(channels, mode=COLOUR, version=1, resources=None):
    count, height, width = channels.shape
    header = struct.pack(
        ">4sH6xHIIHH", b"8BPS", version, count, height, width, 8 * channels.itemsize, mode
    )
    blocks = b"".join(
        struct.pack(">4sHxxI", b"8BIM", key, len(body)) + body + bytes(len(body) % 2)
        for key, body in (resources or {}).items()
    )
    no_layers = bytes(4 * version)
    return (
        header
        + struct.pack(">II", 0, len(blocks))
        + blocks
        + no_layers
        + b"\0\0"
        + channels.tobytes()
    )


def seen(data):
    return Decoder().decode(data).image


FILES = {
    "a saved selection": lambda: psd(np.vstack([RGB, HALF]), resources=SELECTION),
    "two more channels": lambda: psd(np.vstack([RGB, HALF, HALF]), resources=SELECTION),
    "16 bits": lambda: psd((RGB * np.uint16(257)).astype(">u2")),
    "32 bits": lambda: psd(linear_light(RGB).astype(">f4")),
    "PSB": lambda: psd(RGB, version=2),
    "CMYK and a selection": lambda: psd(
        np.vstack([RGB, HALF | 255, HALF]), CMYK, resources=SELECTION
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_it_shows_the_plain_picture(kind):
    assert difference(seen(FILES[kind]()), PICTURE) < 0.5


def test_a_dark_16_bit_file_stays_dark():
    assert seen(psd(np.full((1, 4, 4), 10 * 257 + 3, ">u2"), GREY)).getpixel((0, 0)) == (10, 10, 10)


def test_transparency_is_not_applied_twice():
    """Half-transparent black is saved as grey, since the flattened picture lies on white."""
    marked = SELECTION | {1053: struct.pack(">I", 0)}
    assert seen(psd(np.full((4, 4, 4), 128, "u1"), resources=marked)).getpixel((0, 0)) == (128,) * 3
    white_shape = np.vstack([RGB | 255, HALF])
    assert seen(psd(white_shape, resources=marked)).getpixel((40, 0)) == (64, 64, 64)


def test_layers_are_drawn_if_no_flattened_picture_was_saved():
    document = PSDImage.frompil(Image.new("RGB", PICTURE.size, "white"))
    PixelLayer.frompil(PICTURE, document)
    document.image_resources.get_data(Resource.VERSION_INFO).has_composite = False
    out = io.BytesIO()
    document._record.write(out)  # `save` would flatten it
    assert difference(seen(out.getvalue()), PICTURE) < 0.5


def test_its_tags_are_read_and_its_size_is_checked():
    iptc = b"\x1c\x02\x78\x00\x06Poster"
    data = psd(RGB, resources={1028: iptc, 1058: exif()[6:], 1060: xmp("draft")})
    facts = Decoder().decode(data).facts
    assert [facts[key] for key in ("caption", "camera", "keywords")] == [
        "Poster",
        "NIKON D750",
        ["draft"],
    ]
    with pytest.raises(TooLarge, match="48 x 32"):
        Decoder(max_pixels=100).decode(data[:26])
    assert has_picture_ending("a.PSB")


def test_the_reported_files_look_like_their_reference(data):
    paths = list(data.glob("cases/psd/*.ps?"))
    reference = Image.open(data / "cases/psd/reference.png").convert("RGB")
    assert [difference(seen(path), reference) for path in paths] == [0] * 6
