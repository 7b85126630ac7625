"""The facts that a file can state, in one form whatever the file's own is."""

import math
import re
from collections.abc import Iterable, Sequence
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
    taken: object = None,
    camera: tuple[object, object] = (None, None),
    position: Sequence[Any] | None = None,
    keywords: Iterable[object] = (),
    caption: object = None,
) -> Facts:
    """`camera` is a make and a model. `position` is a latitude and a longitude in degrees."""
    words = dict.fromkeys(text(word)[:LONGEST_WORD] for word in keywords)
    description = text(caption)[:LONGEST_CAPTION]
    facts = {
        "taken": _moment(text(taken)),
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
        value = value.decode(errors="replace")
    if not isinstance(value, str):
        return ""
    whole = value.partition("\0")[0].encode(errors="replace").decode()  # no half of a pair
    return normalize("NFC", whole).strip()


def _moment(stated: str) -> str:
    """ISO 8601, as exact as the file has it: a year, a month, a day or a second."""
    found = _MOMENT.match(stated)
    if found is None:
        return ""
    *numbers, utc, zone_hours, zone_minutes = found.groups()
    given = [int(number) for number in numbers if number]
    while len(given) <= 3 and given and not given[-1]:  # IPTC has 00 for an unknown month or day
        given.pop()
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
