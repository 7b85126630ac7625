"""How hard a search looks: at what views of the query, and at how many candidates."""

from dataclasses import dataclass

from model.features.local import View


@dataclass(frozen=True)
class SearchPass:
    views: tuple[View, ...]
    # Candidates that are checked at least: by votes, by descriptor, and the same mirrored.
    voted: int
    nearest: int
    mirrored_voted: int = 0
    mirrored_nearest: int = 0


# Two slanted viewpoints: from the side, and from above or below.
_SLANTED = (
    View(area=480 * 360, points=600, stretch=1.8),
    View(area=480 * 360, points=600, stretch=1 / 1.8),
)

FIRST_PASS = SearchPass((View(area=480 * 360, points=800),), voted=6, nearest=5, mirrored_nearest=1)

# For a query that the first pass leaves in doubt.
THOROUGH_PASS = SearchPass(
    (View(area=1000 * 750, points=2200), *_SLANTED),
    voted=12,
    nearest=6,
    mirrored_voted=3,
    mirrored_nearest=2,
)

# Many small objects must each get enough points.
DETECTION_PASS = SearchPass((View(area=1400 * 1050, points=7000), *_SLANTED), voted=32, nearest=2)
