"""A folder on this machine as a source."""

import os
import stat
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from indexer.sources.base import (
    Entry,
    OnError,
    Source,
    read_errors,
    reason_for,
    sidecar_names,
)
from model.files import walk
from model.imaging.kinds import HEAD_BYTES, is_read_by_path
from ticnn.types.errors import SourceError
from ticnn.types.job_options import Allowed, anywhere


class Folder(Source):
    path: Path

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        def report(path: Path, error: OSError) -> None:
            on_error(self._inside(path), reason_for(error))

        for path in walk(self.path, report, self.allowed):
            if self.takes(path.name):
                try:
                    yield self._entry(path)
                except SourceError as error:
                    on_error(self._inside(path), str(error))
            elif os.path.islink(path) and not os.path.exists(path):
                on_error(self._inside(path), "The link leads nowhere. Is its target mounted?")
            else:
                self.on_other(self._inside(path), partial(self._entry, path))

    def find(self, path: bytes, size: int) -> Entry:
        return self._entry(self.path / os.fsdecode(path))

    def _inside(self, path: Path) -> bytes:
        return os.fsencode(path.relative_to(self.path).as_posix())

    def _entry(self, path: Path) -> Entry:
        with read_errors():
            status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("It is a pipe or a device, not a file.")
        read = partial(self._read, path)
        facts = self._inside(path), status.st_size, status.st_mtime_ns
        return Entry(*facts, read, by_path=partial(self._by_path, path))

    def _read(self, path: Path) -> bytes:
        with read_errors():
            return self._permitted(path).read_bytes()

    def _by_path(self, path: Path) -> Path | None:
        with read_errors(), self._permitted(path).open("rb") as file:
            return path if is_read_by_path(file.read(HEAD_BYTES)) else None

    def _permitted(self, path: Path) -> Path:
        """Checked at each read: a file can have become a link since the scan."""
        if self.allowed is not anywhere and not self.allowed(Path(os.path.realpath(path))):
            raise SourceError("It links outside the configured roots.")
        return path


class OneFile(Folder):
    """A picture given by itself belongs to its folder's source."""

    complete = False

    def __init__(self, path: Path, allowed: Allowed = anywhere) -> None:
        super().__init__(path.parent, allowed)
        self._file = path

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        yield self._entry(self._file)
        for path in map(self._file.with_name, sidecar_names(self._file.name)):
            if os.path.isfile(path):
                self.on_other(self._inside(path), partial(self._entry, path))
