"""RAW, JPEG XL, PDF and rare layouts give the right picture, or the true reason."""

import io
import os
import signal
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import cv2
import numpy as np
import pypdfium2
import pytest
import tifffile
from PIL import Image, ImageCms, ImageDraw

from model.imaging import HEAD_BYTES, Box, Decoder, is_read_by_path
from model.imaging.isolated import pool
from tests.support.media import dng, hdr_coded, likeness, pdf, tiff, video
from tests.support.pictures import STORED, difference, drawing, encode
from ticnn.types.errors import BadImage, TooLarge

DECODER = Decoder()
PIXELS = np.asarray(drawing(1))
DEEP = PIXELS.astype(np.uint16)


def seen(data, **options):
    return DECODER.decode(data, **options).image


def planes(samples, **options):
    return tiff(np.moveaxis(samples, 2, 0), planarconfig="separate", **options)


def by_opencv(ending, samples):
    return cv2.imencode(ending, samples[..., ::-1])[1].tobytes()


LAYOUTS = {
    "planar 16-bit": lambda: planes(DEEP * 257),
    "planar 12-bit, deflated": lambda: planes(DEEP * 16, compression="zlib"),
    "float": lambda: tiff((PIXELS / 255).astype(np.float32)),
    "half float, planar": lambda: planes((PIXELS / 255).astype(np.float16)),
    "big-endian BigTIFF": lambda: tiff(PIXELS, bigtiff=True, byteorder=">"),
    "YCbCr": lambda: encode(drawing(1).convert("YCbCr"), "TIFF"),
    "10 bits in a TIFF": lambda: tiff(DEEP * 4),
    "10 bits, big-endian": lambda: tiff(DEEP * 4, byteorder=">"),
    "12 bits in LZW": lambda: by_opencv(".tif", DEEP * 16),
    "12 bits in a PNG": lambda: by_opencv(".png", DEEP * 16),
    "12 bits with alpha": lambda: tiff(np.dstack([DEEP * 16, np.full((240, 320), 65535, "u2")])),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_rare_layout_gives_the_plain_picture(layout):
    picture = DECODER.decode(LAYOUTS[layout]())
    assert difference(picture.image, drawing(1)) < 1.5
    assert picture.warning is None


def with_chunk(png, kind, body):
    chunk = struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
    return png[:33] + chunk + png[33:]


SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
DARK = DEEP * 15
DARK_FILES = {
    "a PNG marked as sRGB": lambda: with_chunk(by_opencv(".png", DARK), b"sRGB", b"\0"),
    "a PNG with a gamma": lambda: with_chunk(by_opencv(".png", DARK), b"gAMA", (45455).to_bytes(4)),
    "a PNG with code points": lambda: with_chunk(by_opencv(".png", DARK), b"cICP", b"\1\x0d\0\1"),
    "a TIFF with a profile": lambda: tiff(DARK, iccprofile=SRGB),
    "a planar TIFF with a profile": lambda: planes(DARK, iccprofile=SRGB),
    "widened from 8 bits": lambda: tiff((DARK >> 8) * 257),
}


@pytest.mark.parametrize("kind", DARK_FILES)
def test_a_dark_16_bit_picture_stays_dark(kind):
    assert difference(seen(DARK_FILES[kind]()), Image.fromarray((DARK >> 8).astype("u1"))) < 1


@pytest.mark.parametrize(
    ("kind", "body", "black", "white"),
    [
        (b"cICP", bytes([9, 16, 0, 1]), 0, 65535),
        (b"cICP", bytes([9, 16, 0, 0]), 16 << 8, 235 << 8),
        (b"cICP", bytes([9, 18, 0, 1]), 0, 65535),
        (b"iCCP", b"ITUR_2100_PQ_FULL\0\0" + zlib.compress(SRGB), 0, 65535),
    ],
    ids=["PQ", "PQ in narrow range", "HLG", "PQ by its profile's name"],
)
def test_an_hdr_png_looks_like_its_ordinary_picture(kind, body, black, white):
    ordinary = drawing(1).point(lambda value: 0.85 * value)
    samples = black + (white - black) * hdr_coded(ordinary, is_pq=body[1] != 18)
    data = with_chunk(by_opencv(".png", samples.astype(np.uint16)), kind, body)
    assert difference(seen(data), ordinary) < 3


def test_a_tiff_that_cannot_be_read_says_why():
    cube = tiff(np.zeros((8, 8, 40), np.float32), photometric="minisblack", planarconfig="contig")
    with pytest.raises(BadImage, match="40 samples of 32 bits"):
        seen(cube)


def test_the_reported_files_look_like_their_references(data):
    cases = data / "cases"
    pairs = [(path, path.with_name("reference.png")) for path in cases.glob("tiff-layouts/*.tif")]
    pairs += [
        (path, path.with_name(f"{path.name[:2]}.jpg")) for path in cases.glob("hdr-pq/*.heic")
    ]
    pairs += [
        (path, path.with_name(f"{path.name.replace('.', '-')}-export.png"))
        for path in cases.glob("dark16/*")
        if "export" not in path.name and path.suffix != ".json"
    ]
    assert len(pairs) == 13
    for path, reference in pairs:
        assert difference(seen(path.read_bytes()), Image.open(reference).convert("RGB")) < 5, path
    for path in [*cases.glob("twelve-bit/*"), *cases.glob("white-logos/*")]:
        grey = np.asarray(seen(path.read_bytes()).convert("L"))
        assert grey.std() > 20, path


@pytest.mark.parametrize(("colour", "corner"), [("white", 64), ("black", 255), ("yellow", 255)])
def test_only_a_white_shape_gets_a_dark_backdrop(colour, corner):
    logo = Image.new("RGBA", (200, 200))
    ImageDraw.Draw(logo).ellipse((40, 40, 160, 160), colour)
    assert seen(encode(logo, "PNG")).getpixel((0, 0)) == (corner,) * 3


def test_a_white_product_with_an_outline_stays_on_white():
    mug = Image.new("RGBA", (200, 200))
    ImageDraw.Draw(mug).ellipse((40, 40, 160, 160), "white", "grey", 4)
    assert seen(encode(mug, "PNG")).getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("orientation", [1, 6])
def test_an_avif_is_cropped_and_then_turned(orientation):
    stored = STORED[orientation](PIXELS)
    tags = Image.Exif()
    tags[0x0112] = orientation
    data = encode(Image.fromarray(stored), "AVIF", icc_profile=bytes(28), quality=90, exif=tags)
    # A crop takes the place of the profile, the fourth property, and must be marked as essential.
    crop = b"clap" + struct.pack(">IIIIiIiI", 100, 1, 80, 1, -20, 1, 10, 1)
    cropped = data.replace(b"colrprof" + bytes(28), crop).replace(b"\x83\x04", b"\x83\x84", 1)
    top = (stored.shape[0] - 80) // 2 + 10
    left = (stored.shape[1] - 100) // 2 - 20
    expected = np.rot90(stored[top : top + 80, left : left + 100], -1 if orientation == 6 else 0)
    picture = DECODER.decode(cropped)
    assert (picture.height, picture.width) == expected.shape[:2]
    assert difference(picture.image, Image.fromarray(expected)) < 6


def jpeg_xl(image, **options):
    """In another process, so that the plugin is not registered in this one."""
    script = "import io, sys, pillow_jxl; from PIL import Image; out = io.BytesIO(); "
    script += "image = Image.open(io.BytesIO(sys.stdin.buffer.read())); "
    script += (
        f"image.save(out, 'JXL', effort=1, **{options}); sys.stdout.buffer.write(out.getvalue())"
    )
    command = [sys.executable, "-c", script]
    return subprocess.run(command, input=image, capture_output=True, check=True).stdout


@pytest.mark.parametrize("container", [False, True])
def test_jpeg_xl_is_read_and_refused_by_its_header(container):
    data = jpeg_xl(encode(drawing(1, (301, 203)), "PNG"), lossless=True, use_container=container)
    assert difference(seen(data), drawing(1, (301, 203))) == 0
    with pytest.raises(TooLarge, match="301 x 203"):
        Decoder(max_pixels=1000).decode(data[:80])


def test_jpeg_xl_in_cmyk_or_premultiplied_has_its_true_colours():
    """libjxl 0.11 wrote these files. The three pixels in CMYK are paper, black ink and cyan."""

    def row(name):
        return np.asarray(seen(Path(__file__).with_name("files") / name), int)[0]

    paper, black, (red, green, _) = row("cmyk.jxl")
    assert (paper.min() > 250, black.mean() < 25, green - red > 50) == (True, True, True)
    transparent_cyan = [255, 255, 255]
    expected = [transparent_cyan, black, paper]
    assert np.abs(row("cmyk-alpha-14-bit-mirrored.jxl") - expected).max() <= 1
    expected = [[10, 20, 30], [255, 255, 255], [100 + 127, 0 + 127, 50 + 127]]
    assert np.abs(row("premultiplied-mirrored.jxl") - expected).max() <= 1


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize(("preview", "shown"), [((320, 240), 2), ((80, 60), 1)])
def test_a_raw_file_is_upright_and_uses_only_a_large_preview(orientation, preview, shown):
    def stored(image):
        return Image.fromarray(STORED[orientation](np.asarray(image)))

    data = dng(stored(drawing(1)), stored(drawing(2).resize(preview)), orientation)
    picture = DECODER.decode(data, 64)
    assert (picture.width, picture.height, picture.facts) == (320, 240, {"camera": "Acme One"})
    assert likeness(picture.image, drawing(shown)) > 0.9


def test_every_page_is_a_part_and_a_preview_is_none():
    pages = io.BytesIO()
    with tifffile.TiffWriter(pages) as file:
        for seed in 1, 2, 3:
            file.write(np.asarray(drawing(seed)))
            file.write(np.asarray(drawing(seed).reduce(4)), subfiletype=1)
    for data in pdf(1, 2, 3), pages.getvalue():
        assert list(DECODER.later_parts(data)) == ["page=2", "page=3"]
        for seed, part in (1, ""), (3, "page=3"), (2, "page=2"):
            assert likeness(seen(data, part=part), drawing(seed)) > 0.99
    corner = seen(pdf(1, 2, 3), side=64, box=Box(0, 0, 160, 120), part="page=2")
    assert likeness(corner, drawing(2).crop((0, 0, 160, 120))) > 0.99
    assert not DECODER.decode(pdf(1)).has_parts


def blank_pdf(pages, size):
    document = pypdfium2.PdfDocument.new()
    for _ in range(pages):
        document.new_page(*size).close()
    out = io.BytesIO()
    document.save(out)
    return out.getvalue()


def test_a_pdf_is_held_to_its_limits():
    poster = DECODER.decode(blank_pdf(1, (14_000, 7_000)), 64)
    assert (poster.width, poster.height) == (4096, 2048)
    with pytest.raises(TooLarge, match="10,000 pages"):
        seen(blank_pdf(10_001, (10, 10)))


def test_a_path_gives_what_its_bytes_give_even_after_an_edit(tmp_path):
    path = tmp_path / "concat:é.bin"
    files = video((1, 0.5), (2, 0.5)), pdf(1, 2), pdf(3, 2, 1), tiff(PIXELS), encode(drawing(2))
    assert [is_read_by_path(data[:HEAD_BYTES]) for data in files] == [True] * 3 + [False] * 2
    for data in files:
        expected = [DECODER.decode(data), *DECODER.rest_of(data)]
        path.write_bytes(data)
        assert [DECODER.decode(path), *DECODER.rest_of(path)] == expected
    with pytest.raises(FileNotFoundError):
        seen(tmp_path / "gone.mp4")


def test_damage_gives_a_picture_or_a_named_error():
    rng = np.random.default_rng(0)
    files = pdf(1, 2), video((1, 0.5), (2, 0.5)), dng(drawing(1), drawing(2)), planes(DEEP * 257)
    refused = 0
    for whole in files:
        for trial in range(8):
            data = np.frombuffer(whole, np.uint8).copy()
            data[rng.integers(12, len(data), 40)] = rng.integers(256, size=40)
            cut = data[: rng.integers(12, len(data)) if trial % 2 else None].tobytes()
            try:
                for part in ["", *DECODER.later_parts(cut)]:
                    assert seen(cut, side=32, part=part).mode == "RGB"
            except (BadImage, TooLarge):
                refused += 1
    assert 0 < refused < 8 * len(files)


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [("SIGSEGV", BadImage, "crashed"), ("SIGSTOP", TooLarge, "longer than the limit")],
)
def test_a_reader_that_crashes_or_hangs_fails_one_file(monkeypatch, fault, error, words):
    ask = pool._Process.ask

    def faulty(process, *arguments):
        process.child.send_signal(signal.Signals[fault])
        return ask(process, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(pool._Process, "ask", faulty)
        patch.setattr(pool, "ANSWER_SECONDS", 0.3 if fault == "SIGSTOP" else 60)
        with pytest.raises(error, match=words):
            seen(pdf(1))
    assert likeness(seen(pdf(1)), drawing(1)) > 0.99
