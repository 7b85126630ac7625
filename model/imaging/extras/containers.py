"""Extras in the segments and chunks of JPEG, PNG, WebP and GIF files, and after their end."""

import re
import struct

from model.imaging.extras.editors import photoshop_paths
from model.imaging.extras.names import Extra, Found

SMALL = 256  # bytes. An unknown segment or chunk of this size is taken for a setting or a note

_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd8\xff]")  # but for those that have no length
_JPEG_END = 0xD9
_JPEG_APPLICATIONS = range(0xE0, 0xF0)
_JPEG_METADATA = (
    *(b"JFIF\0", b"JFXX\0", b"Exif\0", b"ICC_PROFILE\0", b"MPF\0", b"Adobe", b"Ducky"),
    b"http://ns.adobe.com/xap/1.0/\0",
)
_PNG_USUAL = (
    b"IHDR PLTE IDAT tRNS cHRM gAMA iCCP sBIT sRGB bKGD hIST pHYs sPLT tIME eXIf acTL fcTL fdAT"
).split()
_PNG_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_PNG_METADATA = (b"XML:com.adobe.xmp\0", b"Raw profile type", b"Description\0", b"Comment\0")
_WEBP_USUAL = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP ")

# What data of no usual kind is called, by the first of these patterns that it contains.
_NAMES = {
    rb"ftyp(?:mp4|iso|qt  |avc1|3gp|M4V)": Extra.VIDEO,
    rb"hdrgm:|HDRGainMap|hdrgainmap|iso:ts:21496": Extra.GAIN_MAP,
    rb"GDepth:|depthData|DepthMap|photos/dd/1\.0": Extra.DEPTH_MAP,
    rb"c2pa": Extra.SIGNATURES,
    rb"WAVEfmt |GAudio:": Extra.SOUND,
    rb"\A\xff\xd8\xff": Extra.PICTURES,
}


def jpeg(data: bytes) -> Found:
    unknown = []
    at = 2
    while marker := _JPEG_MARKER.search(data, at):
        code = marker[0][1]
        at = marker.end()
        if code == _JPEG_END:
            yield from appended(data[at:])
            break
        length = int.from_bytes(data[at : at + 2])
        body = data[at + 2 : at + length]
        at += length
        if code not in _JPEG_APPLICATIONS:
            continue
        if body.startswith(b"Photoshop 3.0\0"):
            yield from photoshop_paths(body)
        elif not body.startswith(_JPEG_METADATA) or b"GDepth:Data" in body:
            unknown.append(body)
    yield from embedded(b"".join(unknown))


def png(data: bytes) -> Found:
    yield Extra.BITS, data[24:25]
    at = 8
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        start = at + 8
        at = start + length + 4
        if kind == b"IEND":
            yield from appended(data[at:])
            break
        is_metadata = kind in _PNG_TEXTS and data.startswith(_PNG_METADATA, start)
        if kind not in _PNG_USUAL and not is_metadata:  # an editor's layers, or a diagram's source
            yield from embedded(data[start : start + length])


def webp(data: bytes) -> Found:
    end = 8 + int.from_bytes(data[4:8], "little")
    at = 12
    while at + 8 <= min(end, len(data)):
        kind, length = struct.unpack_from("<4sI", data, at)
        if kind not in _WEBP_USUAL:
            yield from embedded(data[at + 8 : at + 8 + length])
        at += 8 + length + length % 2
    yield from appended(data[end:])


def gif(data: bytes) -> Found:
    def palette_bytes(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    at = 13 + palette_bytes(data[10])
    while data[at] in b"!,":  # an extension or a frame
        at += 2 if data[at] == ord("!") else 11 + palette_bytes(data[at + 9])
        while data[at]:  # its blocks, each after its length
            at += data[at] + 1
        at += 1
    yield from appended(data[at + 1 :])


def appended(trailer: bytes) -> Found:
    """What follows the end of a picture, unless it is only padding."""
    if trailer.strip(b"\0\xff \t\r\n"):
        yield _name_of(trailer), trailer


def embedded(content: bytes) -> Found:
    if len(content.rstrip(b"\0")) > SMALL:
        yield _name_of(content), content


def _name_of(content: bytes) -> Extra:
    names = (name for pattern, name in _NAMES.items() if re.search(pattern, content))
    return next(names, Extra.OTHER)
