"""The sources that are feeds: how each is read, how its last sync went, and its pictures' URLs."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import NamedTuple

from indexer.records import SourceRecord
from indexer.store.backend import Backend
from ticnn.types.errors import NotFound

_COLUMNS = "url, trusted, options, attempted_at, synced_at, outcome"
_DOWNLOAD = "url, etag, modified, sha256, size"


class Download(NamedTuple):
    """A URL and what it last gave. All but the URL is empty until it has given something."""

    url: str
    etag: str = ""
    modified: str = ""  # the Last-Modified header
    sha256: str = ""
    size: int = 0


@dataclass(frozen=True)
class FeedOptions:
    """The options of a job that a feed remembers."""

    image_columns: list[str] = field(default_factory=list)
    key_column: str | None = None
    shop_url: str | None = None
    currency: str | None = None


@dataclass(frozen=True)
class Outcome:
    """Of the last sync that went through, but for `error`, which is of a later attempt."""

    format: str = ""
    products: int = 0
    pictures: int = 0
    size: int = 0  # of the feed, unpacked
    ends_in_newline: bool = False
    download: list[str] = field(default_factory=list)  # the feed's etag, modified and sha256
    pictures_checked_at: float = 0.0  # when every picture was last asked for
    problems: list[list[str]] = field(default_factory=list)  # the first, as names and reasons
    problem_count: int = 0
    error: str | None = None
    has_shrunk: bool = False  # whether the error is that the feed lost most of its products


@dataclass(frozen=True)
class FeedRecord:
    source: SourceRecord
    url: str | None  # with its credentials, which the source's location lacks. None for a file
    # Only for a feed that the operator gave: its host is private, or its file may be a link.
    trusted: bool
    options: FeedOptions
    attempted_at: float
    synced_at: float | None
    outcome: Outcome


class Feeds:
    def __init__(self, database: Backend) -> None:
        self._database = database

    def all(self) -> dict[int, FeedRecord]:
        """By the id of their source."""
        return {feed.source.id: feed for feed in self._select("1 = 1 ORDER BY id")}

    def find(self, source_id: int) -> FeedRecord | None:
        return next(iter(self._select("id = ?", source_id)), None)

    def named(self, name: str) -> FeedRecord:
        feeds = {feed.source.name: feed for feed in self.all().values()}
        if name not in feeds:
            known = f"The feeds are: {', '.join(feeds)}." if feeds else "There are none."
            raise NotFound(f"There is no feed {name!r}. {known}")
        return feeds[name]

    def save(self, feed: FeedRecord) -> None:
        """It does nothing if the source has been removed meanwhile."""
        values: list[object] = [feed.url, int(feed.trusted), json.dumps(asdict(feed.options))]
        values += [feed.attempted_at, feed.synced_at, json.dumps(asdict(feed.outcome))]
        changed = f"UPDATE feeds SET ({_COLUMNS}) = (?, ?, ?, ?, ?, ?) WHERE source_id = ?"
        added = f"INSERT INTO feeds ({_COLUMNS}, source_id) VALUES (?, ?, ?, ?, ?, ?, ?)"
        with self._database.write() as db:
            exists = db.execute("SELECT 1 FROM sources WHERE id = ?", [feed.source.id]).fetchone()
            if exists and not db.execute(changed, [*values, feed.source.id]).rowcount:
                db.execute(added, [*values, feed.source.id])

    def picture(self, source_id: int, path: bytes) -> Download | None:
        query = f"SELECT {_DOWNLOAD} FROM feed_pictures WHERE source_id = ? AND path = ?"
        with self._database.read() as db:
            row = db.execute(query, [source_id, path]).fetchone()
        return Download(*row) if row else None

    def pictures(self, source_id: int) -> dict[bytes, Download]:
        """Those that have a URL, by their path in the source."""
        query = f"SELECT path, {_DOWNLOAD} FROM feed_pictures WHERE source_id = ?"
        with self._database.read() as db:
            return {path: Download(*rest) for path, *rest in db.execute(query, [source_id])}

    def change_pictures(
        self, source_id: int, new: Mapping[bytes, Download], gone: Iterable[bytes] = ()
    ) -> None:
        with self._database.write() as db:
            if self.find(source_id) is None:
                return
            db.executemany(
                "DELETE FROM feed_pictures WHERE source_id = ? AND path = ?",
                [[source_id, path] for path in [*new, *gone]],
            )
            db.executemany(
                f"INSERT INTO feed_pictures (source_id, path, {_DOWNLOAD}) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)",
                [[source_id, path, *download] for path, download in new.items()],
            )

    def _select(self, clause: str, *values: object) -> list[FeedRecord]:
        query = f"SELECT id, name, location, {_COLUMNS} FROM feeds JOIN sources ON id = source_id"
        with self._database.read() as db:
            rows = db.execute(f"{query} WHERE {clause}", values).fetchall()
        return [
            FeedRecord(
                SourceRecord(*source),
                url,
                bool(trusted),
                FeedOptions(**json.loads(options)),
                attempted_at,
                synced_at,
                Outcome(**json.loads(outcome)),
            )
            for *source, url, trusted, options, attempted_at, synced_at, outcome in rows
        ]


def cache_folder(database: Backend, source_id: int) -> Path:
    """Where this machine keeps what it has downloaded for a feed."""
    return database.cache_directory() / "feeds" / str(source_id)
