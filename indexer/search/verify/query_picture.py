"""A query's picture, and the local features of each pass over it."""

from collections.abc import Callable, Iterable

import numpy as np

from indexer.execution.threads import with_idle_cores
from indexer.search.verify.passes import Attempt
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

    def __init__(self, bitmap: Bitmap, stored: LocalFeatures | None = None) -> None:
        """`stored` is a stored image's features, whose bitmap is only its thumbnail."""
        self.bitmap = bitmap
        self._stored = stored
        self._described: dict[tuple[tuple[View, ...], bool], Described] = {}
        self._central: dict[object, Descriptors] = {}
        self.verifications: dict[Attempt, dict[int, Verification]] = {}  # and then by image id

    def describe(self, attempts: Iterable[Attempt]) -> None:
        """Make the features that these attempts lack, all at once."""
        forms = dict.fromkeys((attempt.views, attempt.inverted) for attempt in attempts)
        forms_due = [form for form in forms if form not in self._described]
        sights = [(view, form[1]) for form in forms_due for view in self._views_due(*form)]
        made = dict(zip(sights, with_idle_cores(self._extract, sights), strict=True))
        for views, inverted in forms_due:
            parts = [made[view, inverted] for view in self._views_due(views, inverted)]
            self._described[views, inverted] = self._joined(parts, inverted)

    def described(self, attempt: Attempt) -> Described:
        self.describe([attempt])
        found = self._described[attempt.views, attempt.inverted]
        return found.mirrored if attempt.mirrored else found

    def central_descriptors(self, embed: Callable[[Pixels], Descriptors]) -> Descriptors:
        """(2, D): without its surroundings, an object is nearer to its catalogue shot."""
        if embed not in self._central:
            self._central[embed] = np.stack([embed(self._crop(share)) for share in CENTRAL_CROPS])
        return self._central[embed]

    def _views_due(self, views: tuple[View, ...], inverted: bool) -> tuple[View, ...]:
        """Stored features take the first view's place, having finer detail than the thumbnail."""
        return views if self._stored is None or inverted else views[1:]

    def _extract(self, sight: tuple[View, bool]) -> LocalFeatures:
        view, inverted = sight
        return extract(self._form(inverted).pixels, self.bitmap.size, view)

    def _joined(self, parts: list[LocalFeatures], inverted: bool) -> Described:
        if self._stored is not None and not inverted:
            parts = [self._stored, *parts]
        bitmap = self._form(inverted)  # a reference to self would keep the pixels in a cycle
        return Described(joined(parts), lambda: bitmap, is_inverted=inverted)

    def _form(self, inverted: bool) -> Bitmap:
        return self._negative if inverted else self.bitmap

    @lazy
    def _negative(self) -> Bitmap:
        return self.bitmap.inverted()

    def _crop(self, share: float) -> Pixels:
        height, width = self.bitmap.pixels.shape[:2]
        top = int(height * (1 - share) / 2)
        left = int(width * (1 - share) / 2)
        return self.bitmap.pixels[top : height - top, left : width - left]
