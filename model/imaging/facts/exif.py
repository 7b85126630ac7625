"""Facts from EXIF tags."""

import math
from collections.abc import Mapping
from typing import Any

from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from model.imaging.facts.values import Facts, cleaned, text

Tags = Mapping[int, Any]


def tags_of(tiff: bytes) -> Image.Exif:
    tags = Image.Exif()
    tags.load(tiff)
    return tags


def read(tags: Image.Exif) -> Facts:
    return from_tags(tags, tags.get_ifd(IFD.Exif), tags.get_ifd(IFD.GPSInfo)) if tags else {}


def from_tags(main: Tags, shot: Tags, gps: Tags) -> Facts:
    """The tag DateTime is left out: it is when the file was last saved."""
    offset = text(shot.get(Base.OffsetTimeOriginal))
    digitised_offset = text(shot.get(Base.OffsetTimeDigitized)) or offset
    model = _text(main.get(Base.Model)) or _text(main.get(Base.UniqueCameraModel))
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef))
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    return cleaned(
        taken=[
            text(shot.get(Base.DateTimeOriginal)) + offset,
            text(main.get(Base.DateTimeOriginal)) + offset,
            text(shot.get(Base.DateTimeDigitized)) + digitised_offset,
        ],
        camera=(_text(main.get(Base.Make)), model),
        position=(latitude, longitude),
        keywords=_windows_text(main.get(Base.XPKeywords)).split(";"),
        caption=_windows_text(main.get(Base.XPTitle)) or _text(main.get(Base.ImageDescription)),
    )


def _degrees(parts: Any, hemisphere: object) -> float:
    if not isinstance(parts, tuple):
        return math.nan
    degrees: float = sum(float(part) / 60**place for place, part in enumerate(parts[:3]))
    return -degrees if text(hemisphere) in ("S", "W") else degrees


def _windows_text(value: object) -> str:
    return text(value.decode("utf-16-le", "replace")) if isinstance(value, bytes) else ""


def _text(value: object) -> str:
    """Pillow reads every tag's text as Latin-1. That is undone, since most programs write UTF-8."""
    return text(value.encode("latin-1", "replace") if isinstance(value, str) else value)
