"""Finding the objects of the collection in a photo."""

from typing import Any

from ticnn.collection.searching import Searching
from ticnn.searches import SearchKind, Subject
from ticnn.types.detections import Detection, Detections


class Detecting(Searching):
    def _find_objects(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Detections:
        found, warning = self._search(self._engine.detect, kind, subject, options)
        objects = [
            Detection(one.outline, self._results(one.hits), one.units, one.label) for one in found
        ]
        return Detections(objects, warning)

    def _preview(self, photo: bytes) -> tuple[bytes, tuple[int, int]]:
        return self.preview_query(photo)
