"""Facts from the IPTC's Information Interchange Model."""

import struct
from collections import defaultdict

from model.imaging.facts.values import Facts, cleaned

MARKER = 0x1C
UTF8 = b"\x1b%G"
CHARACTER_SET = (1, 90)
KEYWORDS = (2, 25)
DATE_CREATED = (2, 55)
TIME_CREATED = (2, 60)
CAPTION = (2, 120)
_HEADER = struct.Struct(">BBBH")


def read(block: bytes) -> Facts:
    values: dict[tuple[int, int], list[bytes]] = defaultdict(list)
    at = 0
    while at + _HEADER.size <= len(block) and block[at] == MARKER:
        _, record, number, length = _HEADER.unpack_from(block, at)
        at += _HEADER.size + length
        values[record, number].append(block[at - length : at])
    encoding = "utf-8" if UTF8 in values[CHARACTER_SET] else "cp1252"

    def texts(key: tuple[int, int]) -> list[str]:
        return [value.decode(encoding, "replace") for value in values[key]]

    date = texts(DATE_CREATED)[:1]
    return cleaned(
        taken="T".join(date + texts(TIME_CREATED)[:1]) if date else None,
        keywords=texts(KEYWORDS),
        caption=" ".join(texts(CAPTION)),
    )
