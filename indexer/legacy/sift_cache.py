"""Stored images' local features: made on first use, and kept in the store."""

import logging
from typing import TYPE_CHECKING

from indexer.errors import Busy, NotFound, StorageError
from indexer.execution.progress import Progress, Reporter
from indexer.execution.threads import in_parallel
from indexer.records import Image, Problem
from indexer.sources.originals import Originals
from indexer.store.store import Store
from model.errors import BadImage, TooLarge
from model.imaging import Box, Decoder

if TYPE_CHECKING:
    from indexer.legacy.sift_features import Features

log = logging.getLogger(__name__)


class FeatureCache:
    """OpenCV is imported on first use, so that plain search does not pay for it."""

    def __init__(self, store: Store, decoder: Decoder, originals: Originals) -> None:
        self._store, self._decoder, self._originals = store, decoder, originals

    def extract(self, data: bytes, box: Box | None = None) -> "Features":
        from indexer.legacy.sift_features import DECODE_SIDE, extract

        return extract(self._decoder.decode(data, DECODE_SIDE, box))

    def of(self, image: Image) -> "Features | str":
        """An image's features, or why they cannot be had."""
        return self._stored(image) or self._make(image, self._read(image))

    def make_all(self, source_id: int, report: Reporter) -> list[Problem]:
        """Make those that a source's images lack, and list the images that failed."""
        total, failed = self._store.sources.sizes().get(source_id, 0), []
        work = (
            (image, None if self._stored(image) else self._read(image))
            for image in self._store.images.each(source_id)
        )
        made = in_parallel(lambda item: (item[0], item[1] and self._make(*item)), work)
        for done, (image, outcome) in enumerate(made, start=1):
            if isinstance(outcome, str):
                failed.append(Problem(image.name, outcome))
            report(Progress("local features", done, total))
        return failed

    def _stored(self, image: Image) -> "Features | None":
        from indexer.legacy.sift_features import Features

        data = self._store.images.blob("local_features", image.id)
        return Features.from_bytes(data) if data else None

    def _read(self, image: Image) -> bytes | str:
        try:
            return self._originals.read(image)
        except NotFound as error:
            return str(error)

    def _make(self, image: Image, data: bytes | str | None) -> "Features | str":
        if not isinstance(data, bytes):
            return str(data)
        try:
            features = self.extract(data)
        except (BadImage, TooLarge) as error:
            return str(error)
        try:
            self._store.edits.add_local_features(image, features.to_bytes())
        except (StorageError, Busy) as error:  # the query can still be answered
            log.warning("Could not keep the local features of %s: %s", image.name, error)
        return features
