"""A job's notes: the files that its scan found, and the images that those do not account for."""

import pickle
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from indexer.ingest.scan.sections import Section
from indexer.records import Content, Image
from indexer.sources import Entry

_TABLES = """
CREATE TABLE files (
    name TEXT PRIMARY KEY, todo INTEGER, section INTEGER, place INTEGER, path BLOB, size INTEGER,
    mtime_ns INTEGER, sha256 TEXT, unread INTEGER
) WITHOUT ROWID;
CREATE INDEX files_to_do ON files (section, place) WHERE todo;
CREATE INDEX files_by_content ON files (sha256) WHERE sha256 IS NOT NULL;
CREATE TABLE unmatched (
    id INTEGER PRIMARY KEY, name TEXT, size INTEGER, sha256 TEXT, image BLOB, section INTEGER,
    path BLOB, state TEXT, doubt TEXT, target TEXT
);
CREATE INDEX unmatched_by_size ON unmatched (size);
CREATE INDEX unmatched_by_content ON unmatched (sha256, doubt);
CREATE TABLE strays (id INTEGER PRIMARY KEY, sha256 TEXT, name TEXT, base TEXT, image BLOB,
    expected INTEGER);
CREATE INDEX strays_by_name ON strays (sha256, name);
CREATE INDEX strays_by_base ON strays (sha256, expected, base);
CREATE TABLE searched (sha256 TEXT PRIMARY KEY) WITHOUT ROWID;
"""
_TO_COMPARE = "todo AND unread IS NULL AND size IN (SELECT size FROM unmatched)"
_PAGE = 512


class Whereabouts(StrEnum):
    CHANGED = "changed"  # its name is listed, with another size or time
    MISSING = "missing"  # its name is not listed
    UNLISTED = "unlisted"  # its name is in a part that could not be listed
    SETTLED = "settled"  # the job has dealt with it


class ScannedFile(NamedTuple):
    name: str
    section: Section
    place: int  # how many entries of the source came before it
    path: bytes
    size: int
    mtime_ns: int

    def is_as_scanned(self, entry: Entry, content: Content) -> bool:
        return (self.size, self.mtime_ns) == (content.size, entry.mtime_ns)


@dataclass(frozen=True)
class Unmatched:
    """An image for which the scan found no file of the same name, size and time."""

    image: Image  # as the scan saw it, without its metadata
    section: Section
    path: bytes
    state: Whereabouts
    doubt: str | None = None  # why it must be left as it is
    target: str | None = None  # the name of the file that has its bytes

    def is_still(self, current: Image | None) -> bool:
        """False if someone else has moved, replaced or removed it since the scan."""
        return current is not None and replace(current, metadata={}) == self.image


