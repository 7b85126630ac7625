"""A tar archive, plain or compressed, as a source.

`tarfile` takes any header that it cannot read for the archive's end. A job would then prune
every later member, so here an archive must end with a proper end marker and nothing else.
"""

import tarfile
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any, Self

from indexer.sources.archives import Archive, damage_message, member_gone, member_path
from indexer.sources.base import (
    Entry,
    OnError,
    Unreachable,
    ignore_errors,
    read_errors,
    streamed_entry,
)

MAX_EXTENDED_HEADER_BYTES = 16 << 20  # tarfile reads a long name or a pax header whole
LATEST_SECOND = 2**33  # so that a time in nanoseconds fits 64 bits

_EXTENDED_HEADERS = (b"L", b"K", b"x", b"X", b"g")


class Tar(Archive):
    sequential = True

    def __enter__(self) -> "Tar":
        with self._opening_errors(), self._unpacking():
            self._resumed = self.files(ignore_errors)
        return self

    def __exit__(self, *_: object) -> None:
        self._resumed.close()

    def entries(self, on_error: OnError) -> Generator[Entry, None, None]:
        with closing(self.files(on_error)) as files:
            yield from self._taken(files)

    def files(self, on_error: OnError) -> Generator[Entry, None, None]:
        """Pictures or not. Listing and reading share one pass over the archive."""
        try:
            with self._unpacking() as archive:
                for member in _members(archive):
                    path = member_path(member.name) if member.isfile() else None
                    if path:
                        mtime_ns = int(min(max(member.mtime, 0), LATEST_SECOND) * 10**9)
                        stream = partial(self._stream, archive, member)
                        yield streamed_entry(path, member.size, mtime_ns, stream)
        except Unreachable:
            raise
        except Exception as error:  # zlib, bz2, lzma and tarfile each have their own
            on_error(b".", damage_message(getattr(error, "strerror", None) or error))

    def find(self, path: bytes, size: int) -> Entry:
        """Carries on from the last find, so asking in the archive's order reads it once."""
        for _ in range(2):
            for entry in self._resumed:
                if entry.path == path and entry.size == size:
                    return entry
            self._resumed = self.files(ignore_errors)
        raise member_gone(path)

    @contextmanager
    def _unpacking(self) -> Iterator[tarfile.TarFile]:
        with (
            self._open() as file,
            tarfile.open(fileobj=file, encoding="utf-8", tarinfo=_StrictHeader) as archive,
        ):
            yield archive

    def _stream(
        self, archive: tarfile.TarFile, member: tarfile.TarInfo, block_bytes: int
    ) -> Iterator[bytes]:
        with read_errors():
            if archive.closed:  # type: ignore[attr-defined]  # the pass that listed it is over
                with self._unpacking() as again:
                    yield from self._stream(again, member, block_bytes)
                return
            file = archive.extractfile(member)
            assert file is not None  # since the member is a regular file
            yield from iter(partial(file.read, block_bytes), b"")


class _StrictHeader(tarfile.TarInfo):
    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]  # a block of zeros
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(
                f"the header at byte {archive.offset:,} is damaged or missing"
            ) from error

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's hook for subclasses, between reading a header and acting on it."""
        if self.type in _EXTENDED_HEADERS and not 0 <= self.size <= MAX_EXTENDED_HEADER_BYTES:
            raise tarfile.ReadError(f"an extended header claims {self.size:,} bytes")
        return super()._proc_member(archive)  # type: ignore[misc]


def _members(archive: tarfile.TarFile) -> Iterator[tarfile.TarInfo]:
    for member in iter(archive.next, None):
        archive.members.clear()  # type: ignore[attr-defined]  # it would keep them all
        if member.size < 0:  # tarfile would step back, and list the same members for ever
            raise tarfile.ReadError(f"the header at byte {member.offset:,} has a negative size")
        yield member
    _check_end(archive)


def _check_end(archive: tarfile.TarFile) -> None:
    """After one block of zeros, a whole archive has a second, and zeros to fill its last record.

    Reading to the very end also makes gzip, bzip2 and xz compare their checksums.
    """
    assert archive.fileobj is not None
    longest = tarfile.BLOCKSIZE + tarfile.RECORDSIZE
    rest = archive.fileobj.read(longest + 1)
    if any(rest):
        raise tarfile.ReadError(f"data follows an end marker at byte {archive.offset:,}")
    if len(rest) > longest:
        raise tarfile.ReadError(
            f"from byte {archive.offset:,} on it has more zeros than tar's usual padding"
        )
    if not rest or len(rest) % tarfile.BLOCKSIZE:
        raise tarfile.ReadError("it is cut short in its end marker")
