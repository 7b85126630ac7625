"""Telling by their content the files that are read in a process of their own."""

import io
import logging
import re
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tifffile import TiffFile, TiffPage

# Each is the name of its reader's module in this package.
JPEG_XL = "jpeg_xl"
PDF = "pdf"
PSD = "psd"
RAW = "raw"
TIFF = "tiff"
VIDEO = "video"

HEAD_BYTES = 2048  # enough of a file's start to recognise a video or a PDF
TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
YCBCR = 6  # a photometric interpretation
SENSOR_DATA = (32803, 34892)  # two more: behind a colour filter, and linear

_SIGNATURES = {
    JPEG_XL: re.compile(rb"\xff\x0a|\0\0\0\x0cJXL "),
    PDF: re.compile(rb"[\t\n\r -~\xef\xbb\xbf]{0,1024}?%PDF-"),
    PSD: re.compile(rb"8BPS"),
    # CR2, CR3, CRW, RAF, ORF, RW2, MRW and IIQ. The other makes are TIFF files.
    RAW: re.compile(
        rb"II\*\0.{4}(CR|IIII)|.{4}ftypcrx |.{6}HEAPCCDR|FUJIFILM|IIR[OS]|MMOR|IIU\0|\0MRM",
        re.DOTALL,
    ),
}
# FFmpeg's name for each container, and its media type. It is never left to guess: among its
# formats are playlists, which name other files and URLs.
_CONTAINERS = {
    rb".{4}(ftyp(?!hei|hev|avi|mif|msf)|moov|mdat|wide|free)": ("mov", "video/mp4"),
    rb"\x1a\x45\xdf\xa3.{0,40}webm": ("matroska", "video/webm"),
    rb"\x1a\x45\xdf\xa3": ("matroska", "video/x-matroska"),
    rb"RIFF.{4}AVI ": ("avi", "video/x-msvideo"),
    rb"\0\0\x01\xba": ("mpeg", "video/mpeg"),
    rb"(?!GIF8)(G.{187}){4}|(.{4}G.{187}){4}": ("mpegts", "video/mp2t"),
    rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11": ("asf", "video/x-ms-wmv"),
    rb"FLV\x01": ("flv", "video/x-flv"),
    rb"OggS\0": ("ogg", "video/ogg"),
}
_COMMON = (b"\xff\xd8\xff", b"\x89PNG", b"BM")


def isolated_kind(data: bytes) -> str | None:
    """None for a file that Pillow reads by itself, or that nothing reads."""
    if data.startswith(_COMMON):
        return None
    for kind, signature in _SIGNATURES.items():
        if signature.match(data):
            return kind
    if data.startswith(TIFF_SIGNATURES):
        return _kind_of_tiff(data)
    return VIDEO if video_container(data) else None


def is_read_by_path(head: bytes) -> bool:
    """Whether a file that starts with these `HEAD_BYTES` is a video or a PDF.

    Give the decoder such a file's path. It then reads only the parts that it needs.
    """
    return not head.startswith(TIFF_SIGNATURES) and isolated_kind(head) in (PDF, VIDEO)


def video_container(data: bytes) -> tuple[str, str] | None:
    found = (names for start, names in _CONTAINERS.items() if re.match(start, data, re.DOTALL))
    return next(found, None)


def open_tiff(data: bytes) -> "TiffFile":
    import tifffile

    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # its messages name no file
    # It would otherwise index every page of these microscopy formats at once.
    return tifffile.TiffFile(io.BytesIO(data), is_lsm=False, is_ndpi=False, is_scanimage=False)


def is_page(page: "TiffPage") -> bool:
    """A TIFF may also hold previews and masks."""
    return not (page.is_reduced or page.is_mask)


def has_deep_planes(page: "TiffPage") -> bool:
    return page.planarconfig == 2 and page.samplesperpixel > 1 and page.bitspersample > 8


@cache
def _has_tifffile() -> bool:
    return find_spec("tifffile") is not None  # training also runs where only Pillow is installed


def _kind_of_tiff(data: bytes) -> str | None:
    if not _has_tifffile():
        return None
    with suppress(Exception), open_tiff(data) as file:  # Pillow then says what is wrong
        first = file.pages.first
        nested = [page.aspage() for page in first.pages or ()]
        if first.is_dng or any(page.photometric in SENSOR_DATA for page in [first, *nested]):
            return RAW
        # Pillow misreads these unless it leaves them to libtiff, which is a global setting.
        if has_deep_planes(first) or (first.photometric == YCBCR and first.compression == 1):
            return TIFF
        if any(is_page(page.aspage()) for page in file.pages if page.offset != first.offset):
            return TIFF
    return None
