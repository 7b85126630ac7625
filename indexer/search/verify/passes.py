"""How hard a search looks: at what views of the query, and at how many candidates."""

from dataclasses import dataclass

from model.features.local import View


@dataclass(frozen=True)
class Attempt:
    """One form of the query, and the candidates that are checked against it at least."""

    views: tuple[View, ...]
    voted: int  # the best by votes
    nearest: int  # the best by each model's descriptors
    mirrored: bool = False
    inverted: bool = False


SearchPass = tuple[Attempt, ...]  # the query as it is comes first

_QUICK = (View(area=480 * 360, points=800),)
# Two slanted viewpoints: from the side, and from above or below.
_SLANTED = (
    View(area=480 * 360, points=600, stretch=1.8),
    View(area=480 * 360, points=600, stretch=1 / 1.8),
)
_THOROUGH = (View(area=1000 * 750, points=2200), *_SLANTED)

FIRST_PASS = (
    Attempt(_QUICK, voted=6, nearest=5),
    Attempt(_QUICK, voted=0, nearest=1, mirrored=True),
)

# For a query that the first pass leaves in doubt. A negative may be scanned from either side.
THOROUGH_PASS = (
    Attempt(_THOROUGH, voted=12, nearest=6),
    Attempt(_THOROUGH, voted=3, nearest=2, mirrored=True),
    Attempt(_QUICK, voted=3, nearest=0, inverted=True),
    Attempt(_QUICK, voted=2, nearest=0, mirrored=True, inverted=True),
)
