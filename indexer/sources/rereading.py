"""Reading the files of many stored images again, in the order that suits their source."""

import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from indexer.execution.threads import chunks, in_parallel, thread_count
from indexer.records import Image
from indexer.sources.archives import Archive, member_gone
from indexer.sources.base import (
    BY_PATH_BYTES,
    Entry,
    FileData,
    Source,
    Unreachable,
    failing,
    ignore_errors,
    sha256_of,
)
from indexer.sources.tars import Tar
from indexer.sources.zips import Zip
from ticnn.types.errors import NotFound, SourceError

IMAGES_PER_PASS = 50_000  # over an archive; their records are in memory meanwhile
IMAGES_AT_A_TIME = 2000  # from any other source
MOST_IN_MEMORY = 1 << 30
FETCHES = 4  # requests under way for each thread that decodes


class SourceLost(NotFound):
    """An original is out of reach because its whole source is."""


@dataclass(frozen=True)
class Original:
    """A stored image's file. Any thread may `read` it, once."""

    image: Image
    fetch: Callable[[], FileData]
    is_checked: bool = False  # whether `fetch` compares the hash itself

    def read(self) -> bytes:
        """The whole file in memory. A video or a PDF that is too large for that is `NotFound`."""
        file = self.load()
        if isinstance(file, bytes):
            return file
        if self.image.size > MOST_IN_MEMORY:
            raise NotFound(f"The original of {self.image.name} is too large to be read whole.")
        try:
            return file.read_bytes()
        except OSError as error:
            raise out_of_reach(self.image, error) from error

    def load(self) -> FileData:
        """Raises `NotFound` unless these are the bytes that were indexed."""
        try:
            data = self.fetch()
            if not self.is_checked and sha256_of(data) != self.image.sha256:
                raise changed(self.image)
        except SourceError as error:
            raise out_of_reach(self.image, error) from error
        return data


class _SharedFile:
    """Reads and checks a file once, for all of its pages or frames."""

    def __init__(self, original: Original) -> None:
        self._original = original
        self._outcome: FileData | NotFound | None = None
        self._lock = threading.Lock()

    def read(self) -> FileData:
        with self._lock:
            if self._outcome is None:
                try:
                    self._outcome = self._original.load()
                except NotFound as error:
                    self._outcome = error
        if isinstance(self._outcome, NotFound):
            raise self._outcome
        return self._outcome


def once_for_each_file(
    images: Iterable[Image], read: Callable[[list[Image]], Iterable[Original]]
) -> Iterator[Original]:
    """The originals of `images`, of which `read` is given only one for each file."""
    by_file: dict[tuple[int, str], list[Image]] = defaultdict(list)
    for image in images:
        by_file[_file_of(image)].append(image)
    for original in read([parts[0] for parts in by_file.values()]):
        parts = by_file[_file_of(original.image)]
        if len(parts) == 1:
            yield original
        else:
            shared = _SharedFile(original)
            yield from (Original(image, shared.read, is_checked=True) for image in parts)


def reread(source: Source, images: Iterable[Image]) -> Generator[Original, None, None]:
    """The originals of `images`, all of which came from `source`. That must be open.

    They stay readable after the source is closed: an archive's are read here, front to back.
    """
    count = IMAGES_PER_PASS if isinstance(source, Archive) else IMAGES_AT_A_TIME
    for some in chunks(images, count):
        yield from once_for_each_file(some, partial(_files, source))


def _files(source: Source, images: list[Image]) -> Iterator[Original]:
    if isinstance(source, Archive):
        return map(_prefetched, _in_archive_order(source, images))
    originals = (_looked_up(source, image) for image in images)
    if source.distant:
        return in_parallel(_prefetched, originals, FETCHES * thread_count(), size=size_of)
    return originals


def _file_of(image: Image) -> tuple[int, str]:
    return image.parent_id or image.id, image.sha256


def size_of(original: Original) -> int:
    return original.image.size


def find_file(source: Source, image: Image) -> Entry:
    entry = source.entry_of(image)
    if entry.size != image.size:
        raise changed(image)
    return entry


def changed(image: Image) -> NotFound:
    remedy = "Run `ticnn index --rehash` on its source." if image.origin else "Upload it again."
    return NotFound(f"The original of {image.name} has changed. {remedy}")


def out_of_reach(image: Image, reason: object, kind: type[NotFound] = NotFound) -> NotFound:
    return kind(f"The original of {image.name} is out of reach. {reason}")


def _in_archive_order(archive: Archive, images: list[Image]) -> Iterator[Original]:
    if isinstance(archive, Zip):
        images = sorted(images, key=lambda image: archive.offset(_path(image)))
        return (_looked_up(archive, image) for image in images)
    assert isinstance(archive, Tar)
    return _in_one_pass(archive, images)


def _in_one_pass(tar: Tar, images: list[Image]) -> Iterator[Original]:
    waiting = {(_path(image), image.size): image for image in images}
    with closing(tar.files(ignore_errors)) as entries:
        for entry in entries:
            image = waiting.pop((entry.path, entry.size), None)
            if image:
                yield Original(image, entry.read)
            if not waiting:
                return
    for image in waiting.values():
        yield Original(image, failing(member_gone(_path(image))))


def _looked_up(source: Source, image: Image) -> Original:
    return Original(image, partial(load_file, source, image))


def load_file(source: Source, image: Image) -> FileData:
    entry = find_file(source, image)
    return (entry.by_path() if entry.size > BY_PATH_BYTES else None) or entry.read()


def _prefetched(original: Original) -> Original:
    try:
        held = [original.fetch()]
    except Unreachable:
        raise
    except (NotFound, SourceError) as error:
        return Original(original.image, failing(error))
    return Original(original.image, held.pop)


def _path(image: Image) -> bytes:
    assert image.origin is not None  # an upload has no source
    return image.origin.path
