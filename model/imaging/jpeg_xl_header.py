"""The header of a JPEG XL codestream (ISO/IEC 18181-1), for what the plugin does not report."""

from dataclasses import dataclass

ALPHA = 0  # kinds of extra channel
DEPTH = 1
SPOT_COLOUR = 2
BLACK = 4
COLOUR_FILTER = 5

HEADER_BYTES = 1 << 16  # enough for any header with fewer than 60 channels
_WIDTH_RATIOS = (0, 1, 12 / 10, 4 / 3, 3 / 2, 16 / 9, 5 / 4, 2)

# A number is stored as two bits that choose among four codings. Each is a count of further
# bits and an offset to add to them.
Codings = tuple[tuple[int, int], ...]
_SIDE = ((9, 1), (13, 1), (18, 1), (30, 1))
_PREVIEW_SIDE = ((6, 1), (8, 65), (10, 321), (12, 1345))
_PREVIEW_EIGHTHS = ((0, 16), (0, 32), (5, 1), (9, 33))
_TICKS = ((0, 100), (0, 1000), (10, 1), (30, 1))
_TICK_SECONDS = ((0, 1), (0, 1001), (8, 1), (10, 1))
_LOOPS = ((0, 0), (3, 0), (16, 0), (32, 0))
_SAMPLE_BITS = ((0, 8), (0, 10), (0, 12), (6, 1))
_CHANNEL_COUNT = ((0, 0), (0, 1), (4, 2), (12, 1))
_ENUM = ((0, 0), (0, 1), (4, 2), (6, 18))
_SUBSAMPLING = ((0, 0), (0, 3), (0, 4), (3, 1))
_NAME_BYTES = ((0, 0), (4, 0), (5, 16), (10, 48))
_FILTER_INDEX = ((0, 1), (2, 0), (4, 3), (8, 19))


class _Bits:
    """Bits are held as text of 0 and 1, in the stream's order: the lowest of each byte first."""

    def __init__(self, data: bytes) -> None:
        self.text = _as_bits(int.from_bytes(data, "little"), 8 * len(data))
        self.at = 0

    def take(self, count: int = 1) -> int:
        self.at += count
        return _as_number(self.text[self.at - count : self.at])

    def number(self, codings: Codings) -> int:
        count, offset = codings[self.take(2)]
        return self.take(count) + offset


@dataclass(frozen=True)
class Channel:
    kind: int
    is_premultiplied: bool
    place: slice  # of its description, among the header's bits
    settings: str  # the bits of its depth, subsampling and name


class Header:
    def __init__(self, codestream: bytes) -> None:
        self._codestream = codestream
        bits = _Bits(codestream[:HEADER_BYTES])
        self._bits = bits
        bits.take(16)  # the signature
        self.size = _size(bits)
        self.channels: list[Channel] = []
        if bits.take():  # everything else has its default
            return
        self._has_extra_fields = bits.take()
        if self._has_extra_fields:
            _skip_extra_fields(bits)
        _skip_depth(bits)
        bits.take()  # whether 16-bit buffers are enough
        self.channels = [_channel(bits) for _ in range(bits.number(_CHANNEL_COUNT))]

    def first(self, kind: int) -> Channel | None:
        return next((channel for channel in self.channels if channel.kind == kind), None)

    def with_black_as_alpha(self) -> bytes:
        """The codestream, relabelled so that a decoder gives CMYK's black in place of alpha."""
        text = self._bits.text
        extensions = self._start_of_extensions()
        header = text[:extensions]
        for channel in reversed(self.channels):
            if channel.kind == BLACK:
                label = "0" + _as_bits(ALPHA, 2) + channel.settings + "0"
            elif channel.kind == ALPHA:
                label = "0" + _as_bits(DEPTH, 2) + channel.settings
            else:
                continue
            header = header[: channel.place.start] + label + header[channel.place.stop :]
        # The pixels must still start on a whole byte. So the two bits that say "no extensions"
        # become one extension, which decoders skip, with as many bits as that takes.
        rest = text[extensions + 2 :]
        header += "100000"
        padding = 8 - (len(header) + 6 + len(rest)) % 8
        header += "10" + _as_bits(padding - 1, 4) + "0" * padding
        start = _as_number(header + rest).to_bytes(len(header + rest) // 8, "little")
        return start + self._codestream[HEADER_BYTES:]

    def _start_of_extensions(self) -> int:
        bits = self._bits
        bits.at = int(self.channels[-1].place.stop)
        bits.take(3)  # not in XYB, and with an ICC profile, as CMYK always is
        bits.number(_ENUM)  # the colour space
        if self._has_extra_fields and not bits.take():
            bits.take(49)  # tone mapping
        return bits.at


def _size(bits: _Bits) -> tuple[int, int]:
    def side() -> int:
        return 8 * (bits.take(5) + 1) if is_small else bits.number(_SIDE)

    is_small = bits.take()
    height = side()
    ratio = _WIDTH_RATIOS[bits.take(3)]
    return int(height * ratio) if ratio else side(), height


def _skip_extra_fields(bits: _Bits) -> None:
    bits.take(3)  # the orientation
    if bits.take():  # a size at which to show it
        _size(bits)
    if bits.take():  # a preview
        side = _PREVIEW_EIGHTHS if bits.take() else _PREVIEW_SIDE
        bits.number(side)
        if not bits.take(3):
            bits.number(side)
    if bits.take():  # an animation
        for codings in _TICKS, _TICK_SECONDS, _LOOPS:
            bits.number(codings)
        bits.take()


def _skip_depth(bits: _Bits) -> None:
    is_float = bits.take()
    bits.number(_SAMPLE_BITS)
    if is_float:
        bits.take(4)


def _channel(bits: _Bits) -> Channel:
    start = bits.at
    if bits.take():  # the default: 8-bit alpha, whose settings are all zeros
        return Channel(ALPHA, False, slice(start, bits.at), "0" * 7)
    kind = bits.number(_ENUM)
    settings_start = bits.at
    _skip_depth(bits)
    bits.number(_SUBSAMPLING)
    bits.take(8 * bits.number(_NAME_BYTES))
    settings = bits.text[settings_start : bits.at]
    is_premultiplied = kind == ALPHA and bool(bits.take())
    if kind == SPOT_COLOUR:
        bits.take(64)
    elif kind == COLOUR_FILTER:
        bits.number(_FILTER_INDEX)
    return Channel(kind, is_premultiplied, slice(start, bits.at), settings)


def _as_bits(number: int, count: int) -> str:
    return f"{number:0{count}b}"[::-1]


def _as_number(bits: str) -> int:
    return int(bits[::-1] or "0", 2)
