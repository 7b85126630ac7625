"""A query's picture, and the local features of each pass over it."""

from collections.abc import Callable

import numpy as np

from indexer.execution.threads import in_parallel
from indexer.search.passes import SearchPass
from indexer.search.verify.pictures import Bitmap, Described
from indexer.search.verify.verification import Verification
from model.descriptor import Descriptors
from model.features.local import LocalFeatures, View, extract, joined
from model.imaging import Pixels
from model.lazy import lazy

DECODE_SIDE = 720
LARGEST_AREA = 1000 * 750  # pixels; `pixels_of` keeps up to three times as many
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
        self._described: dict[SearchPass, Described] = {}
        # By the pass and whether the query was mirrored, and then by image id.
        self.verifications: dict[tuple[SearchPass, bool], dict[int, Verification]] = {}

    def described(self, search: SearchPass) -> Described:
        if search not in self._described:
            self._described[search] = Described(self._features(search.views), lambda: self.bitmap)
        return self._described[search]

    @lazy
    def central_descriptors(self) -> Descriptors:
        """(2, D): without its surroundings, an object is nearer to its catalogue shot."""
        return np.stack([self._embed(self._crop(share)) for share in CENTRAL_CROPS])

    def _features(self, views: tuple[View, ...]) -> LocalFeatures:
        if self._stored is not None:  # which has finer detail than its thumbnail can give
            return joined([self._stored, *map(self._extract, views[1:])])
        if len(views) == 1:
            return self._extract(views[0])
        return joined(list(in_parallel(self._extract, views)))

    def _extract(self, view: View) -> LocalFeatures:
        return extract(self.bitmap.pixels, self.bitmap.size, view)

    def _crop(self, share: float) -> Pixels:
        height, width = self.bitmap.pixels.shape[:2]
        top = int(height * (1 - share) / 2)
        left = int(width * (1 - share) / 2)
        return self.bitmap.pixels[top : height - top, left : width - left]
