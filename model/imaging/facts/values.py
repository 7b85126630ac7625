"""The facts that a file can state, in one form whatever the file's own is."""

import codecs
import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from unicodedata import normalize

# taken, camera, latitude, longitude, keywords and caption; only those that are known.
Facts = dict[str, Any]

LONGEST_CAPTION = 2000
LONGEST_WORD = 200  # a keyword, or a camera's name
MOST_KEYWORDS = 200
# What cameras write where their user has written nothing, and programs' own data in a TIFF.
_NO_CAPTION = re.compile(
    r'[A-Z ]+ DIGITAL CAMERA|SONY DSC|default|(\{"|<\?xml|ImageJ=).*', re.DOTALL
)
_MOMENT = re.compile(
    r"(\d{4})[-:/]?(\d\d)?[-:/]?(\d\d)?(?:[T ]?(\d\d):?(\d\d):?(\d\d)?(?:[.,]\d+)?"
    r" ?(?:(Z)|([+-]\d\d)[:']?(\d\d))?)?",
    re.ASCII,
)


def cleaned(
    *,
    taken: Iterable[object] = (),
    camera: tuple[object, object] = (None, None),
    position: Sequence[Any] | None = None,
    keywords: Iterable[object] = (),
    caption: object = None,
) -> Facts:
    """Of the times in `taken`, the first valid one counts.

    `camera` is a make and a model. `position` is a latitude and a longitude in degrees.
    """
    moments = (_moment(text(stated)) for stated in taken)
    words = dict.fromkeys(text(word)[:LONGEST_WORD] for word in keywords)
    description = text(caption)[:LONGEST_CAPTION]
    facts = {
        "taken": next(filter(None, moments), ""),
        "camera": _camera(*map(text, camera))[:LONGEST_WORD],
        **_position(position),
        "keywords": list(filter(None, words))[:MOST_KEYWORDS],
        "caption": "" if _NO_CAPTION.fullmatch(description) else description,
    }
    return {name: value for name, value in facts.items() if value not in ("", [])}


def merged(*sources: Facts) -> Facts:
    """A later source overrules an earlier one."""
    return {name: value for facts in sources for name, value in facts.items()}


def text(value: object) -> str:
    if isinstance(value, bytes):
        value = _decoded(value.partition(b"\0")[0])
    if not isinstance(value, str):
        return ""
    whole = value.partition("\0")[0].encode(errors="replace").decode()  # no half of a pair
    return normalize("NFC", whole).strip()


def _decoded(stored: bytes) -> str:
    """As UTF-8 if it is valid, which other text hardly ever is, and else as Windows-1252."""
    with suppress(UnicodeDecodeError):
        start, used = codecs.utf_8_decode(stored, "strict", False)
        # A field's length limit may have cut a character in two. But Windows-1252's "café" also
        # ends like that, so the rest must show that this is UTF-8.
        if used == len(stored) or not start.isascii():
            return start
    return stored.decode("cp1252", "replace")


def _moment(stated: str) -> str:
    """ISO 8601, as exact as the file has it: a year, a month, a day or a second."""
    found = _MOMENT.match(stated)
    if found is None:
        return ""
    *numbers, utc, zone_hours, zone_minutes = found.groups()
    given = [int(number) for number in numbers if number]
    if 0 in given[:3]:  # 00 stands for an unknown month or day
        given = given[: given.index(0)]
    try:
        moment = datetime(*given, *[1] * (3 - len(given))).isoformat()  # type: ignore[arg-type]
    except ValueError:
        return ""
    if len(given) <= 3:
        return moment[: (0, 4, 7, 10)[len(given)]]
    return moment + (f"{zone_hours}:{zone_minutes}" if zone_hours else utc or "")


def _camera(make: str, model: str) -> str:
    """Many models repeat the make, as in NIKON CORPORATION and NIKON D750."""
    brand = make.partition(" ")[0]
    return model if model.lower().startswith(brand.lower()) else f"{make} {model}".strip()


def _position(position: Sequence[Any] | None) -> Facts:
    try:
        latitude, longitude = map(float, position or (math.nan, math.nan))
    except (TypeError, ValueError):
        return {}
    is_on_earth = abs(latitude) <= 90 and abs(longitude) <= 180
    if not is_on_earth or latitude == longitude == 0:  # a receiver without a fix writes zeros
        return {}
    return {"latitude": round(latitude, 6), "longitude": round(longitude, 6)}
