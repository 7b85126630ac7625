"""From a path or a URL to the right kind of source."""

import os
import tarfile
from contextlib import ExitStack
from pathlib import Path

from indexer.sources.base import Source, Unreachable, printable
from indexer.sources.folders import Folder, OneFile
from indexer.sources.locations import (
    ARCHIVE_ENDING,
    FEED_ENDING,
    Location,
    Url,
    Web,
    absolute,
    is_feed,
    locate,
)
from indexer.sources.tars import Tar
from indexer.sources.zips import Zip
from model.imaging import has_media_ending
from model.optional import ensure_installed, remedy
from ticnn.types.errors import Forbidden, SourceError
from ticnn.types.job_options import Allowed, anywhere


def open_source(path: Location | str, allowed: Allowed = anywhere) -> Source:
    path = locate(path)
    if isinstance(path, Url):
        if allowed is not anywhere:
            raise Forbidden(f"{path} is outside the configured roots. Use `ticnn index` for it.")
        return _in_object_storage(path, check=True)
    if isinstance(path, Web) or (is_feed(path) and path.exists()):
        raise SourceError(f"{path} is a feed, which needs a collection. Use `ticnn index`.")
    if os.path.isdir(path):
        return Folder(Path(os.path.realpath(path)), allowed)
    if not os.path.isfile(path):
        raise SourceError(
            f"{path} does not exist. Give a folder, a zip or tar archive, a picture or a feed."
        )
    ending = ARCHIVE_ENDING.search(path.name)
    if ending:
        kind = Zip if ending[1].lower() == "zip" else Tar
        return kind(Path(os.path.realpath(path)), allowed)
    if has_media_ending(path.name) or not path.suffix:
        return OneFile(Path(os.path.realpath(path.parent), path.name), allowed)
    raise SourceError(f"{path} is not a folder, a zip or tar archive, a picture or a feed.")


def reopen(location: Location) -> Source:
    """The source whose `path` this was."""
    if isinstance(location, Url):
        return _in_object_storage(location, check=False)
    # An archive that was given by a link may have no ending of its own.
    if (
        isinstance(location, Path)
        and location.is_file()
        and not ARCHIVE_ENDING.search(location.name)
    ):
        return Tar(location) if tarfile.is_tarfile(location) else Zip(location)
    return open_source(location)


class LastSource:
    """Keeps the last source open, so that a zip is not listed again for each unit of work."""

    def __init__(self) -> None:
        self._source: Source | None = None
        self._closing = ExitStack()

    def open(self, location: Location) -> Source:
        if self._source is None or self._source.path != location:
            self._source = None
            self._closing.close()
            self._source = self._closing.enter_context(reopen(location))
        return self._source


def natural_name(path: Location | str) -> str:
    """A source is named after its folder, or its archive or feed without the ending."""
    path = absolute(locate(path))
    if path.is_dir() or isinstance(path, Web):
        name = path.name
    elif is_feed(path):
        name = FEED_ENDING.sub("", path.name)
    else:
        stem, found = ARCHIVE_ENDING.subn("", path.name)
        name = stem if found else path.parent.name
    return printable(os.fsencode(name)) or "root"


def _in_object_storage(url: Url, *, check: bool) -> Source:
    if not ensure_installed("s3fs"):
        raise Unreachable(f"{url} needs s3fs. {remedy('s3fs')}")
    from indexer.sources import objects

    if check:
        objects.check_exists(url)
    return objects.source_at(url)
