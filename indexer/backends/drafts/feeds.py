"""Statements are parted by semicolons, with none after the last."""

SQLITE = """
CREATE TABLE feeds (
    source_id INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    url TEXT,
    trusted INTEGER NOT NULL,
    options TEXT NOT NULL,
    attempted_at REAL NOT NULL,
    synced_at REAL,
    outcome TEXT NOT NULL
);
CREATE TABLE feed_pictures (
    source_id INTEGER NOT NULL REFERENCES feeds ON DELETE CASCADE,
    path BLOB NOT NULL,
    url TEXT NOT NULL,
    etag TEXT NOT NULL,
    modified TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    size INTEGER NOT NULL,
    PRIMARY KEY (source_id, path)
) WITHOUT ROWID
"""

POSTGRES = """
CREATE TABLE feeds (
    source_id bigint PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    url text,
    trusted integer NOT NULL,
    options text NOT NULL,
    attempted_at double precision NOT NULL,
    synced_at double precision,
    outcome text NOT NULL
);
CREATE TABLE feed_pictures (
    source_id bigint NOT NULL REFERENCES feeds ON DELETE CASCADE,
    path bytea NOT NULL,
    url text NOT NULL,
    etag text NOT NULL,
    modified text NOT NULL,
    sha256 text NOT NULL,
    size bigint NOT NULL,
    PRIMARY KEY (source_id, path)
)
"""
