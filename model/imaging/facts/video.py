"""Facts from a video's tags. Its time is given as the clock showed it there, as a photo's is."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from importlib.resources import files
from zoneinfo import ZoneInfo

from model.imaging.facts.values import Facts, cleaned, merged, text

_POSITION = re.compile(r"([+-][\d.]+)([+-][\d.]+)")  # ISO 6709
_XAVC_DATE = re.compile(rb'<CreationDate value="([^"]+)"')  # in the XML that ends Sony's MP4 files
_UNSET_CLOCKS = ("1904-01-01T00:00:00", "1970-01-01T00:00:00")
_ZONE_ROW = re.compile(r"^\w\w\t([+-]\d\d)(\d\d)\d*([+-]\d{3})(\d\d)\d*\t(\S+)", re.MULTILINE)

# AVCHD camcorders write their tags into the H.264 stream, after this mark.
_AVCHD_MARK = bytes.fromhex("17ee8c60f84d11d98cd60800200c9a66") + b"MDPM"
_AVCHD_DATE = (0x18, 0x19)
_AVCHD_MAKE = 0xE0
_SONY_MODEL = (0xE4, 0xE5, 0xE6)
_MAKES = {0x0103: "Panasonic", 0x0108: "Sony", 0x1011: "Canon", 0x1104: "JVC"}


def read(tags: Mapping[str, str], first_packet: bytes, file_end: bytes) -> Facts:
    """In `tags`, bytes that are not UTF-8 stand as surrogate escapes."""
    stated = {}
    for key, value in tags.items():
        name = key.lower().removeprefix("com.apple.quicktime.")
        stated[name] = text(value.encode(errors="surrogateescape"))
    position = _POSITION.match(stated.get("location.iso6709") or stated.get("location", ""))
    facts = cleaned(
        camera=(stated.get("make"), stated.get("model")),
        position=position and position.groups(),
        keywords=stated.get("keywords", "").split(","),
        caption=stated.get("description") or stated.get("title"),
    )
    date = stated.get("date", "")
    local_times = [
        stated.get("creationdate"),
        *_XAVC_DATE.findall(file_end),
        date if "T" in date and not date.endswith("Z") else "",
    ]
    taken = cleaned(taken=[*local_times, _creation_time(stated, facts), date])
    return merged(taken, facts, _avchd_facts(first_packet))


def _creation_time(stated: Mapping[str, str], facts: Facts) -> str:
    """Most containers keep it in UTC, where an evening in America is already the next day."""
    created = stated.get("creation_time", "")
    if created.startswith(_UNSET_CLOCKS):
        return ""
    with suppress(ValueError, OverflowError, OSError):
        moment = datetime.fromisoformat(created)
        if moment.tzinfo == UTC:
            local = moment.astimezone(_zone(stated, facts))
            return local.isoformat() if local.utcoffset() else created
    return created


def _zone(stated: Mapping[str, str], facts: Facts) -> tzinfo | None:
    """The one that the file states, else that of its position, else None for this machine's."""
    with suppress(KeyError, ValueError):
        return datetime.strptime(stated["com.samsung.android.utc_offset"], "%z").tzinfo
    return _nearest_zone(facts["latitude"], facts["longitude"]) if "latitude" in facts else None


def _nearest_zone(latitude: float, longitude: float) -> ZoneInfo:
    """The time zone whose main city is nearest. Near a border it may be the neighbour's."""

    def distance(row: tuple[str, ...]) -> float:
        north = _degrees(*row[:2]) - latitude
        east = math.remainder(_degrees(*row[2:4]) - longitude, 360)
        return math.hypot(north, east * math.cos(math.radians(latitude)))

    table = (files("tzdata") / "zoneinfo" / "zone.tab").read_text("utf-8")
    return ZoneInfo(min(_ZONE_ROW.findall(table), key=distance)[-1])


def _degrees(whole: str, minutes: str) -> float:
    return math.copysign(abs(float(whole)) + int(minutes) / 60, float(whole))


def _avchd_facts(packet: bytes) -> Facts:
    """The mark is followed by a count, and then by entries of a tag and four bytes."""
    escaped = packet.partition(_AVCHD_MARK)[2][:2048]
    table = escaped.replace(b"\0\0\3", b"\0\0")  # H.264 inserts a 3 after two zeros
    starts = range(1, len(table) - 4, 5)[: int.from_bytes(table[:1])]
    entries = {table[at]: table[at + 1 : at + 5] for at in starts}

    def joined(*tags: int) -> bytes:
        return b"".join(entries.get(tag, b"") for tag in tags)

    date = joined(*_AVCHD_DATE)
    make = _MAKES.get(int.from_bytes(joined(_AVCHD_MAKE)[:2]))
    return cleaned(
        # The digits are binary-coded decimal, from the century to the seconds.
        taken=[date[1:].hex() + _avchd_offset(date[0])] if len(date) == 8 else [],
        camera=(make, joined(*_SONY_MODEL) if make == "Sony" else None),
    )


def _avchd_offset(zone: int) -> str:
    """Nothing in summer time, since the format does not say whether the offset includes it."""
    if zone & 0x40:
        return ""
    sign = "-" if zone & 0x20 else "+"
    return f"{sign}{zone >> 1 & 0x0F:02}:{30 * (zone & 1):02}"
