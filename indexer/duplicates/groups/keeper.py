"""Which of two copies is the one to keep, and why in words."""

import math
from collections.abc import Iterable

from indexer.duplicates.files import File, is_through_link
from indexer.duplicates.verdicts import Leads, is_raw
from indexer.records import Image

# What each lead is worth, in doublings of the resolution. Any trim counts at least `UNTRIMMED`.
UNTRIMMED = 0.6
EXTENT = 1.0
COLOUR = 1.5
MARGINS = 0.25
COMPRESSION = 0.1
METADATA = 0.2
NOTICEABLE_COMPRESSION = 0.3

# What a copy lacks, and what the keeper is called for having it.
MERITS = {
    "less detail": "has the most real detail",
    "enlarged": "has the most real detail",
    "trimmed": "is uncropped",
    "grey": "is in colour",
    "bars or a frame": "has no bars or frame",
    "more compressed": "is the least compressed",
    "less metadata": "has the most metadata",
    "a link": "is the file itself, not a link",
    "file missing": "is still on disk",
}


def advantage(first: File, second: File, leads: Leads) -> float:
    """Above 0 if the first is the better keeper."""
    if first.is_missing != second.is_missing:
        return -math.inf if first.is_missing else math.inf
    return (
        leads.detail
        + (math.copysign(UNTRIMMED, leads.extent) + EXTENT * leads.extent if leads.extent else 0)
        + COLOUR * leads.colour
        + MARGINS * leads.margins
        + COMPRESSION * leads.compression
        + METADATA * _sign(_field_count(first.image) - _field_count(second.image))
    )


def precedence(file: File) -> tuple[object, ...]:
    """The likeliest keeper sorts first. It also decides between copies that are equally good."""
    image = file.image
    pixels = image.width * image.height
    is_link = is_through_link(image)
    return file.is_missing, is_raw(image), -pixels, is_link, -_field_count(image), image.id


def drawbacks(copy: File, keeper: File, leads: Leads) -> list[str]:
    """`leads` are the keeper's."""
    is_larger = copy.image.width * copy.image.height > keeper.image.width * keeper.image.height
    applies = {
        "less detail": leads.detail > 0 and not (is_larger and not leads.margins),
        "enlarged": leads.detail > 0 and is_larger and not leads.margins,
        "trimmed": leads.extent > 0,
        "grey": leads.colour > 0,
        "bars or a frame": leads.margins > 0,
        "more compressed": leads.compression > NOTICEABLE_COMPRESSION,
        "less metadata": _field_count(copy.image) < _field_count(keeper.image),
        "a link": is_through_link(copy.image) and not is_through_link(keeper.image),
        "file missing": copy.is_missing and not keeper.is_missing,
    }
    return [name for name in MERITS if applies[name]]


def reason(lacking: Iterable[str], *, are_identical: bool) -> str:
    """A sentence about the keeper, from what its copies lack."""
    found = set(lacking)
    merits = list(dict.fromkeys(merit for name, merit in MERITS.items() if name in found))
    if not merits:
        return "It was added first." if are_identical else "No other copy is better."
    listed = merits[0] if len(merits) == 1 else f"{', '.join(merits[:-1])} and {merits[-1]}"
    return f"It {listed}."


def _field_count(image: Image) -> int:
    return len(image.file) + len(image.metadata)


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
