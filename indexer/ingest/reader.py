"""The workers' part of a scan: files in, descriptors and thumbnails out."""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from indexer.execution.threads import chunks_by_bytes, in_parallel, thread_count
from indexer.records import Content, Embedding, ModelInfo
from indexer.search.descriptors import DescriptorExtractor
from indexer.sources import Entry, Source, Unreachable
from indexer.sources.base import FileData, read_errors, sha256_of, size_of_file
from indexer.sources.rereading import FETCHES
from indexer.store.store import Store
from model.checkpoint import Checkpoint
from model.embedder import Embedder
from model.imaging import Decoder, Picture, Pixels
from model.runtime import Compute, DescribesPatches
from model.runtime.gpu import require_gpu
from ticnn.types.errors import BadImage, SourceError, TooLarge
from ticnn.types.limits import Limits

CHUNK_FILES = 16
FETCH_BYTES = 8 << 20  # a larger file is not fetched ahead of its turn
NOT_EMBEDDED = Embedding(np.empty(0, np.float32))


@dataclass
class Reading:
    """What came of one file. It carries its own entry, so a bad file cannot shift the names."""

    entry: Entry
    content: Content | None = None
    error: str | None = None
    warning: str | None = None
    parts: list[str] = field(default_factory=list)  # its later pages or frames, in a dry run


def content_of(file: FileData, sha256: str, picture: Picture) -> Content:
    """All but the embedding."""
    return Content(
        size=size_of_file(file),
        sha256=sha256,
        width=picture.width,
        height=picture.height,
        media_type=picture.media_type,
        thumbnail=picture.thumbnail(),
        descriptor=NOT_EMBEDDED.descriptor,
        facts=picture.facts,
        has_parts=picture.has_parts,
    )


def hash_only(size: int, sha256: str) -> Content:
    return Content(size, sha256, 0, 0, "", b"", NOT_EMBEDDED.descriptor)


@dataclass(frozen=True)
class Reader:
    """Decodes and embeds with one model."""

    decoder: Decoder
    embedder: Embedder
    side: int  # to which decoding may reduce a picture
    limits: Limits
    known: Callable[[str], Content | None] = lambda _: None  # by hash: what needs no embedding
    threads: int = field(default_factory=thread_count)

    @classmethod
    def of(cls, extractor: DescriptorExtractor) -> "Reader":
        side = extractor.model.decode_side
        return cls(extractor.decoder, extractor.embedder, side, extractor.limits)

    def for_workers(self, store: Store, model: ModelInfo) -> Callable[[Compute, int], "Reader"]:
        """A function that travels to a cluster, and there makes this reader with some threads."""
        stored = store.models.checkpoint(model.generation).to_bytes()
        limits = self.limits

        def make(compute: Compute, threads: int) -> Reader:
            checkpoint = Checkpoint.from_bytes(stored)
            decoder = Decoder(limits.max_pixels, limits.decode_memory)
            embedder = worker_embedder(checkpoint, compute)
            return Reader(decoder, embedder, checkpoint.decode_side, limits, threads=threads)

        return make

    def prepare(self, picture: Picture) -> Pixels:
        return self.embedder.prepare(picture, self.side)

    def embed(self, pixels: list[Pixels], *, bulk: bool = True) -> list[Embedding]:
        """`bulk` is for a caller that has a worker on every core."""
        embedder = self.embedder
        if not pixels:
            return []
        if isinstance(embedder.runtime, DescribesPatches):
            return list(map(Embedding, *embedder.embed_with_patches(pixels, bulk=bulk)))
        descriptors = embedder.embed_bulk(pixels) if bulk else map(embedder.embed, pixels)
        return list(map(Embedding, descriptors))

    def read(
        self, source: Source, entries: Iterable[Entry]
    ) -> Generator[list[Reading], None, None]:
        """Each worker decodes a chunk and embeds it, so decoding overlaps the network."""
        if source.sequential:
            entries = (entry.prefetched(self.limits) for entry in entries)
        elif source.distant:
            entries = in_parallel(self._fetched, entries, FETCHES * self.threads, size=_size)
        batches = chunks_by_bytes(entries, CHUNK_FILES, _size, self.threads)
        return in_parallel(self._read_chunk, batches, self.threads, size=_total_size)

    def hashes(self, source: Source, entries: Iterable[Entry]) -> Generator[Reading, None, None]:
        """Each reading's content has only a size and a hash."""

        def hash_file(reading: Reading, file: FileData) -> None:
            reading.content = hash_only(size_of_file(file), sha256_of(file))

        return self._each(source, entries, hash_file)

    def previews(self, source: Source, entries: Iterable[Entry]) -> Generator[Reading, None, None]:
        """For a dry run, which decodes to tell what would fail, but embeds nothing."""

        def preview(reading: Reading, file: FileData) -> None:
            if self._decode(reading, file, sha256_of(file)).has_parts:
                reading.parts += self.decoder.later_parts(file)

        return self._each(source, entries, preview)

    def _each(
        self, source: Source, entries: Iterable[Entry], fill: Callable[[Reading, FileData], None]
    ) -> Generator[Reading, None, None]:
        def read(entry: Entry) -> Reading:
            return self._attempt(entry, fill)

        if source.sequential:
            yield from map(read, entries)
        else:
            yield from in_parallel(read, entries, size=_size)

    def _attempt(self, entry: Entry, fill: Callable[[Reading, FileData], None]) -> Reading:
        reading = Reading(entry)
        try:
            fill(reading, entry.for_decoder(self.limits))
        except Unreachable:
            raise
        except (BadImage, TooLarge, SourceError) as error:
            reading.error = str(error)
        return reading

    def _read_chunk(self, entries: list[Entry]) -> list[Reading]:
        waiting: list[tuple[Reading, Pixels]] = []

        def prepare(reading: Reading, file: FileData) -> None:
            sha256 = sha256_of(file)
            known = self.known(sha256)
            if known is None:
                waiting.append((reading, self.prepare(self._decode(reading, file, sha256))))
            else:
                reading.content = known

        readings = [self._attempt(entry, prepare) for entry in entries]
        for reading in readings:
            if reading.error:
                reading.content = None
        embeddings = self.embed([pixels for _, pixels in waiting])
        for (reading, _), embedding in zip(waiting, embeddings, strict=True):
            reading.content = reading.content and embedded(reading.content, embedding)
        return readings

    def _decode(self, reading: Reading, file: FileData, sha256: str) -> Picture:
        with read_errors():
            picture = self.decoder.decode(file, self.side)
            reading.content = content_of(file, sha256, picture)
        reading.warning = picture.warning
        return picture

    def _fetched(self, entry: Entry) -> Entry:
        return entry.prefetched(self.limits) if entry.size <= FETCH_BYTES else entry


def embedded(content: Content, embedding: Embedding) -> Content:
    return replace(content, descriptor=embedding.descriptor, patches=embedding.patches)


def worker_embedder(checkpoint: Checkpoint, compute: Compute) -> Embedder:
    """Only a worker can tell whether its GPU works. If not, it says so when it first embeds."""
    on_gpu = compute.actor_device == "cuda"

    def load() -> Checkpoint:
        if on_gpu:
            require_gpu()
        return checkpoint

    return Embedder(load, Compute(compute.runtime, "auto" if on_gpu else compute.actor_device))


def _size(entry: Entry) -> int:
    return entry.size


def _total_size(entries: list[Entry]) -> int:
    return sum(map(_size, entries))