class Survey:
    """Kept in a scratch database on disk, so memory does not grow with the number of files."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self.sections = list(sections)
        self._numbers = {section: number for number, section in enumerate(sections)}
        self.seen: dict[Section, int] = defaultdict(int)  # files
        self.unchanged: dict[Section, int] = defaultdict(int)  # files that are their image's
        self.known: dict[Section, int] = defaultdict(int)  # images, before the job
        self.unreadable: dict[Section, set[bytes]] = defaultdict(set)  # paths that gave no listing
        self._db = sqlite3.connect("")
        self._db.executescript(_TABLES)

    def close(self) -> None:
        self._db.close()

    # Files

    def add_file(self, section: Section, place: int, entry: Entry, *, todo: bool) -> bool:
        """False if the scan has already shown a file of that name."""
        facts = [self._numbers[section], place, entry.path, entry.size, entry.mtime_ns]
        row = [section.name(entry.path), todo, *(facts if todo else [None] * len(facts))]
        query = "INSERT OR IGNORE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL)"
        added = self._db.execute(query, row).rowcount
        self.seen[section] += added
        return bool(added)

    def lists(self, name: str) -> bool:
        return self._exists("files WHERE name = ?", name)

    def file(self, name: str) -> ScannedFile | None:
        """Only files that the scan found to need work have their facts kept."""
        return next(self._files("name = ? AND section IS NOT NULL", name), None)

    def count_todo(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM files WHERE todo").fetchone()[0])

    def todo(self, section: Section) -> Iterator[ScannedFile]:
        return self._files("todo AND section = ? ORDER BY place", self._numbers[section])

    def has_todo(self, section: Section) -> bool:
        return self._exists("files WHERE todo AND section = ?", self._numbers[section])

    def take(self, name: str) -> bool:
        """True, once, for a file that needs work."""
        query = "UPDATE files SET todo = 0 WHERE name = ? AND todo"
        return bool(self._db.execute(query, [name]).rowcount)

    def count_to_compare(self, section: Section) -> int:
        query = f"SELECT count(*) FROM files WHERE {_TO_COMPARE} AND section = ?"
        return int(self._db.execute(query, [self._numbers[section]]).fetchone()[0])

    def take_to_compare(self, name: str) -> bool:
        """True, once, for a file that needs work and has the size of an unmatched image."""
        query = f"UPDATE files SET unread = 0 WHERE name = ? AND {_TO_COMPARE}"
        return bool(self._db.execute(query, [name]).rowcount)

    def note_vanished(self, section: Section) -> list[str]:
        """Count as unread the files that were to be compared and never taken, and name them."""
        vanished = f"WHERE {_TO_COMPARE} AND section = ?"
        values = [self._numbers[section]]
        names = [name for (name,) in self._db.execute(f"SELECT name FROM files {vanished}", values)]
        self._db.execute(f"UPDATE files SET todo = 0, unread = 1 {vanished}", values)
        return names

    def note_hash(self, name: str, sha256: str) -> None:
        self._db.execute("UPDATE files SET sha256 = ? WHERE name = ?", [sha256, name])

    def note_unread(self, name: str) -> None:
        self._db.execute("UPDATE files SET todo = 0, unread = 1 WHERE name = ?", [name])

    # Images

    def add_unmatched(self, item: Unmatched) -> None:
        image = item.image
        row = [image.id, image.name, image.size, image.sha256, _packed(image)]
        row += [self._numbers[item.section], item.path, item.state.value, item.doubt]
        query = "INSERT OR IGNORE INTO unmatched VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, NULL)"
        self._db.execute(query, row)

    def has_unmatched(self) -> bool:
        return self._exists("unmatched")

    def unmatched(self, image_id: int) -> Unmatched | None:
        return next(iter(self._unmatched("id = ?", image_id)), None)

    def by_content(self) -> Iterator[tuple[list[Unmatched], list[ScannedFile]]]:
        """For each hash that both have, the unmatched images and the files, by name."""
        hashes = self._db.execute(
            "SELECT DISTINCT sha256 FROM files WHERE sha256 IS NOT NULL ORDER BY sha256"
        )
        for (sha256,) in hashes:
            images = self._unmatched("sha256 = ? ORDER BY name", sha256)
            if images:
                yield images, sorted(self._files("sha256 = ?", sha256), key=lambda file: file.name)

    def set_target(self, image_id: int, name: str) -> None:
        query = "UPDATE unmatched SET target = ?, doubt = NULL WHERE id = ?"
        self._db.execute(query, [name, image_id])

    def with_targets(self) -> Iterator[int]:
        return (item.image.id for item in self._pages("target IS NOT NULL"))

    def gone(self) -> Iterator[Unmatched]:
        """Those whose names the scan did not list, and that the job has found no file for."""
        return self._pages(f"state IN ('{Whereabouts.MISSING}', '{Whereabouts.UNLISTED}')")

    def settle(self, image_id: int) -> None:
        query = "UPDATE unmatched SET state = ?, doubt = NULL, target = NULL WHERE id = ?"
        self._db.execute(query, [Whereabouts.SETTLED.value, image_id])

    def doubt(self, image_id: int, reason: str) -> None:
        query = "UPDATE unmatched SET doubt = ?, target = NULL WHERE id = ?"
        self._db.execute(query, [reason, image_id])

    def doubt_section(self, section: Section, reason: str) -> None:
        query = "UPDATE unmatched SET doubt = ? WHERE section = ?"
        self._db.execute(query, [reason, self._numbers[section]])

    def doubt_own_unread(self) -> None:
        """An unread file of its old size may hold its old bytes, wherever else those turn up."""
        self._db.execute(
            "UPDATE unmatched SET doubt = name || ' could not be read' WHERE EXISTS (SELECT 1 "
            "FROM files WHERE unread AND name = unmatched.name AND size = unmatched.size)"
        )

    def doubt_any_unread(self) -> None:
        """An image whose bytes did not turn up may be any unread file of its size."""
        sizes = self._db.execute("SELECT min(name), size FROM files WHERE unread GROUP BY size")
        self._db.executemany(
            "UPDATE unmatched SET doubt = ? || ' could not be read' "
            "WHERE size = ? AND target IS NULL AND doubt IS NULL",
            sizes,
        )

    def doubt_about(self, sha256: str) -> str | None:
        """Why a file with these bytes could be either a copy or a move, if it could."""
        query = "SELECT doubt FROM unmatched WHERE sha256 = ? AND doubt IS NOT NULL LIMIT 1"
        row = self._db.execute(query, [sha256]).fetchone()
        return row[0] if row else None

    # Strays: images from anywhere in the collection, or pruned from it, that have lost their file

    def has_searched(self, sha256: str) -> bool:
        return self._exists("searched WHERE sha256 = ?", sha256)

    def add_strays(self, sha256: str, images: Iterable[Image]) -> None:
        self._db.execute("INSERT INTO searched VALUES (?)", [sha256])
        for image in images:
            # One whose own file is listed again must not be taken by a copy that is read first.
            facts = image.name, image.size, image.origin and image.origin.mtime_ns
            expected = self._exists("files WHERE name = ? AND size = ? AND mtime_ns = ?", *facts)
            row = [image.id, sha256, image.name, _base(image.name), _packed(image), expected]
            self._db.execute("INSERT OR IGNORE INTO strays VALUES (?, ?, ?, ?, ?, ?)", row)

    def take_stray(self, sha256: str, name: str) -> Image | None:
        """One with these bytes: that of this name, else of this file name, else any."""
        choices = [
            ("name = ?", [name]),
            ("expected = 0 AND base = ?", [_base(name)]),
            ("expected = 0", []),
        ]
        for clause, values in choices:
            row = self._db.execute(
                f"SELECT id, image FROM strays WHERE sha256 = ? AND {clause} LIMIT 1",
                [sha256, *values],
            ).fetchone()
            if row:
                stray_id, image = row
                self._db.execute("DELETE FROM strays WHERE id = ?", [stray_id])
                return _unpacked(image)
        return None

    def _exists(self, rows: str, *values: Any) -> bool:
        return self._db.execute(f"SELECT 1 FROM {rows} LIMIT 1", values).fetchone() is not None

    def _files(self, clause: str, *values: Any) -> Iterator[ScannedFile]:
        query = f"SELECT name, section, place, path, size, mtime_ns FROM files WHERE {clause}"
        for name, section, *facts in self._db.execute(query, values):
            yield ScannedFile(name, self.sections[section], *facts)

    def _unmatched(self, clause: str, *values: Any) -> list[Unmatched]:
        query = f"SELECT image, section, path, state, doubt, target FROM unmatched WHERE {clause}"
        return [
            Unmatched(
                _unpacked(image), self.sections[section], path, Whereabouts(state), doubt, target
            )
            for image, section, path, state, doubt, target in self._db.execute(query, values)
        ]

    def _pages(self, clause: str) -> Iterator[Unmatched]:
        """A page at a time, so that the caller may change the rows."""
        last = 0
        while True:
            page = self._unmatched(f"{clause} AND id > ? ORDER BY id LIMIT ?", last, _PAGE)
            if not page:
                return
            yield from page
            last = page[-1].image.id


def _base(name: str) -> str:
    return name.rpartition("/")[2]


def _packed(image: Image) -> bytes:
    return pickle.dumps(replace(image, metadata={}))


def _unpacked(data: bytes) -> Image:
    image: Image = pickle.loads(data)
    return image
