"""A query's picture, and the local features of its two passes."""

from collections.abc import Callable

import numpy as np

from indexer.execution.threads import in_parallel
from indexer.search.lazy import lazy
from indexer.search.local.features import LocalFeatures, View, extract, joined
from indexer.search.pictures import Bitmap, Described
from indexer.search.verification import Verification
from model.descriptor import Descriptors
from model.imaging import Pixels

FIRST_VIEW = View(area=480 * 360, points=800)

# For a query that the first pass leaves in doubt: finer detail, and two slanted viewpoints.
THOROUGH_VIEWS = (
    View(area=1000 * 750, points=2200),
    View(area=480 * 360, points=600, stretch=1.8),
    View(area=480 * 360, points=600, stretch=1 / 1.8),
)
DECODE_SIDE = 560
LARGEST_AREA = max(view.area for view in THOROUGH_VIEWS)
CENTRAL_CROPS = (0.7, 0.45)  # shares of each side


class QueryPicture:
    """Everything is made on first use, and kept for further searches with the same picture."""

    def __init__(
        self,
        bitmap: Bitmap,
        embed: Callable[[Pixels], Descriptors],
        stored: LocalFeatures | None = None,
    ) -> None:
        """`stored` is a stored image's features, whose bitmap is only its thumbnail."""
        self.bitmap = bitmap
        self._embed = embed
        self._stored = stored
        # By whether the pass was thorough and whether it was mirrored, and then by image id.
        self.verifications: dict[tuple[bool, bool], dict[int, Verification]] = {}

    def described(self, *, thorough: bool) -> Described:
        return self._thorough if thorough else self._first

    @lazy
    def central_descriptors(self) -> Descriptors:
        """(2, D): without its surroundings, an object is nearer to its catalogue shot."""
        return np.stack([self._embed(self._crop(share)) for share in CENTRAL_CROPS])

    @lazy
    def _first(self) -> Described:
        features = self._extract(FIRST_VIEW) if self._stored is None else self._stored
        return Described(features, lambda: self.bitmap)

    @lazy
    def _thorough(self) -> Described:
        if self._stored is None:
            parts = list(in_parallel(self._extract, THOROUGH_VIEWS))
        else:
            parts = [self._stored, *map(self._extract, THOROUGH_VIEWS[1:])]
        return Described(joined(parts), lambda: self.bitmap)

    def _extract(self, view: View) -> LocalFeatures:
        return extract(self.bitmap.pixels, self.bitmap.size, view)

    def _crop(self, share: float) -> Pixels:
        height, width = self.bitmap.pixels.shape[:2]
        top = int(height * (1 - share) / 2)
        left = int(width * (1 - share) / 2)
        return self.bitmap.pixels[top : height - top, left : width - left]
