"""The workers' part of a job: files in, descriptors and thumbnails out."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

from indexer.errors import SourceError
from indexer.execution.threads import in_parallel, thread_count
from indexer.limits import Limits
from indexer.records import Content
from indexer.sources import Entry, Unreachable
from model.descriptor import Descriptors
from model.embedder import Embedder
from model.errors import BadImage, TooLarge
from model.imaging import Decoder, Picture, Pixels

CHUNK_FILES = 16
CHUNK_BYTES = 32 << 20
FETCHES = 4  # requests under way for each thread that decodes
FETCH_BYTES = 8 << 20  # a larger file is not fetched ahead of its turn


@dataclass
class Reading:
    """One file's outcome. It carries its own entry, so a bad file cannot shift the names."""

    entry: Entry
    content: Content | None = None
    error: str | None = None
    warning: str | None = None


def content_of(data: bytes, sha256: str, picture: Picture) -> Callable[[Descriptors], Content]:
    size = picture.width, picture.height
    return partial(Content, len(data), sha256, *size, picture.media_type, picture.thumbnail())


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
            entries = map(self._preloaded, entries)
        elif distant:
            entries = in_parallel(self._fetched, entries, FETCHES * self.threads)
        return in_parallel(self._read_chunk, _chunks(entries), self.threads)

    def _read_chunk(self, entries: list[Entry]) -> list[Reading]:
        readings = [Reading(entry) for entry in entries]
        waiting: list[tuple[Reading, Callable[[Descriptors], Content]]] = []
        pixels: list[Pixels] = []
        for reading in readings:
            try:
                data = reading.entry.load(self.limits)
                reading.content = self.known(sha256 := hashlib.sha256(data).hexdigest())
                if reading.content is None:
                    picture = self.decoder.decode(data, self.side)
                    reading.warning = picture.warning
                    waiting.append((reading, content_of(data, sha256, picture)))
                    pixels.append(picture.pixels(self.side))
            except Unreachable:
                raise
            except (BadImage, TooLarge, SourceError) as error:
                reading.error = str(error)
        if pixels:
            descriptors = self.embedder.embed_bulk(pixels)
            for (reading, finish), descriptor in zip(waiting, descriptors, strict=True):
                reading.content = finish(descriptor)
        return readings

    def _fetched(self, entry: Entry) -> Entry:
        return self._preloaded(entry) if entry.size <= FETCH_BYTES else entry

    def _preloaded(self, entry: Entry) -> Entry:
        try:
            data = entry.load(self.limits)
        except Unreachable:
            raise
        except (TooLarge, SourceError) as error:
            return replace(entry, read=partial(_raise, error))
        return replace(entry, read=lambda: data)


def _raise(error: Exception) -> bytes:
    raise error


def _chunks(entries: Iterable[Entry]) -> Iterator[list[Entry]]:
    chunk: list[Entry] = []
    for entry in entries:
        chunk.append(entry)
        if len(chunk) == CHUNK_FILES or sum(item.size for item in chunk) >= CHUNK_BYTES:
            yield chunk
            chunk = []
    if chunk:
        yield chunk
