"""What every kind of source provides: a listing of files, and a way to read each."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePosixPath

from indexer.records import Image
from indexer.sources.locations import Location
from model.files import digest_of
from model.imaging import has_media_ending
from ticnn.types.errors import SourceError, TicnnError, TooLarge
from ticnn.types.job_options import Allowed, anywhere
from ticnn.types.limits import Limits

BLOCK_BYTES = 256 << 10
SIDECAR_ENDING = ".xmp"
BY_PATH_BYTES = 4 << 20  # a smaller file is quicker to read whole

FileData = bytes | Path  # a large video or PDF on a disk is given by its path

OnError = Callable[[bytes, str], None]  # a path inside the source, and what is wrong there
OnOther = Callable[[bytes, Callable[[], "Entry"]], None]  # a path, and the way to its entry


class Unreachable(SourceError):
    """A whole source is out of reach, so a job stops rather than fail each of its files."""


def ignore_errors(_path: bytes, _reason: str) -> None:
    return


def ignore_others(_path: bytes, _entry: Callable[[], "Entry"]) -> None:
    return


def ending_of(name: str) -> str:
    """In lower case and with its dot, or empty."""
    return PurePosixPath(name).suffix.lower()


def sidecar_names(name: str) -> list[str]:
    """What the XMP file beside a picture may be called."""
    stems = dict.fromkeys([name, PurePosixPath(name).stem])
    return [stem + end for stem in stems for end in (SIDECAR_ENDING, SIDECAR_ENDING.upper())]


def printable(path: bytes) -> str:
    """A path as a name. Bytes that are not UTF-8 become escapes, so names stay distinct."""
    return path.decode("utf-8", "backslashreplace")


@dataclass(frozen=True)
class Entry:
    """One file of a source."""

    path: bytes  # inside the source, with forward slashes
    size: int
    mtime_ns: int
    read: Callable[[], bytes]
    stream: Callable[[int], Iterator[bytes]] | None = None  # reads it in blocks of a given size
    by_path: Callable[[], Path | None] = lambda: None  # where it is, if it is read as needed

    def load(self, limits: Limits) -> bytes:
        """Read it, unless it is past the limit."""
        limits.check_file_size(self.size)
        return self.read()

    def for_decoder(self, limits: Limits) -> FileData:
        """The same, but a large video or PDF on a disk is given by its path, at any size."""
        path = self.by_path() if self.size > min(BY_PATH_BYTES, limits.max_file_bytes) else None
        return path or self.load(limits)

    def blocks(self) -> Iterator[bytes]:
        """Read it a little at a time, if its source can."""
        return self.stream(BLOCK_BYTES) if self.stream else iter([self.read()])

    def prefetched(self, limits: Limits) -> "Entry":
        """Read it now. The first `read` of the result hands over the bytes, or raises the error.

        The result then lets go of the bytes, so keeping it costs no memory.
        """
        try:
            held = [self.load(limits)]
        except Unreachable:
            raise
        except (TooLarge, SourceError) as error:
            return replace(self, read=failing(error))
        return replace(self, read=lambda: held.pop() if held else self.read())


def sha256_of(file: FileData) -> str:
    with read_errors():
        return digest_of(file).hex()


def size_of_file(file: FileData) -> int:
    with read_errors():
        return len(file) if isinstance(file, bytes) else file.stat().st_size


def streamed_entry(
    path: bytes, size: int, mtime_ns: int, stream: Callable[[int], Iterator[bytes]]
) -> Entry:
    """An entry whose `read` takes the whole file from `stream` as one block."""
    return Entry(path, size, mtime_ns, lambda: b"".join(stream(max(size, 1))), stream)


def failing(error: Exception) -> Callable[[], bytes]:
    """A `read` that raises `error`."""

    def read() -> bytes:
        raise error

    return read


class Source(ABC):
    """Use it in a `with` block: entries can be read until that ends."""

    sequential = False  # whether an entry must be read before the next is taken
    complete = True  # whether the entries are all that the location holds
    distant = False  # whether each read waits for a server
    stands_alone = False  # whether it stays a source of its own inside another's folder
    is_feed = False  # then every entry should be a picture, and those that leave it are pruned

    def __init__(self, path: Location, allowed: Allowed = anywhere) -> None:
        self.path = path
        self.allowed = allowed
        self.without_ending = False  # whether files that have no ending are entries too
        self.on_other: OnOther = ignore_others  # gets each file that a listing passes over

    def __enter__(self) -> "Source":
        return self

    def __exit__(self, *_: object) -> None:
        return

    @abstractmethod
    def entries(self, on_error: OnError) -> Iterator[Entry]:
        """Every picture file. `on_error` gets the path b"." if the whole listing is in doubt."""

    @abstractmethod
    def find(self, path: bytes, size: int) -> Entry:
        """The entry at `path`. `size` tells apart those of an archive that repeats a name."""

    def entry_of(self, image: Image) -> Entry:
        """The entry that a stored image of this source came from."""
        assert image.origin is not None
        return self.find(image.origin.path, image.size)

    def takes(self, name: str) -> bool:
        return has_media_ending(name) or (self.without_ending and not ending_of(name))

    def _taken(self, files: Iterable[Entry]) -> Iterator[Entry]:
        for entry in files:
            if self.takes(printable(entry.path)):
                yield entry
            else:
                self.on_other(entry.path, partial(replace, entry))

    def overlooked(self, paths: Iterable[bytes]) -> set[bytes]:
        """Those of `paths`, which `entries` did not show, that are there after all.

        Call it before pruning them. It raises if a closer look finds the listing damaged.
        """
        return set()


@contextmanager
def read_errors() -> Iterator[None]:
    """Raise any failure to read a file as a `SourceError`."""
    try:
        yield
    except TicnnError:
        raise
    except Exception as error:  # zlib, bz2, lzma, zipfile and tarfile each have their own
        raise SourceError(reason_for(error)) from error


def reason_for(error: Exception) -> str:
    if isinstance(error, FileNotFoundError):
        return "The file is gone, or is a link that leads nowhere."
    return f"It cannot be read: {getattr(error, 'strerror', None) or error}."
