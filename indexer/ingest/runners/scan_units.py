"""The units of work of a scan on a cluster, and the actors' answers."""

import os
import pickle
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple, NewType

from indexer.execution.threads import chunks
from indexer.ingest.scan.other_files import OtherFile
from indexer.records import Content
from indexer.sources import Entry, Folder, Source, Tar
from indexer.sources.locations import Location
from ticnn.types.job_options import anywhere

# The SHA-256 of a file that was not embedded, since the collection seems to have its bytes.
KnownHash = NewType("KnownHash", str)


class File(NamedTuple):
    """An entry without its means of reading."""

    path: bytes
    size: int
    mtime_ns: int


@dataclass(frozen=True)
class Files:
    """Some files of a source that can be read in any order."""

    work: int  # the source's position in the job
    location: Location
    files: list[File]
    approved: frozenset[Path] | None  # the real paths that may be read, if the job has roots


@dataclass(frozen=True)
class Members:
    """One pass over a tar."""

    work: int  # the source's position in the job
    location: Location
    wanted: bytes | None  # a flag for each entry, up to the last wanted one; None takes all


Unit = Files | Members


@dataclass(frozen=True)
class FileResult:
    file: File
    content: Content | KnownHash | None  # None if there is an error
    error: str | None
    warning: str | None


@dataclass(frozen=True)
class Delivery:
    """Some of a unit's results."""

    work: int  # the source's position in the job
    outcomes: list[FileResult]
    node: str  # the actor's machine
    unseen: tuple[File, ...] = ()  # files that are not there on that machine
    damage: str | None = None  # why a tar could not be read to its end
    others: tuple[OtherFile, ...] = ()  # the members of a tar that are not pictures


def digest(sha256: str) -> int:
    """The first 64 bits of a hash."""
    return int(sha256[:16], 16)


class Backlog:
    """What a scan found to do. It waits in a scratch file, so that it takes no memory."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources
        self._file = TemporaryFile()  # noqa: SIM115
        self._whole: list[int] = []
        self._count = 0

    def close(self) -> None:
        self._file.close()

    def add(self, work: int, place: int, entry: Entry) -> None:
        """`place` counts the source's entries. Add those of one source together, and in order."""
        pickle.dump((work, place, entry.path, entry.size, entry.mtime_ns), self._file)
        self._count += 1

    def add_whole_tar(self, work: int) -> None:
        self._whole.append(work)

    def files(self) -> Iterator[tuple[int, int, File]]:
        self._file.seek(0)
        for _ in range(self._count):
            work, place, *facts = pickle.load(self._file)
            yield work, place, File(*facts)

    def units(self, size: int) -> Iterator[Unit]:
        """A tar is one unit. Any other source is cut into units of `size` files."""
        for work in self._whole:
            yield Members(work, self._sources[work].path, None)
        for work, rows in groupby(self.files(), lambda row: row[0]):
            source = self._sources[work]
            if isinstance(source, Tar):
                wanted = bytearray()
                for _, place, _ in rows:
                    wanted += bytes(place - len(wanted)) + b"\1"
                yield Members(work, source.path, bytes(wanted))
            else:
                for files in chunks((file for _, _, file in rows), size):
                    yield Files(work, source.path, files, _approved(source, files))


def _approved(source: Source, files: list[File]) -> frozenset[Path] | None:
    """The job's `allowed` is a function of this process, so its verdicts travel in its place."""
    if source.allowed is anywhere or not isinstance(source, Folder):
        return None
    real = (Path(os.path.realpath(source.path / os.fsdecode(file.path))) for file in files)
    return frozenset(filter(source.allowed, real))
