"""The workers' part of making local features: originals in, features out."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field

from indexer.execution.threads import chunks_by_bytes, in_parallel, thread_count
from indexer.records import Image
from indexer.sources.rereading import Original, SourceLost, size_of
from model.imaging import Decoder
from model.runtime.blas import single_threaded
from ticnn.types.errors import BadImage, NotFound, TooLarge
from ticnn.types.limits import Limits

CHUNK_IMAGES = 8  # enough that the workers stay busy while the caller commits


@dataclass(frozen=True)
class Extraction:
    """An image's local features as the store keeps them, or why it has none."""

    image: Image
    features: bytes | None = field(repr=False)
    reason: str = ""
    source_is_lost: bool = False


@dataclass(frozen=True)
class Extractor:
    decoder: Decoder
    limits: Limits
    threads: int = field(default_factory=thread_count)

    def extract(self, originals: Iterable[Original]) -> Generator[Extraction, None, None]:
        batches = chunks_by_bytes(originals, CHUNK_IMAGES, size_of, self.threads)
        results = in_parallel(self._extract_chunk, batches, self.threads, size=_total_size)
        with single_threaded(), closing(results):
            for extractions in results:
                yield from extractions

    def _extract_chunk(self, originals: list[Original]) -> list[Extraction]:
        return [self._extract_one(original) for original in originals]

    def _extract_one(self, original: Original) -> Extraction:
        from model.features.stored import stored_features  # loads OpenCV

        image = original.image
        try:
            self.limits.check_file_size(image.size)
            return Extraction(image, stored_features(self.decoder, original.read(), image.part))
        except (NotFound, BadImage, TooLarge) as error:
            return Extraction(image, None, str(error), isinstance(error, SourceLost))


def _total_size(originals: list[Original]) -> int:
    return sum(map(size_of, originals))


def local_features_of(decoder: Decoder, data: bytes, part: str = "") -> bytes:
    """Those of one picture file, as the store keeps them. Raises what the decoder raises."""
    from model.features.stored import stored_features  # loads OpenCV

    with single_threaded():
        return stored_features(decoder, data, part)
