"""Extras in HEIF and AVIF (ISO/IEC 23008-12), and in JPEG XL (ISO/IEC 18181)."""

from model.imaging.boxes import boxes
from model.imaging.extras.containers import appended, embedded
from model.imaging.extras.names import Extra, Found

FULL_BOX_HEADER = 4  # a version and flags
DEEP = b"\x0a"  # HEVC and AV1 have 10 bits or more, if not 8

_HEIF_USUAL = (b"ftyp", b"meta", b"mdat", b"moov", b"free", b"skip")
_ALPHA = (b"urn:mpeg:hevc:2015:auxid:1", b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")
_DEPTH = (b"urn:mpeg:hevc:2015:auxid:2", b"urn:mpeg:mpegB:cicp:systems:auxiliary:depth")
_JXL_USUAL = (b"JXL ", b"ftyp", b"jxll", b"jxli", b"jxlc", b"jxlp", b"Exif", b"xml ", b"brob")
_JXL_CODESTREAM = b"\xff\x0a"
_JXL_SIDE_BITS = (9, 13, 18, 30)


def heif(data: bytes) -> Found:
    kinds = set()
    for kind, body in boxes(data):
        if kind == b"meta":
            yield from _of_items(body, data)
        elif kind == b"moov" and b"soun" in bytes(body):
            yield Extra.SOUND, data
        elif kind not in _HEIF_USUAL or (kind == b"ftyp" and kind in kinds):
            yield from appended(bytes(body))  # a motion photo's video, for one
        kinds.add(kind)


def _of_items(meta: memoryview, data: bytes) -> Found:
    tables = dict(boxes(meta[FULL_BOX_HEADER:]))
    if b"tmap" in bytes(tables[b"iinf"]):
        yield Extra.GAIN_MAP, data
    for kind, body in boxes(dict(boxes(tables[b"iprp"]))[b"ipco"]):
        if kind == b"pixi":
            yield Extra.BITS, bytes([max(body[FULL_BOX_HEADER + 1 :])])
        elif (kind == b"hvcC" and body[17] & 0x07) or (kind == b"av1C" and body[2] & 0x40):
            yield Extra.BITS, DEEP
        elif kind == b"auxC":
            purpose = bytes(body[FULL_BOX_HEADER:])
            if purpose.startswith(_DEPTH):
                yield Extra.DEPTH_MAP, data
            elif not purpose.startswith(_ALPHA):  # Pillow reads that one
                yield Extra.GAIN_MAP if b"gainmap" in purpose else Extra.PICTURES, data


def jpeg_xl(data: bytes) -> Found:
    if data.startswith(_JXL_CODESTREAM):
        yield from _of_codestream(data[:64], data)
        return
    parts = dict(reversed(list(boxes(data))))  # of each kind, the first
    start = parts.get(b"jxlc") or parts[b"jxlp"][4:]
    yield from _of_codestream(bytes(start[:64]), data)
    for kind, body in parts.items():
        if kind == b"jhgm":
            yield Extra.GAIN_MAP, bytes(body)
        elif kind not in _JXL_USUAL:  # jbrd, too, may hold the trailer of the JPEG it restores
            yield from embedded(bytes(body))


def _of_codestream(header: bytes, data: bytes) -> Found:
    """Reads the SizeHeader, and then the ImageMetadata as far as its count of extra channels."""
    bits = _Bits(header[2:])
    bits.skip_size()
    if bits.take(1):  # all is as by default: 8 bits, opaque and still
        return
    if bits.take(1):  # the optional fields are there
        bits.take(3)  # the orientation
        if bits.take(1):
            bits.skip_size()  # the size to show it at
        if bits.take(1):  # a preview, whose header hides what follows
            yield Extra.OTHER, data
            return
        if bits.take(1):
            yield Extra.ANIMATION, data
            return
    is_float = bits.take(1)
    choice = bits.take(2)
    usual = (32, 16, 24) if is_float else (8, 10, 12)
    yield Extra.BITS, bytes([usual[choice] if choice < 3 else bits.take(6) + 1])
    bits.take(5 if is_float else 1)  # a float's exponent, and a hint about buffers
    if bits.take(2):
        yield Extra.CHANNELS, data


class _Bits:
    """JPEG XL packs its fields from the lowest bit of each byte."""

    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def skip_size(self) -> None:
        is_small = self.take(1)
        self.take(5 if is_small else _JXL_SIDE_BITS[self.take(2)])
        if not self.take(3):  # no usual ratio, so the width follows
            self.take(5 if is_small else _JXL_SIDE_BITS[self.take(2)])
