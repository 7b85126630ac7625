import io
import pickle
import struct
import subprocess
import sys
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps

from model.budget import MemoryBudget
from model.imaging import Box, Decoder, has_picture_ending
from tests.support.pictures import STORED, difference, drawing, encode, jpeg, oriented
from ticnn.types.errors import BadImage, InvalidInput, TooLarge

PICTURE = drawing(1, (96, 64), shapes=12)
assert has_picture_ending("a.heic")  # which also lets these tests save HEIF
decode = Decoder().decode


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_orientation_comes_out_upright(kind, orientation):
    picture = decode(oriented(PICTURE, orientation, kind))
    assert (picture.width, picture.height) == PICTURE.size
    assert difference(picture.image, PICTURE) < 5
    assert difference(Image.open(io.BytesIO(picture.thumbnail())), PICTURE) < 7


@pytest.mark.parametrize("kind", ["BMP", "GIF", "JPEG2000", "PPM", "TGA", "PCX", "QOI", "SGI"])
def test_other_formats(kind):
    assert difference(decode(encode(PICTURE, kind)).image, PICTURE) < 1


@pytest.mark.parametrize(
    ("mode", "kind"),
    [("P", "PNG"), ("RGBA", "PNG"), ("CMYK", "JPEG"), ("CMYK", "TIFF"), ("LAB", "TIFF")],
)
def test_colour_modes(mode, kind):
    image = PICTURE.quantize() if mode == "P" else PICTURE.convert(mode)
    assert difference(decode(encode(image, kind)).image, PICTURE) < 4


@pytest.mark.parametrize(
    ("dtype", "white", "kind"),
    [
        ("u1", 255, "PNG"),
        ("<u2", 65535, "PNG"),
        ("<u2", 65535, "TIFF"),
        (">u2", 65535, "TIFF"),
        ("<u2", 65535, "PPM"),
        ("i4", 65535, "TIFF"),
        ("f4", 1, "TIFF"),
        ("f4", 255, "TIFF"),
    ],
)
def test_grey_of_any_depth(dtype, white, kind):
    grey = PICTURE.convert("L")
    deep = Image.fromarray((np.asarray(grey) / 255 * white).astype(dtype))
    assert difference(decode(encode(deep, kind)).image, grey.convert("RGB")) < 1


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P", "RGB", "L", "I;16"])
def test_transparency_shows_as_white(mode):
    image = Image.new(mode, (8, 8), 0)
    if mode == "P":
        image.putpalette([0, 0, 0, 9, 9, 9])
    image.paste(
        {"RGBA": (9, 9, 9, 255), "LA": (9, 255), "RGB": (9, 9, 9), "P": 1}.get(mode, 9),
        (0, 0, 4, 8),
    )
    if mode == "I;16":
        image.putpixel((1, 1), 65535)  # or it would be taken for a 12-bit picture
    key = {} if "A" in mode else {"transparency": (0, 0, 0) if mode == "RGB" else 0}
    out = decode(encode(image, "PNG", **key)).image
    assert out.getpixel((7, 0)) == (255, 255, 255)
    assert max(out.getpixel((0, 0))) < 10


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
def test_a_colour_profile_is_applied(kind):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"tXYZ").replace(b"bXYZ", b"rXYZ").replace(b"tXYZ", b"bXYZ")
    stored = Image.merge("RGB", PICTURE.split()[::-1])
    assert difference(stored, PICTURE) > 10
    assert difference(decode(encode(stored, kind, icc_profile=swapped)).image, PICTURE) < 5


def test_a_broken_profile_or_exif_block_is_ignored():
    data = encode(PICTURE, icc_profile=b"nonsense" * 30, exif=b"Exif\0\0II*\0\xff\xff\xff\xff")
    assert difference(decode(data).image, PICTURE) < 4


@pytest.mark.parametrize("kind", ["GIF", "PNG", "WEBP", "TIFF", "MPO"])
def test_the_first_frame_is_taken(kind):
    data = encode(PICTURE, kind, save_all=True, append_images=[ImageOps.invert(PICTURE)])
    assert difference(decode(data).image, PICTURE) < 6


@pytest.mark.parametrize("size", [(30_000, 2), (2, 30_000), (1, 1), (10**6, 1), (1, 10**6)])
def test_long_strips_are_decoded_small(size):
    picture = decode(encode(Image.new("RGB", size, "red"), "PNG"), 160)
    assert (picture.width, picture.height) == size
    assert max(picture.image.size) <= 4096
    assert (picture.pixels(160) == (255, 0, 0)).all()
    assert max(Image.open(io.BytesIO(picture.thumbnail())).size) <= 256


@pytest.mark.parametrize("orientation", [1, 6])
def test_a_strip_keeps_its_look_and_a_box_in_it_keeps_its_detail(orientation):
    strip = drawing(4).resize((20_000, 64))
    strip.paste(PICTURE, (9000, 0))
    data = oriented(strip, orientation, "PNG")
    whole = Image.fromarray(decode(data, 160).pixels(160))
    assert difference(whole, strip.resize((160, 160), Image.Resampling.BILINEAR)) < 1
    assert decode(data, 160, Box(9000, 0, 9096, 64)).image.tobytes() == PICTURE.tobytes()


@pytest.mark.parametrize(("size", "factor"), [((640, 480), 7), ((4000, 200), 3), ((90, 70), 1)])
def test_other_pictures_are_resized_as_stored_descriptors_were(size, factor):
    image = drawing(5, size)
    expected = image.reduce(factor).resize((32, 32), Image.Resampling.BILINEAR)
    assert np.array_equal(decode(encode(image, "PNG"), 32).pixels(32), expected)


