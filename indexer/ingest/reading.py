"""The workers' part of a job: files in, descriptors and thumbnails out."""

import hashlib
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from indexer.execution.threads import chunks_by_bytes, in_parallel, thread_count
from indexer.records import Content, Embedding
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources import Entry, Unreachable
from indexer.sources.rereading import FETCHES
from model.embedder import Embedder
from model.imaging import Decoder, Picture, Pixels
from model.runtime import DescribesPatches
from ticnn.types.errors import BadImage, SourceError, TooLarge
from ticnn.types.limits import Limits

CHUNK_FILES = 16
FETCH_BYTES = 8 << 20  # a larger file is not fetched ahead of its turn


@dataclass
class Reading:
    """What came of one file. It carries its own entry, so a bad file cannot shift the names."""

    entry: Entry
    content: Content | None = None
    error: str | None = None
    warning: str | None = None


class _Decoded(NamedTuple):
    reading: Reading
    pixels: Pixels  # the model's input
    with_descriptor: Callable[[Embedding], Content]


def content_of(data: bytes, sha256: str, picture: Picture) -> Callable[[Embedding], Content]:
    """A function that completes the picture's `Content`, given its embedding."""
    size = picture.width, picture.height
    known = (len(data), sha256, *size, picture.media_type, picture.thumbnail())
    facts = picture.facts
    has_parts = picture.has_parts
    return lambda made: Content(*known, made.descriptor, facts, has_parts, made.patches)


def embed(embedder: Embedder, pixels: list[Pixels], *, bulk: bool = True) -> list[Embedding]:
    """`bulk` is for a caller that has a worker on every core."""
    if isinstance(embedder.runtime, DescribesPatches):
        return list(map(Embedding, *embedder.embed_with_patches(pixels, bulk=bulk)))
    descriptors = embedder.embed_bulk(pixels) if bulk else map(embedder.embed, pixels)
    return list(map(Embedding, descriptors))


@dataclass(frozen=True)
class Reader:
    decoder: Decoder
    embedder: Embedder
    side: int
    limits: Limits
    known: Callable[[str], Content | None] = lambda _: None  # by hash: what needs no embedding
    threads: int = field(default_factory=thread_count)

    def read(
        self, entries: Iterable[Entry], *, sequential: bool, distant: bool = False
    ) -> Generator[list[Reading], None, None]:
        """Each worker decodes a chunk and embeds it, so decoding overlaps the network."""
        if sequential:
            entries = (entry.prefetched(self.limits) for entry in entries)
        elif distant:
            entries = in_parallel(self._fetched, entries, FETCHES * self.threads, size=_size)
        batches = chunks_by_bytes(entries, CHUNK_FILES, _size, self.threads)
        return in_parallel(self._read_chunk, batches, self.threads, size=_total_size)

    def _read_chunk(self, entries: list[Entry]) -> list[Reading]:
        readings = [Reading(entry) for entry in entries]
        decoded: list[_Decoded] = []
        for reading in readings:
            try:
                item = self._decode(reading)
                if item:
                    decoded.append(item)
            except Unreachable:
                raise
            except (BadImage, TooLarge, SourceError) as error:
                reading.error = str(error)
        if decoded:
            descriptors = embed(self.embedder, [item.pixels for item in decoded])
            for item, descriptor in zip(decoded, descriptors, strict=True):
                item.reading.content = item.with_descriptor(descriptor)
        return readings

    def _decode(self, reading: Reading) -> _Decoded | None:
        """None for a file whose bytes are known, and so need no embedding."""
        data = reading.entry.load(self.limits)
        sha256 = hashlib.sha256(data).hexdigest()
        reading.content = self.known(sha256)
        if reading.content is not None:
            return None
        picture = self.decoder.decode(data, self.side)
        pixels = self.embedder.prepare(picture, self.side)
        decoded = _Decoded(reading, pixels, content_of(data, sha256, picture))
        reading.warning = picture.warning
        return decoded

    def _fetched(self, entry: Entry) -> Entry:
        return entry.prefetched(self.limits) if entry.size <= FETCH_BYTES else entry


def reader_for(extractor: DescriptorExtractor) -> Reader:
    side = extractor.model.decode_side
    return Reader(extractor.decoder, extractor.embedder, side, extractor.limits)


def _size(entry: Entry) -> int:
    return entry.size


def _total_size(entries: list[Entry]) -> int:
    return sum(map(_size, entries))
