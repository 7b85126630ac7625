"""Finding the objects of the collection in a photo."""

from typing import Any

from ticnn.client.base import upload_field
from ticnn.client.searching import Searching
from ticnn.connection import parsed
from ticnn.searches import SearchKind, Subject
from ticnn.types.detections import Detection, Detections


class Detecting(Searching):
    def _find_objects(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Detections:
        answer = self._search(kind, subject, options)
        objects = parsed(list[Detection], answer["objects"])
        for each in objects:
            self._shown(each.results)
        return Detections(objects, answer.get("warning"))

    def _preview(self, photo: bytes) -> tuple[bytes, tuple[int, int]]:
        response = self._connection.send("POST", "/v1/preview", files=upload_field(photo))
        headers = response.headers
        return response.content, (int(headers["X-Image-Width"]), int(headers["X-Image-Height"]))
