"""Which of two copies is the one to keep, whether the other can go, and why in words."""

import math
from collections.abc import Iterable, Sequence

from indexer.duplicates.files import File, is_through_link
from indexer.duplicates.verdicts import Comparison, Leads, is_raw
from indexer.records import Image
from model.imaging.extras import Extra

# The points that each lead gives. A doubling of the resolution gives 1.
UNTRIMMED = 0.6  # for any trim, however small
EXTENT = 1.0
COLOUR = 1.5
MARGINS = 0.25
EXTRAS = 0.25
COMPRESSION = 0.1
METADATA = 0.2
NOTICEABLE_COMPRESSION = 0.3

# Cameras and phones put these into ordinary photos, which anyone can open. Any other extra marks
# a working file, whose export is worth keeping even if it is smaller.
EVERYDAY_EXTRAS = {
    *(Extra.VIDEO, Extra.SOUND, Extra.DEPTH_MAP, Extra.GAIN_MAP),
    *(Extra.WIDE_GAMUT, Extra.PICTURES, Extra.OTHER),
}
LIVE_PHOTO = "half of a Live Photo"
MORE_SCENE = "more of the scene"

# What a copy lacks, and what the keeper is called for having it.
MERITS = {
    "less detail": "has the most real detail",
    "enlarged": "has the most real detail",
    "stretched": "is not stretched",
    "trimmed": "is uncropped",
    "grey": "is in colour",
    "bars or a frame": "has no bars or frame",
    "more compressed": "is the least compressed",
    "less metadata": "has the most metadata",
    "a link": "is the file itself, not a link",
    "file missing": "is still on disk",
}


def advantage(first: File, second: File, comparison: Comparison) -> float:
    """Above 0 if the first is the better keeper."""
    if first.is_missing != second.is_missing:
        return -math.inf if first.is_missing else math.inf
    leads = comparison.leads
    holds_more = bool(comparison.only_first or first.companion)
    holds_less = bool(comparison.only_second or second.companion)
    return (
        leads.detail
        + (math.copysign(UNTRIMMED, leads.extent) + EXTENT * leads.extent if leads.extent else 0)
        + COLOUR * leads.colour
        + MARGINS * leads.margins
        + EXTRAS * (holds_more - holds_less)
        + COMPRESSION * leads.compression
        + METADATA * _sign(_field_count(first.image) - _field_count(second.image))
    )


def precedence(file: File) -> tuple[object, ...]:
    """The likeliest keeper sorts first. It also decides between copies that are equally good."""
    image = file.image
    pixels = image.width * image.height
    is_link = is_through_link(image)
    return file.is_missing, is_raw(image), -pixels, is_link, -_field_count(image), image.id


def lost_extras(kept: File, copy: File, comparison: Comparison) -> list[str]:
    """What the copy holds beyond its picture, and the kept file lacks."""
    return [*comparison.only_second, *([] if kept.has_companion_of(copy) else [LIVE_PHOTO])]


def losses(kept: File, copy: File, comparison: Comparison) -> list[str]:
    """All that the copy has and the kept file lacks."""
    leads = comparison.leads
    by_name = {MORE_SCENE: leads.extent, "colour": leads.colour, "more detail": leads.detail}
    in_picture = [name for name, lead in by_name.items() if lead < 0]
    return lost_extras(kept, copy, comparison) + in_picture


def obstacle(kept: File, copy: File, comparison: Comparison, *, is_chosen: bool) -> str | None:
    """Why the kept file cannot stand in for the copy, or None if it can.

    A user who has chosen the kept file has settled which picture is better, but not that the
    copy's extras, or what a crop leaves out, may be lost.
    """
    if not comparison.is_copy or (kept.is_missing and not copy.is_missing):
        return "The keeper cannot stand in for it."
    if comparison.is_outdated:
        return "It has yet to be compared again."
    lost = losses(kept, copy, comparison)
    if lost_extras(kept, copy, comparison) or MORE_SCENE in lost or (lost and not is_chosen):
        return f"It holds {listed(lost)}, which the keeper lacks."
    if is_chosen and not is_raw(kept.image):
        return None
    leads = comparison.leads
    if _is_export(comparison):
        return f"It is the export of a file that holds {listed(comparison.only_first)}."
    if leads.undecided and not _is_plainly_ahead(leads):
        return "Nothing shows whether it or the keeper is the original."
    return None


def drawbacks(copy: File, keeper: File, leads: Leads) -> list[str]:
    """`leads` are the keeper's."""
    has_more_pixels = (
        copy.image.width * copy.image.height > keeper.image.width * keeper.image.height
    )
    is_enlarged = has_more_pixels and not leads.margins
    applies = {
        "less detail": leads.detail > 0 and not is_enlarged,
        "enlarged": leads.detail > 0 and is_enlarged,
        "stretched": leads.stretch > 0,
        "trimmed": leads.extent > 0,
        "grey": leads.colour > 0,
        "bars or a frame": leads.margins > 0,
        "more compressed": leads.compression > NOTICEABLE_COMPRESSION,
        "less metadata": _field_count(copy.image) < _field_count(keeper.image),
        "a link": is_through_link(copy.image) and not is_through_link(keeper.image),
        "file missing": copy.is_missing and not keeper.is_missing,
    }
    return [name for name in MERITS if applies[name]]


def reason(lacking: Iterable[str], held: Sequence[str], *, are_identical: bool) -> str:
    """A sentence about the keeper, from its copies' drawbacks and the extras that only it holds."""
    found = set(lacking)
    merits = list(dict.fromkeys(merit for name, merit in MERITS.items() if name in found))
    if held:
        merits.append(f"holds {listed(held)}")
    if not merits:
        return "It was added first." if are_identical else "No other copy is better."
    return f"It {listed(merits)}."


def listed(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} and {words[-1]}"


def _is_export(comparison: Comparison) -> bool:
    """Whether the second file is to the first what a JPEG is to its RAW file."""
    extras = set(comparison.only_first)
    is_working_file = not extras <= EVERYDAY_EXTRAS
    return is_working_file or (bool(extras) and not _is_plainly_ahead(comparison.leads))


def _is_plainly_ahead(leads: Leads) -> bool:
    is_less_compressed = leads.compression > NOTICEABLE_COMPRESSION
    return is_less_compressed or max(leads.detail, leads.extent, leads.colour) > 0


def _field_count(image: Image) -> int:
    return len(image.file) + len(image.metadata)


def _sign(number: int) -> int:
    return (number > 0) - (number < 0)
