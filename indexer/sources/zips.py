"""A zip archive as a source.

A zip's directory has no checksum, and `zipfile` lists whatever it can parse of it. A job would
prune the rest, so the directory is checked against the end record and the members' own headers.
"""

import os
import struct
import zipfile
from calendar import timegm
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import cached_property, partial
from typing import IO, NamedTuple

from indexer.sources.archives import Archive, damage_message, member_gone, member_path
from indexer.sources.base import Entry, OnError, printable, streamed_entry
from indexer.sources.zip_members import member_blocks
from ticnn.types.errors import SourceError

# The records of the zip specification (APPNOTE.TXT, section 4.3), without the unused fields.
_MEMBER_SIGNATURE = b"PK\3\4"
_END_SIGNATURE = b"PK\5\6"
_END = struct.Struct("<10xHII2x")
_END_64_SIGNATURE = b"PK\6\6"
_END_64 = struct.Struct("<32xQQQ20x")  # with the locator that follows it
_LONGEST_COMMENT = 1 << 16
_UTF8_FLAG = 1 << 11
_UNIX_SYSTEMS = (3, 19)  # the second is macOS


class Zip(Archive):
    def __enter__(self) -> "Zip":
        with self._opening_errors(), ExitStack() as stack:
            file = stack.enter_context(self._open())
            self._archive = stack.enter_context(zipfile.ZipFile(file))
            self._end = _read_end_record(file)
            _check_directory_offset(file, self._end)
            self._closing = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.close()

    def entries(self, on_error: OnError) -> Iterator[Entry]:
        members = self._archive.infolist()
        passed_over = []
        for member in members:
            path = _path_of(member)
            if path and self.takes(printable(path)):
                yield self._entry(path, member)
                continue
            passed_over.append(member)
            if path:
                self.on_other(path, partial(self._entry, path, member))
        # Some writers let the 16-bit count wrap around.
        if (len(members) - self._end.members) % (1 << 16):
            listed = f"its directory lists {len(members):,} of {self._end.members:,} members"
            on_error(b".", damage_message(listed))
        # One flipped bit in a name can hide a picture. A listed one fails when it is read.
        elif not self.distant and not self._names_agree(passed_over):
            on_error(b".", damage_message("its directory and a member's header disagree"))

    def find(self, path: bytes, size: int) -> Entry:
        if path not in self._by_path:
            raise member_gone(path)
        return self._entry(path, self._by_path[path])

    def overlooked(self, paths: Iterable[bytes]) -> set[bytes]:
        if list(paths) and not self._all_names_agree:
            raise SourceError(
                f"{self.path} is damaged: its directory and a member's header disagree. "
                "Nothing was pruned from it. Copy the archive again."
            )
        return set()

    def offset(self, path: bytes) -> int:
        """Where a member lies in the archive, or 0 if it is not there."""
        member = self._by_path.get(path)
        return member.header_offset if member else 0

    @cached_property
    def _by_path(self) -> dict[bytes | None, zipfile.ZipInfo]:
        """Of members that share a path, the first. Format 1 took every name as `zipfile` does."""
        members = self._archive.infolist()[::-1]
        former = {_path_from(m.filename): m for m in members if not m.filename.isascii()}
        return former | {_path_of(member): member for member in members}

    @cached_property
    def _all_names_agree(self) -> bool:
        return self._names_agree(self._archive.infolist())

    def _names_agree(self, members: Iterable[zipfile.ZipInfo]) -> bool:
        """Opening a member compares its name in the directory with that in its header."""
        try:
            for member in members:
                with suppress(RuntimeError):  # it is encrypted, or packed in an unknown way
                    self._archive.open(member).close()
        except (zipfile.BadZipFile, ValueError, OSError):
            return False
        return True

    def _entry(self, path: bytes, member: zipfile.ZipInfo) -> Entry:
        year, month, *rest = member.date_time
        seconds = timegm((year, min(max(month, 1), 12), *rest))
        # A zip's times are two seconds coarse; the checksum fills the nanoseconds.
        mtime_ns = seconds * 10**9 + member.CRC % 10**9
        stream = partial(member_blocks, self._archive, member)
        return streamed_entry(path, member.file_size, mtime_ns, stream)


def _path_of(member: zipfile.ZipInfo) -> bytes | None:
    """Without the flag for UTF-8, `zipfile` reads a name as DOS wrote it, and not as Unix does."""
    if member.create_system in _UNIX_SYSTEMS and not member.flag_bits & _UTF8_FLAG:
        raw = member.orig_filename.partition("\0")[0].encode("cp437")
        return _path_from(raw.decode("utf-8", "surrogateescape"))
    return _path_from(member.filename)


def _path_from(filename: str) -> bytes | None:
    name = filename.replace("\\", "/")
    return None if name.endswith("/") else member_path(name)


class _EndRecord(NamedTuple):
    position: int  # of this record in the file
    members: int
    directory_bytes: int
    directory_offset: int


def _read_end_record(file: IO[bytes]) -> _EndRecord:
    start = max(file.seek(0, os.SEEK_END) - _LONGEST_COMMENT - _END.size - _END_64.size, 0)
    file.seek(start)
    tail = file.read()
    at = tail.rindex(_END_SIGNATURE, 0, len(tail) - _END.size + len(_END_SIGNATURE))
    at_64 = at - _END_64.size
    if at_64 >= 0 and tail.startswith(_END_64_SIGNATURE, at_64):
        return _EndRecord(start + at_64, *_END_64.unpack_from(tail, at_64))
    return _EndRecord(start + at, *_END.unpack_from(tail, at))


def _check_directory_offset(file: IO[bytes], end: _EndRecord) -> None:
    """Refuse an end record that describes only the last part of the file.

    That is what remains of a zip that was cut after a zip inside it. A program before the first
    member, as in a self-extracting archive, is fine.
    """
    if end.directory_offset + end.directory_bytes != end.position:
        file.seek(0)
        if file.read(len(_MEMBER_SIGNATURE)) == _MEMBER_SIGNATURE:
            raise zipfile.BadZipFile("The end record does not belong to the first member.")
