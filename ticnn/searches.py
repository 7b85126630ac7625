"""The kinds of search, written once for `Collection` and `Client`."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, SupportsIndex

from numpy.typing import ArrayLike
from PIL import Image as Pillow

from ticnn.arguments import ImageOrId, id_of, vector_rows, words
from ticnn.keywords import lists_options
from ticnn.pictures import Picture
from ticnn.types.detections import Detection, Detections
from ticnn.types.errors import InvalidInput
from ticnn.types.results import Results
from ticnn.types.search_options import Verb, parameters

Subject = bytes | int | str | list[float]  # a picture's file, an image's id, words or a vector


@dataclass(frozen=True)
class SearchKind:
    verb: Verb  # whose options it takes
    route: str  # of the API


BY_PICTURE = SearchKind("query", "/v1/query")
BY_IMAGE = SearchKind("similar", "/v1/images/{id}/similar")
BY_WORDS = SearchKind("text", "/v1/search")
BY_VECTOR = SearchKind("vector", "/v1/query/vector")
DETECTION = SearchKind("detect", "/v1/detect")


class Searches(ABC):
    @lists_options(parameters(BY_PICTURE.verb))
    def search(
        self, query: Picture, k: SupportsIndex = 10, rerank: bool | None = None, **options: Any
    ) -> Results:
        """Find the images that show the same object or scene as `query`, best first.

        `query` is a path, bytes, a binary file, a Pillow image or an RGB array.
        """
        return self._find(BY_PICTURE, self._bytes(query), k=k, rerank=rerank, **options)

    @lists_options(parameters(BY_IMAGE.verb))
    def similar(
        self, image: ImageOrId, k: SupportsIndex = 10, rerank: bool | None = None, **options: Any
    ) -> Results:
        """Search from a stored image, which is among the results unless `exclude_self` is set."""
        return self._find(BY_IMAGE, id_of(image), k=k, rerank=rerank, **options)

    @lists_options(parameters(BY_WORDS.verb))
    def search_text(self, text: str, k: SupportsIndex = 10, **options: Any) -> Results:
        """Find images by words. It needs a model that reads text, such as `siglip2`."""
        return self._find(BY_WORDS, words(text), k=k, **options)

    @lists_options(parameters(BY_VECTOR.verb))
    def search_vector(self, vector: ArrayLike, k: SupportsIndex = 10, **options: Any) -> Results:
        """Find the images whose descriptors are nearest to `vector`, whatever its length."""
        rows = vector_rows(vector)
        if len(rows) != 1:
            raise InvalidInput(f"Search for one vector at a time, not {len(rows)}.")
        return self._find(BY_VECTOR, rows[0], k=k, **options)

    @lists_options(parameters(DETECTION.verb))
    def detect(self, query: Picture, k: SupportsIndex = 10, **options: Any) -> Detections:
        """Find every object of the collection that `query` shows, and outline each of its units."""
        return self._find_objects(DETECTION, self._bytes(query), k=k, **options)

    def annotate(self, query: Picture, objects: Sequence[Detection]) -> Pillow.Image:
        """The photo with the units that `detect` found in it outlined, above a legend of counts."""
        from ticnn.annotations import annotated

        return annotated(*self._preview(self._bytes(query)), objects)

    @abstractmethod
    def _preview(self, photo: bytes) -> tuple[bytes, tuple[int, int]]: ...

    @abstractmethod
    def _bytes(self, picture: Picture) -> bytes: ...

    @abstractmethod
    def _find(self, kind: SearchKind, subject: Subject, /, **options: Any) -> Results: ...

    @abstractmethod
    def _find_objects(
        self, kind: SearchKind, subject: Subject, /, **options: Any
    ) -> Detections: ...
