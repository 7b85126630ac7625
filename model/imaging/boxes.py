"""The boxes that AVIF and JPEG XL files are made of (ISO/IEC 14496-12)."""

from collections.abc import Iterator

TO_THE_END = 0  # two values of a box's size that are no sizes
SIZE_FOLLOWS = 1


def boxes(data: bytes | memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The type and the body of each box in a file, or in another box's body."""
    rest = memoryview(data)
    while len(rest) >= 8:
        size = int.from_bytes(rest[:4])
        header = 8
        if size == SIZE_FOLLOWS:
            size = int.from_bytes(rest[8:16])
            header = 16
        elif size == TO_THE_END:
            size = len(rest)
        yield bytes(rest[4:8]), rest[header:size]
        rest = rest[max(size, header) :]
