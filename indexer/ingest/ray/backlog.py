"""What a scan found to do, until it is cut into units."""

import os
import pickle
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryFile

from indexer.execution.threads import chunks
from indexer.ingest.ray.units import File, Files, Members, Unit
from indexer.sources import Entry, Folder, Source, Tar
from ticnn.types.job_options import anywhere


class Backlog:
    """Kept in a scratch file, so memory does not grow with the number of files."""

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
