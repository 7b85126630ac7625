"""Folders and archives as streams of picture files. They are only ever read."""

import os
import stat
import tarfile
import zipfile
from abc import ABC, abstractmethod
from calendar import timegm
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import IO

from indexer.errors import Forbidden, SourceError
from indexer.limits import Limits
from indexer.sources.locations import ARCHIVE_ENDING as ARCHIVE_ENDING
from indexer.sources.locations import Location, Url, absolute, locate
from model.errors import TicnnError
from model.files import is_litter, walk
from model.imaging import has_picture_ending

Allowed = Callable[[Path], bool]
OnError = Callable[[bytes, str], None]  # a path inside the source, and what is wrong there


class Unreachable(SourceError):
    """A whole source is out of reach, so a job stops rather than fail each of its files."""


def anywhere(_: Path) -> bool:
    return True


def printable(path: bytes) -> str:
    """A path as a name. Bytes that are not UTF-8 become escapes, so names stay distinct."""
    return path.decode("utf-8", "backslashreplace")


@dataclass(frozen=True)
class Entry:
    path: bytes  # inside the source, with forward slashes
    size: int
    mtime_ns: int
    read: Callable[[], bytes]

    def load(self, limits: Limits) -> bytes:
        """Read it, unless it is past the limit."""
        limits.check_file_size(self.size)
        return self.read()


class Source(ABC):
    """Use it in a `with` block: entries can be read until that ends."""

    sequential = False  # whether an entry must be read before the next is taken
    complete = True  # whether the entries are all that the location holds
    distant = False  # whether each read waits for a server

    def __init__(self, path: Location, allowed: Allowed = anywhere) -> None:
        self.path, self.allowed = path, allowed

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        return

    @abstractmethod
    def entries(self, on_error: OnError) -> Iterator[Entry]: ...

    @abstractmethod
    def find(self, path: bytes, size: int) -> Entry:
        """The entry at `path`. `size` tells apart those of an archive that repeats a name."""

    def overlooked(self, paths: Iterable[bytes]) -> set[bytes]:
        """Those of `paths`, which `entries` did not show, that are there after all."""
        return set()


class Folder(Source):
    path: Path

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        def report(path: Path, error: OSError) -> None:
            on_error(self._inside(path), _reason(error))

        for path in walk(self.path, report, self.allowed):
            if has_picture_ending(path.name):
                try:
                    yield self._entry(path)
                except SourceError as error:
                    on_error(self._inside(path), str(error))
            elif os.path.islink(path) and not os.path.exists(path):
                on_error(self._inside(path), "The link leads nowhere. Is its target mounted?")

    def find(self, path: bytes, size: int) -> Entry:
        return self._entry(self.path / os.fsdecode(path))

    def _inside(self, path: Path) -> bytes:
        return os.fsencode(path.relative_to(self.path).as_posix())

    def _entry(self, path: Path) -> Entry:
        with _reading():
            status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise SourceError("It is a pipe or a device, not a file.")
        read = partial(self._read, path)
        return Entry(self._inside(path), status.st_size, status.st_mtime_ns, read)

    def _read(self, path: Path) -> bytes:
        with _reading():
            # Checked at each read: a file can have become a link since the scan.
            if self.allowed is not anywhere and not self.allowed(Path(os.path.realpath(path))):
                raise SourceError("It links outside the configured roots.")
            return path.read_bytes()


class OneFile(Folder):
    """A picture given by itself belongs to its folder's source."""

    complete = False

    def __init__(self, path: Path, allowed: Allowed = anywhere) -> None:
        super().__init__(path.parent, allowed)
        self._file = path

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        yield self._entry(self._file)


class Archive(Source):
    def version(self) -> object:
        """Differs once the archive has been replaced."""
        status = os.stat(self.path)
        return status.st_mtime_ns, status.st_size

    def _open(self) -> IO[bytes]:
        return open(self.path, "rb")


class Zip(Archive):
    def __enter__(self) -> "Zip":
        with _reading(self.path), ExitStack() as stack:
            self._archive = stack.enter_context(zipfile.ZipFile(stack.enter_context(self._open())))
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        for member in self._archive.infolist():
            if not member.is_dir() and (path := _member_path(member.filename.replace("\\", "/"))):
                year, month, *rest = member.date_time
                seconds = timegm((year, min(max(month, 1), 12), *rest))
                # A zip's times are two seconds coarse; the checksum fills the nanoseconds.
                mtime_ns = seconds * 10**9 + member.CRC % 10**9
                yield Entry(path, member.file_size, mtime_ns, partial(self._read, member))

    def find(self, path: bytes, size: int) -> Entry:
        if path not in self._by_path:
            raise _gone(path)
        return self._by_path[path]

    @cached_property
    def _by_path(self) -> dict[bytes, Entry]:
        return {entry.path: entry for entry in reversed(list(self.entries(lambda *_: None)))}

    def _read(self, member: zipfile.ZipInfo) -> bytes:
        if member.flag_bits & 1:
            raise SourceError("The archive is encrypted. Unpack it and index the folder.")
        with _reading(), self._archive.open(member) as file:
            return file.read(member.file_size)  # no more than it declared, whatever it holds


