"""From a picture file to its descriptor, for queries, uploads and reindexing alike."""

from dataclasses import dataclass
from pathlib import Path

from indexer.execution.timing import Timer
from indexer.records import ModelInfo
from model.descriptor import Descriptors
from model.embedder import Embedder
from model.imaging import Box, Decoder, Picture, Pixels
from ticnn.types.limits import Limits


@dataclass(frozen=True)
class DescriptorExtractor:
    """For one model. It holds files to the limits, and times decoding and embedding."""

    model: ModelInfo
    embedder: Embedder
    decoder: Decoder
    limits: Limits
    timer: Timer

    def extract(
        self, data: bytes | Path, box: Box | None = None, *, bulk: bool = False, part: str = ""
    ) -> tuple[Picture, Descriptors]:
        picture, pixels = self.decode(data, box, part)
        return picture, self.embed(pixels, bulk=bulk)

    def decode(
        self, data: bytes | Path, box: Box | None = None, part: str = ""
    ) -> tuple[Picture, Pixels]:
        """The picture, and the model's input (S, S, 3)."""
        if isinstance(data, bytes):  # a path is that of a stored video or PDF, of any size
            self.limits.check_file_size(len(data))
        with self.timer("decode"):
            picture = self.decoder.decode(data, self.model.decode_side, box, part=part)
            return picture, self.embedder.prepare(picture, self.model.input_size)

    def embed(self, pixels: Pixels, *, bulk: bool = False) -> Descriptors:
        """(S, S, 3) to (D,). `bulk` is for a caller that has a worker on every core."""
        with self.timer("embed"):
            return self._embed(pixels, bulk)

    def embed_query(self, pixels: Pixels, *, bulk: bool) -> tuple[Descriptors, bytes | None]:
        """The same, with the codes of its patches if the model has any."""
        if not self.model.has_patches:
            return self.embed(pixels, bulk=bulk), None
        with self.timer("embed"):
            descriptors, codes = self.embedder.embed_with_patches([pixels], bulk=bulk)
        return descriptors[0], codes[0]

    def embed_crop(self, picture: Picture, *, bulk: bool = False) -> Descriptors:
        """For a rerank, whose own stage includes this time."""
        return self._embed(self.embedder.prepare(picture, self.model.input_size), bulk)

    def _embed(self, pixels: Pixels, bulk: bool) -> Descriptors:
        return self.embedder.embed_bulk([pixels])[0] if bulk else self.embedder.embed(pixels)
