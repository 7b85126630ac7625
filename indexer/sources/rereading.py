"""Reading the files of many stored images again, in the order that suits their source."""

import hashlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

from indexer.errors import NotFound, SourceError
from indexer.execution.threads import chunks, in_parallel, thread_count
from indexer.records import Image
from indexer.sources.archives import Archive, member_gone
from indexer.sources.base import Entry, Source, Unreachable, failing, ignore_errors
from indexer.sources.tars import Tar
from indexer.sources.zips import Zip

IMAGES_PER_PASS = 50_000  # over an archive; their records are in memory meanwhile
FETCHES = 4  # requests under way for each thread that decodes


class SourceLost(NotFound):
    """An original is out of reach because its whole source is."""


@dataclass(frozen=True)
class Original:
    """A stored image's file. Any thread may `read` it, once."""

    image: Image
    fetch: Callable[[], bytes]

    def read(self) -> bytes:
        """Raises `NotFound` unless these are the bytes that were indexed."""
        try:
            data = self.fetch()
        except SourceError as error:
            raise out_of_reach(self.image, error) from error
        if hashlib.sha256(data).hexdigest() != self.image.sha256:
            raise changed(self.image)
        return data


def reread(source: Source, images: Iterable[Image]) -> Generator[Original, None, None]:
    """The originals of `images`, all of which came from `source`. That must be open.

    They stay readable after the source is closed: an archive's are read here, front to back.
    """
    if isinstance(source, Archive):
        for some in chunks(images, IMAGES_PER_PASS):
            yield from map(_prefetched, _in_archive_order(source, some))
        return
    originals = (_looked_up(source, image) for image in images)
    if source.distant:
        threads = FETCHES * thread_count()
        yield from in_parallel(_prefetched, originals, threads, size=size_of)
    else:
        yield from originals


def size_of(original: Original) -> int:
    return original.image.size


def find_file(source: Source, image: Image) -> Entry:
    entry = source.find(_path(image), image.size)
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
    with closing(tar.entries(ignore_errors)) as entries:
        for entry in entries:
            image = waiting.pop((entry.path, entry.size), None)
            if image:
                yield Original(image, entry.read)
            if not waiting:
                return
    for image in waiting.values():
        yield Original(image, failing(member_gone(_path(image))))


def _looked_up(source: Source, image: Image) -> Original:
    return Original(image, partial(_read, source, image))


def _read(source: Source, image: Image) -> bytes:
    return find_file(source, image).read()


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