class Tar(Archive):
    sequential = True

    def __enter__(self) -> "Tar":
        with _reading(self.path), self._unpacking():
            self._resumed = self.entries(lambda *_: None)
        return self

    def __exit__(self, *_: object) -> None:
        self._resumed.close()

    def entries(self, on_error: OnError) -> Generator[Entry, None, None]:
        """Listing and reading share one pass over the archive."""
        try:
            with _reading(), self._unpacking() as archive:
                while (member := archive.next()) is not None:
                    archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all
                    if member.isfile() and (path := _member_path(member.name)):
                        mtime_ns = int(min(max(member.mtime, 0), 2**33) * 10**9)
                        read = partial(self._read, archive, member)
                        yield Entry(path, member.size, mtime_ns, read)
        except Unreachable:
            raise
        except SourceError as error:
            on_error(b".", str(error))

    def find(self, path: bytes, size: int) -> Entry:
        """Carries on from the last find, so asking in the archive's order reads it once."""
        for _ in range(2):
            for entry in self._resumed:
                if (entry.path, entry.size) == (path, size):
                    return entry
            self._resumed = self.entries(lambda *_: None)
        raise _gone(path)

    @contextmanager
    def _unpacking(self) -> Iterator[tarfile.TarFile]:
        with self._open() as file, tarfile.open(fileobj=file, encoding="utf-8") as archive:
            yield archive

    def _read(self, archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
        with _reading():
            if archive.closed:  # type: ignore[attr-defined]  # the pass that listed it is over
                with self._unpacking() as again:
                    return self._read(again, member)
            file = archive.extractfile(member)
            return file.read() if file else b""


def open_source(path: Location | str, allowed: Allowed = anywhere) -> Source:
    path = locate(path)
    if isinstance(path, Url):
        if allowed is not anywhere:
            raise Forbidden(f"{path} is outside the configured roots. Use `ticnn index` for it.")
        return _in_object_storage(path, check=True)
    if os.path.isdir(path):
        return Folder(Path(os.path.realpath(path)), allowed)
    if not os.path.isfile(path):
        raise SourceError(
            f"{path} does not exist. Give a folder, a zip or tar archive, or a picture."
        )
    if ending := ARCHIVE_ENDING.search(path.name):
        return (Zip if ending[1].lower() == "zip" else Tar)(Path(os.path.realpath(path)), allowed)
    if has_picture_ending(path.name):
        return OneFile(Path(os.path.realpath(path.parent), path.name), allowed)
    raise SourceError(f"{path} is not a folder, a zip or tar archive, or a picture.")


def reopen(location: Location) -> Source:
    """The source whose `path` this was."""
    if isinstance(location, Url):
        return _in_object_storage(location, check=False)
    if location.is_file() and not ARCHIVE_ENDING.search(location.name):  # a link had the ending
        return Tar(location) if tarfile.is_tarfile(location) else Zip(location)
    return open_source(location)


def _in_object_storage(url: Url, *, check: bool) -> Source:
    if not find_spec("s3fs"):
        raise Unreachable(f'{url} needs s3fs. Install it with `pip install ".[s3]"`.')
    from indexer.sources import objects

    if check:
        objects.check_exists(url)
    return objects.source_at(url)


def natural_name(path: Location | str) -> str:
    """A source is named after its folder, or its archive without the ending."""
    path = absolute(locate(path))
    if path.is_dir():
        name = path.name
    else:
        stem, found = ARCHIVE_ENDING.subn("", path.name)
        name = stem if found else path.parent.name
    return printable(os.fsencode(name)) or "root"


def _member_path(name: str) -> bytes | None:
    """A member's name is only ever a label: nothing is written under it."""
    parts = [part for part in name.split("/") if part not in ("", ".", "..")]
    if not parts or any(map(is_litter, parts)) or not has_picture_ending(parts[-1]):
        return None
    return "/".join(parts).encode("utf-8", "surrogateescape")


@contextmanager
def _reading(archive: Location | None = None) -> Iterator[None]:
    try:
        yield
    except TicnnError:
        raise
    except Exception as error:  # zlib, bz2, lzma, zipfile and tarfile each have their own
        if archive is not None:
            message = f"{archive} is not a whole archive, or cannot be read. Copy it again."
            raise SourceError(message) from error
        raise SourceError(_reason(error)) from error


def _reason(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "The file is gone, or is a link that leads nowhere."
    return f"It cannot be read: {getattr(error, 'strerror', None) or error}."


def _gone(path: bytes) -> SourceError:
    return SourceError(f"{printable(path)} is no longer in its archive.")
