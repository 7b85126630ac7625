"""Sources in object storage. Importing this needs the extra `s3`."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import IO

from indexer.execution.threads import in_parallel
from indexer.sources import s3
from indexer.sources.archives import Archive
from indexer.sources.base import Entry, OnError, Source, ignore_others, sidecar_names
from indexer.sources.locations import Url
from indexer.sources.tars import Tar
from indexer.sources.zips import Zip
from model.files import is_litter
from model.imaging import has_media_ending
from ticnn.types.errors import SourceError

CHECKS = 32  # requests at a time


class Prefix(Source):
    path: Url
    distant = True

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        return self._taken(map(self._entry, filter(self._is_file, s3.listing(self.path))))

    def _is_file(self, facts: s3.Facts) -> bool:
        """Neither hidden, nor the marker of a folder."""
        parts = facts["Key"].removeprefix(self.path.key).split("/")
        return bool(parts[-1]) and not any(map(is_litter, parts))

    def find(self, path: bytes, size: int) -> Entry:
        """Sends no request: the read shows whether the object is there and of this size."""
        url = self.path / path.decode()
        return Entry(path, size, 0, partial(s3.read, url, size), lambda _: s3.blocks(url, size))

    def overlooked(self, paths: Iterable[bytes]) -> set[bytes]:
        """Just after a folder is emptied, SeaweedFS ends a listing early and calls it whole."""
        paths = list(paths)
        exists = in_parallel(s3.exists, (self.path / path.decode() for path in paths), CHECKS)
        return set(compress(paths, exists))

    def _entry(self, facts: s3.Facts) -> Entry:
        path = facts["Key"].removeprefix(self.path.key).encode()
        return replace(self.find(path, facts["Size"]), mtime_ns=_stamp(facts))


class OneObject(Prefix):
    """A picture given by itself belongs to its prefix's source."""

    complete = False

    def __init__(self, url: Url) -> None:
        super().__init__(url.parent)
        self._url = url

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        yield self._entry(s3.facts(self._url))
        if self.on_other is not ignore_others:
            for url in filter(s3.exists, (self.path / n for n in sidecar_names(self._url.name))):
                self.on_other(url.name.encode(), partial(self._entry, s3.facts(url)))


class _ArchiveObject(Archive):
    path: Url
    distant = True

    def version(self) -> object:
        return _stamp(s3.facts(self.path))

    def _open(self) -> IO[bytes]:
        return s3.open_object(self.path)


class ZipObject(_ArchiveObject, Zip):
    sequential = True  # threads at different places would each throw away the others' read-ahead


class TarObject(_ArchiveObject, Tar):
    pass


def source_at(url: Url) -> Source:
    if url.is_dir():
        return Prefix(url)
    if has_media_ending(url.name):
        return OneObject(url)
    return ZipObject(url) if url.name.lower().endswith(".zip") else TarObject(url)


def check_exists(url: Url) -> None:
    if not url.is_dir():
        s3.facts(url)
    elif next(s3.listing(url), None) is None and url.key:
        raise SourceError(
            f"{url} does not exist. Give a prefix that holds objects, a zip or tar archive, "
            "or a picture."
        )


def _stamp(facts: s3.Facts) -> int:
    """An object's time in nanoseconds. It is a second coarse, so the ETag fills the rest."""
    checksum = zlib.crc32(facts.get("ETag", "").strip('"').encode())
    return int(facts["LastModified"].timestamp()) * 10**9 + checksum % 10**9