USES = {
    "pixels": lambda picture: picture.pixels(32),
    "thumbnail": lambda picture: picture.thumbnail(),
    "crop": lambda picture: picture.crop(Box(0, 0, 9, 9)),
}


@pytest.mark.parametrize("use", USES)
def test_resizing_waits_for_the_decoders_budget(use):
    decoder = Decoder(memory=1000)
    picture = decoder.decode(encode(PICTURE), 32, Box(0, 0, 50, 50))
    with ThreadPoolExecutor(1) as pool:
        with decoder.budget.claim(1000):
            result = pool.submit(USES[use], picture)
            assert not wait([result], timeout=0.05).done
        result.result(timeout=60)
    assert decoder.budget.used == 0


@pytest.mark.parametrize("use", USES)
def test_running_out_of_memory_is_an_error_about_the_picture(use, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    picture = decode(encode(PICTURE))
    monkeypatch.setattr(Image.Image, "resize", fail)
    monkeypatch.setattr(Image.Image, "crop", fail)
    with pytest.raises(TooLarge, match="not enough memory"):
        USES[use](picture)


def test_a_picture_can_be_sent_to_another_process():
    picture = decode(encode(PICTURE))
    assert np.array_equal(pickle.loads(pickle.dumps(picture)).pixels(32), picture.pixels(32))


def test_a_200_megapixel_photo_is_decoded_small():
    picture = decode(encode(Image.new("L", (16320, 12240), 90)), 160)
    assert (picture.width, picture.height) == (16320, 12240)
    assert 160 <= min(picture.image.size) < 640


@pytest.mark.parametrize(
    ("size", "limit"),
    [
        ((18_000, 18_000), "300,000,000 pixels"),
        ((30_000, 30_000), "300,000,000 pixels"),
        ((140_000_000, 1), "1,000,000 pixels a side"),
        ((1, 1_000_001), "1,000,000 pixels a side"),
    ],
)
def test_too_large_a_picture_is_refused_from_the_header(size, limit):
    data = bytearray(encode(PICTURE, "PNG"))
    data[16:24] = struct.pack(">II", *size)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    with pytest.raises(TooLarge, match=limit):
        decode(bytes(data))


@pytest.mark.parametrize(
    ("kind", "options"), [("JPEG", {}), ("JPEG", {"progressive": True}), ("PNG", {}), ("GIF", {})]
)
def test_a_cut_off_file_gives_what_is_there(kind, options):
    data = encode(drawing(2), kind, **options)
    picture = decode(data[: len(data) * 3 // 4])
    top = (0, 0, 320, 100)
    assert "cut short" in picture.warning
    assert difference(picture.image.crop(top), drawing(2).crop(top)) < 5
    assert decode(data).warning is None


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><title>404</title>", "web page"),
        (b"words", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not an image"),
        (jpeg(0)[:200], "damaged"),
    ],
)
def test_what_is_no_picture_is_named(data, cause):
    with pytest.raises(BadImage, match=cause):
        decode(data)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "GIF", "BMP"])
@given(st.lists(st.tuples(st.integers(0, 300), st.integers(0, 255)), max_size=6), st.floats(0, 1))
def test_damage_gives_a_picture_or_a_named_error(kind, changes, kept):
    data = bytearray(encode(PICTURE, kind))
    for place, value in changes:
        data[place % len(data)] = value
    try:
        picture = Decoder(max_pixels=10**6).decode(bytes(data[: int(kept * len(data))]), 32)
    except (BadImage, TooLarge):
        return
    assert picture.pixels(32).shape == (32, 32, 3)


def test_a_box_is_in_upright_pixels_and_keeps_its_detail():
    large = drawing(3, (1600, 1200))
    box = (800, 200, 1000, 400)
    region = decode(oriented(large, 6, "JPEG"), 160, Box(*box))
    assert difference(region.image, large.crop(box)) < 2
    with pytest.raises(InvalidInput, match="1600 x 1200"):
        decode(encode(large), 160, Box(0, 0, 100, 1300))


@pytest.mark.parametrize(
    "text", ["1,2,3", "a,b,c,d", "5,5,5,9", "-1,0,4,4", "0,0,nan,4", "0,0,inf,4"]
)
def test_wrong_boxes(text):
    with pytest.raises(InvalidInput, match="box"):
        Box.parse(text)


def test_endings_in_any_case():
    assert all(map(has_picture_ending, ["a.JPG", "b.Jpeg", "c.HEIC", "d.avif", "e.tif", "f.mpo"]))
    assert not any(map(has_picture_ending, ["a.txt", "b.pdf", "c.eps", "d.mpg", "e.h5", "jpg"]))


def test_threads_stay_within_a_memory_budget():
    budget = MemoryBudget(10)
    held = []
    peaks = []

    def work(size):
        with budget.claim(size):
            held.append(size)
            time.sleep(0.01)
            peaks.append(tuple(held))
            held.remove(size)

    threads = [threading.Thread(target=work, args=[size]) for size in (4, 4, 99, 4, 7, 3, 99, 2)]
    for step in ("start", "join"):
        for thread in threads:
            getattr(thread, step)()
    assert len(peaks) == 8
    assert all(sum(peak) <= 10 or peak == (99,) for peak in peaks)


def test_without_its_package_heic_is_named_and_not_passed_over():
    program = """
import sys
sys.modules["pillow_heif"] = None
from model.imaging import Decoder, has_picture_ending
print(has_picture_ending("a.heic"))
Decoder().decode(sys.stdin.buffer.read())
"""
    data = encode(drawing(0, (64, 64)), "HEIF")
    done = subprocess.run([sys.executable, "-c", program], input=data, capture_output=True)
    assert (done.stdout.strip(), b"needs the package pillow-heif" in done.stderr) == (b"True", True)
