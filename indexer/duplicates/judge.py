"""Comparing two stored images: from the ledger, else by thumbnails and then by originals."""

import math
import threading
import time
from functools import lru_cache

from indexer.duplicates.ledger import Ledger
from indexer.duplicates.pixels.comparison import Opened, compare
from indexer.duplicates.pixels.overlay import Placement
from indexer.duplicates.pixels.placement import Thumbnail, Ways, place
from indexer.duplicates.verdicts import (
    Comparison,
    OutOfTime,
    Unreadable,
    Verdict,
    are_raw_and_rendering,
    is_raw,
    is_video,
)
from indexer.records import Image
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.imaging import Decoder
from model.imaging.extras import Extra
from ticnn.types.errors import BadImage, NotFound, Problem, TooLarge

THUMBNAILS_KEPT = 256
ORIGINALS_KEPT = 8
LOCKS = 251
SMALLEST_SIDE = 16  # pixels; smaller pictures are copies only if their bytes are the same


def is_comparable(image: Image) -> bool:
    """Videos are not: two may differ in their sound, or between the frames that are sampled."""
    is_tiny = min(image.width, image.height) < SMALLEST_SIDE
    return not (image.part or is_video(image) or is_tiny)


class Judge:
    """Serves one run. After its deadline, a comparison that is not stored raises `OutOfTime`."""

    def __init__(
        self,
        store: Store,
        originals: Originals,
        decoder: Decoder,
        ledger: Ledger,
        deadline: float = math.inf,
    ) -> None:
        self._store = store
        self._originals = originals
        self._decoder = decoder
        self._ledger = ledger
        self._deadline = deadline
        self._locks = [threading.Lock() for _ in range(LOCKS)]
        self._thumbnail = lru_cache(THUMBNAILS_KEPT)(self._load_thumbnail)
        self._opened = lru_cache(ORIGINALS_KEPT)(self._open)

    def thumbnail(self, image: Image) -> Thumbnail:
        return self._thumbnail(_Keyed(image))

    def compare(self, first: Image, second: Image) -> Comparison:
        """Raises `Unreadable` if it takes an original that cannot be read."""
        if not self._ledger.is_settled(first.sha256, second.sha256):
            self.examine(first, second, Ways.ALL)
            self._ledger.add(first.sha256, second.sha256, Comparison(Verdict.UNRELATED))
        return self._ledger.get(first.sha256, second.sha256) or Comparison(Verdict.UNRELATED)

    def examine(self, first: Image, second: Image, ways: Ways) -> None:
        """Enter the pair in the ledger, if one of these ways lays the two over each other."""
        if time.monotonic() >= self._deadline:
            raise OutOfTime
        if not (is_comparable(first) and is_comparable(second)):
            return
        # Each of two copies finds the other, often at the same moment.
        with self._locks[hash(frozenset([first.sha256, second.sha256])) % LOCKS]:
            if self._ledger.is_settled(first.sha256, second.sha256):
                return
            placement = place(self.thumbnail(first), self.thumbnail(second), ways)
            if placement is not None:
                comparison = self._judged(first, second, placement)
                self._ledger.add(first.sha256, second.sha256, comparison)

    def _judged(self, first: Image, second: Image, placement: Placement) -> Comparison:
        # A camera corrects its JPEG's lens, noise and tones, so the pixels need not agree.
        if are_raw_and_rendering(first, second):
            with_raw_first = Comparison(Verdict.COPY, only_first=(Extra.RAW,))
            return with_raw_first if is_raw(first) else with_raw_first.reversed()
        ours = self._opened(_Keyed(first))
        theirs = self._opened(_Keyed(second))
        try:
            return compare(self._decoder, ours, theirs, placement)
        except (BadImage, TooLarge):  # a later page or frame
            return Comparison(Verdict.DIFFERENT)

    def _load_thumbnail(self, keyed: "_Keyed") -> Thumbnail:
        image = keyed.image
        stored = self._store.keypoints.with_thumbnails([image.id])
        if image.id not in stored:  # it has been removed from the collection
            return Thumbnail(image, None, self._opened(keyed).picture.thumbnail())
        return Thumbnail(image, *stored[image.id])

    def _open(self, keyed: "_Keyed") -> Opened:
        image = keyed.image
        try:
            return Opened(self._decoder, self._originals.load(image), image.width, image.height)
        except (NotFound, BadImage, TooLarge) as error:
            raise Unreadable(Problem(image.name, str(error))) from error


class _Keyed:
    """An image as the key of a cache: its id and its bytes."""

    def __init__(self, image: Image) -> None:
        self.image = image
        self._key = (image.id, image.sha256)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Keyed) and self._key == other._key
