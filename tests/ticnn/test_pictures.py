"""Every form of a picture decodes to the pixels that its file would give."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from PIL import Image

import ticnn
from model.imaging import Decoder
from tests.support.pictures import difference, drawing, jpeg
from ticnn.pictures import file_bytes

SIDES = st.integers(1, 9)


def decoded(picture):
    return Decoder().decode(file_bytes(picture)).image


@given(arrays(np.uint8, st.tuples(SIDES, SIDES, st.just(3))))
def test_an_array_of_any_type_and_layout_keeps_its_pixels(pixels):
    for form in (
        pixels,
        pixels / 255,
        (pixels / 255).astype(np.float32),
        pixels.astype(np.int64),
        pixels.astype(np.uint16) * 257,
        np.asfortranarray(pixels),
        np.ascontiguousarray(pixels[..., ::-1])[..., ::-1],
        np.dstack([pixels, np.full(pixels.shape[:2], 255, np.uint8)]),
    ):
        assert np.array_equal(decoded(form), pixels)
    for grey in pixels[..., 0], pixels[..., :1]:
        assert np.array_equal(decoded(grey), pixels[..., [0, 0, 0]])


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "RGBX", "CMYK", "YCbCr", "HSV"])
def test_a_pillow_image_of_any_mode(mode):
    image = drawing(1).convert(mode)
    assert difference(decoded(image), image.convert("RGB")) < 1


@pytest.mark.parametrize(
    "name",
    [
        "exif-turned.JPG",
        "exif-mirrored.jpeg",
        "exif-broken.jpg",
        "cmyk.jpg",
        "grey-16bit.png",
        "cutout-alpha.png",
        "scan.tiff",
        "animated.png",
    ],
)
def test_an_opened_file_looks_as_the_file_does(data, name):
    path = data / "awkward" / name
    with Image.open(path) as image:
        assert difference(decoded(image), decoded(path)) < 1


def test_a_buffer_is_read_from_its_start():
    buffer = io.BytesIO()
    buffer.write(jpeg(1))
    assert file_bytes(buffer) == jpeg(1)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (np.zeros((3, 64, 64), np.uint8), "moveaxis"),
        (np.zeros((2, 8, 8, 3), np.uint8), r"not \(2, 8, 8, 3\)"),
        (np.zeros(512, np.float32), r"not \(512,\)"),
        (np.zeros((0, 8, 3), np.uint8), "shape"),
        (np.full((8, 8, 3), 200.0), "between 0 and 1"),
        (np.full((8, 8), np.nan), "nan"),
        (np.full((8, 8), -1), "between 0 and 255"),
        (np.full((8, 8), "a"), "numbers"),
        (io.StringIO("text"), "'rb'"),
        ("https://example.invalid/a.jpg", "does not fetch"),
        (np.int64(17), "similar"),
        (None, "NoneType"),
    ],
)
def test_what_is_no_picture_is_refused(picture, cause):
    with pytest.raises(ticnn.InvalidInput, match=cause):
        file_bytes(picture)
