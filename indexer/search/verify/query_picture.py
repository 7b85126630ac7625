"""A query's picture, and the local features of each pass over it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from indexer.execution.threads import in_parallel
from indexer.records import Ids
from indexer.search.verify.passes import Attempt
from indexer.search.verify.pictures import Bitmap, Described
from indexer.search.verify.verification import Verification
from indexer.search.votes.voting import Weights
from model.descriptor import Descriptors
from model.features.local import LocalFeatures, View, extract, joined
from model.imaging import Pixels

DECODE_SIDE = 720
LARGEST_AREA = 1000 * 750  # pixels; `pixels_of` keeps up to three times as many
CENTRAL_CROPS = (0.7, 0.45)  # shares of each side


class QueryPicture:
    """Everything is made on first use, and kept for further searches with the same picture."""

    def __init__(self, bitmap: Bitmap, stored: LocalFeatures | None = None) -> None:
        """`stored` is a stored image's features, whose bitmap is only its thumbnail."""
        self.bitmap = bitmap
        self._stored = stored
        self._described: dict[tuple[tuple[View, ...], bool], Described] = {}
        self._central: dict[object, Descriptors] = {}
        self.votes: dict[object, tuple[Ids, Weights]] = {}
        self.verifications: dict[Attempt, dict[int, Verification]] = {}  # and then by image id

    def described(self, attempt: Attempt) -> Described:
        key = attempt.views, attempt.inverted
        if key not in self._described:
            self._described[key] = self._describe(*key)
        return self._described[key].mirrored if attempt.mirrored else self._described[key]

    def central_descriptors(self, embed: Callable[[Pixels], Descriptors]) -> Descriptors:
        """(2, D): without its surroundings, an object is nearer to its catalogue shot."""
        if embed not in self._central:
            self._central[embed] = np.stack([embed(self._crop(share)) for share in CENTRAL_CROPS])
        return self._central[embed]

    def _describe(self, views: tuple[View, ...], inverted: bool) -> Described:
        bitmap = self.bitmap.inverted() if inverted else self.bitmap
        parts = []
        if self._stored is not None and not inverted:  # it has finer detail than the thumbnail
            parts.append(self._stored)
            views = views[1:]
        parts += in_parallel(partial(extract, bitmap.pixels, bitmap.size), views)
        return Described(joined(parts), lambda: bitmap, is_inverted=inverted)

    def _crop(self, share: float) -> Pixels:
        height, width = self.bitmap.pixels.shape[:2]
        top = int(height * (1 - share) / 2)
        left = int(width * (1 - share) / 2)
        return self.bitmap.pixels[top : height - top, left : width - left]
