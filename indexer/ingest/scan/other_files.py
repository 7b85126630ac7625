"""The files that a scan does not index: XMP sidecars are applied, and the rest are counted."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple
from xml.etree.ElementTree import ParseError

from indexer.execution.threads import chunks
from indexer.ingest.scan.sections import Section
from indexer.records import Image, Sidecar
from indexer.sources import Entry, Source, Unreachable, printable
from indexer.sources.base import SIDECAR_ENDING, ending_of
from indexer.store.store import Store
from model.imaging.facts import xmp
from ticnn.types.errors import SourceError
from ticnn.types.job_result import JobResult

COMMIT_SIDECARS = 256
_SPELLINGS = {"jpeg": "jpg", "jpe": "jpg", "tiff": "tif", "heif": "heic"}

_TABLES = """
CREATE TABLE files (
    name TEXT PRIMARY KEY, ending TEXT, stem TEXT, section INTEGER,
    path BLOB, size INTEGER, mtime_ns INTEGER, packet BLOB
);
CREATE INDEX sidecars ON files (stem) WHERE stem IS NOT NULL;
CREATE TABLE described (id INTEGER PRIMARY KEY);
"""


class OtherFile(NamedTuple):
    """All but the path is known only of a sidecar."""

    path: bytes
    size: int | None = None
    mtime_ns: int | None = None
    packet: bytes | None = None  # its bytes, if its source cannot go back to them

    @classmethod
    def of(cls, source: Source, path: bytes, entry: Callable[[], Entry]) -> "OtherFile":
        if ending_of(printable(path)) == SIDECAR_ENDING:
            with suppress(SourceError):
                found = entry()
                is_kept = source.sequential and found.size <= xmp.MAX_BYTES
                return cls(path, found.size, found.mtime_ns, found.read() if is_kept else None)
        return cls(path)


class OtherFiles:
    """Its notes are in a temporary database, since a source may have a sidecar for each picture."""

    def __init__(self, store: Store, sections: Sequence[Section], result: JobResult) -> None:
        self._store = store
        self._sections = list(sections)
        self._numbers = {section: number for number, section in enumerate(sections)}
        self._result = result
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    def note(self, section: Section, file: OtherFile) -> None:
        name = section.name(file.path)
        stem = None if file.size is None else name[: -len(SIDECAR_ENDING)]
        row = [name, ending_of(name), stem, self._numbers[section], *file]
        self._db.execute("INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", row)

    def finish(self, prefixes: Iterable[str], is_listed: Callable[[str], bool]) -> None:
        """Call it once the images are stored. The scan covered the names with these prefixes."""
        if not self._result.dry_run:
            self._apply_sidecars()
            for prefix in prefixes:
                self._forget_lost_sidecars(prefix, is_listed)
        query = (
            "SELECT ending, count(*) FROM files WHERE stem IS NULL GROUP BY ending ORDER BY 2 DESC"
        )
        for ending, count in self._db.execute(query):
            self._result.skip(ending, count)

    def _apply_sidecars(self) -> None:
        rows = self._db.execute(
            "SELECT name, stem, section, path, size, mtime_ns, packet FROM files "
            "WHERE stem NOT NULL"
        )
        for batch in chunks(rows, COMMIT_SIDECARS):
            changes: list[tuple[Image, Sidecar]] = []
            for name, stem, section, *file in batch:
                changes += self._changes(
                    name, stem, self._sections[section].source, OtherFile(*file)
                )
            self._commit(changes)

    def _changes(
        self, name: str, stem: str, source: Source, file: OtherFile
    ) -> Iterator[tuple[Image, Sidecar]]:
        images = self._images_of(stem)
        stamp = f"{file.size} {file.mtime_ns} {name}"
        stale = [image for image in images if self._store.images.sidecar_stamp(image.id) != stamp]
        try:
            if stale or len(images) > 1:
                packet = _packet(source, file)
                sidecar = Sidecar(stamp, xmp.read(packet))
                images = [each for each in images if each.name == stem or _is_for(packet, each)]
                yield from ((image, sidecar) for image in stale if image in images)
        except Unreachable:
            raise
        except (SourceError, ParseError, ValueError, LookupError) as error:
            self._result.warn(name, f"This sidecar cannot be read, and was not used: {error}")
        if not images:
            self._result.skip(SIDECAR_ENDING)
        self._db.executemany("INSERT OR IGNORE INTO described VALUES (?)", [[i.id] for i in images])

    def _images_of(self, stem: str) -> list[Image]:
        """a.jpg.xmp is a.jpg's. a.xmp is that of a.jpg and a.nef, unless they have their own."""
        images = self._store.images
        own = images.named(stem)
        if own:
            return [own] if own.origin else []
        query = "SELECT 1 FROM files WHERE stem = ?"
        return [
            image
            for image in images.starting_with(f"{stem}.")
            if image.origin
            and image.name[len(stem) :].lower() == ending_of(image.name)
            and not self._db.execute(query, [image.name]).fetchone()
        ]

    def _forget_lost_sidecars(self, prefix: str, is_listed: Callable[[str], bool]) -> None:
        query = "SELECT 1 FROM described WHERE id = ?"
        lost = (
            (image, None)
            for image in self._store.images.with_sidecars(prefix)
            if is_listed(image.name) and not self._db.execute(query, [image.id]).fetchone()
        )
        for batch in chunks(lost, COMMIT_SIDECARS):
            self._commit(batch)

    def _commit(self, changes: Sequence[tuple[Image, Sidecar | None]]) -> None:
        if changes:
            with self._store.transaction():
                for image, sidecar in changes:
                    self._store.edits.set_sidecar(image.id, sidecar)
            self._result.facts_updated += len(changes)


def _is_for(packet: bytes, image: Image) -> bool:
    """A sidecar may state the ending of the one file that it was made for."""
    stated = xmp.sidecar_extension(packet)
    own = ending_of(image.name).removeprefix(".")
    return stated is None or _SPELLINGS.get(stated, stated) == _SPELLINGS.get(own, own)


def _packet(source: Source, file: OtherFile) -> bytes:
    size = file.size or 0
    if size > xmp.MAX_BYTES:
        raise ParseError(f"it is over the limit of {xmp.MAX_BYTES >> 20} MiB")
    return source.find(file.path, size).read() if file.packet is None else file.packet
