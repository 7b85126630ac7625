"""The stored images that a photo may show, and the parts of it that vote for each."""

from collections import defaultdict
from collections.abc import Iterable

import cv2
import numpy as np

from indexer.execution.threads import in_parallel
from indexer.search.detect.photo import Photo
from indexer.search.detect.points import Rows
from indexer.search.verify.pictures import Bitmap, Described
from indexer.search.votes.index import LocalIndex
from indexer.store.store import Store
from model.features.local import LocalFeatures
from model.imaging import Pixels

# A faint object may stand beside a bold one, so votes are not set against the window's best.
SURE_VOTES = 2.5  # more than chance gives
FAINT_VOTES = 0.9
MOST_FAINT = 4  # images between the two, for one window
MOST_VOTED = 24

# Two files of one picture differ by less than this in every cell. Labels of two years do not.
COPY_CELLS = (64, 64)
COPY_DIFFERENCE = 28  # levels of brightness or of chroma


class Candidates:
    """Each is read from the store once."""

    def __init__(self, store: Store, index: LocalIndex) -> None:
        self._store = store
        self._index = index
        self.described: dict[int, Described] = {}
        self._cells: dict[int, Pixels] = {}

    def thumbnail(self, image_id: int) -> Bitmap:
        return self.described[image_id].bitmap

    def are_copies(self, first: int, second: int) -> bool:
        """Whether two loaded images are one picture, perhaps resized or saved again."""
        if not {first, second} <= self.described.keys():
            return first == second
        for image_id in {first, second} - self._cells.keys():
            pixels = self.thumbnail(image_id).pixels
            cells = cv2.resize(pixels, COPY_CELLS, interpolation=cv2.INTER_AREA)
            self._cells[image_id] = np.asarray(cv2.cvtColor(cells, cv2.COLOR_RGB2YCrCb), np.uint8)
        return bool(
            cv2.norm(self._cells[first], self._cells[second], cv2.NORM_INF) < COPY_DIFFERENCE
        )

    def load(self, ids: Iterable[int]) -> list[int]:
        """Gives those that are there, since an index may name one that is deleted or missing."""
        ids = list(dict.fromkeys(ids))
        with self._store.snapshot():
            images = self._store.images.many({*ids} - {*self.described})
            rows = self._store.keypoints.with_thumbnails(images)
        for image_id, image in images.items():
            if not image.missing:
                self.described[image_id] = Described.stored(image, *rows[image_id])
        return [image_id for image_id in ids if image_id in self.described]

    def voted(self, points: LocalFeatures) -> list[int]:
        """The best first."""
        ids, votes = self._index.vote(points)
        sure = np.count_nonzero(votes >= SURE_VOTES)
        count = min(np.count_nonzero(votes >= FAINT_VOTES), sure + MOST_FAINT)
        return list(ids[: min(count, MOST_VOTED)].tolist())

    def in_photo(self, photo: Photo, nearest: Iterable[int]) -> dict[int, Rows]:
        """Each image with the points among which to look for it. `nearest` need no votes."""
        windows = [*photo.windows, photo.whole]
        voters = defaultdict(list)
        for rows, ids in zip(
            windows, in_parallel(self.voted, map(photo.points.chosen, windows)), strict=True
        ):
            for image_id in ids:
                voters[image_id].append(rows)
        for image_id in nearest:
            voters[image_id].append(photo.whole)
        return {key: np.unique(np.concatenate(voters[key])) for key in self.load(voters)}
