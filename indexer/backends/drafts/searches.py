"""Statements are parted by semicolons, with none after the last."""

# indexer/store/searches.py explains these tables.
# `picture_secret` is made with the tables, since a search must not have to write.
SQLITE = """
CREATE TABLE searches (
    id TEXT PRIMARY KEY,
    asked_at REAL NOT NULL,
    visit TEXT NOT NULL,
    answer TEXT NOT NULL,
    size INTEGER NOT NULL,
    miss INTEGER NOT NULL,
    status TEXT NOT NULL,
    item TEXT,
    view_id INTEGER REFERENCES images ON DELETE CASCADE,
    group_id TEXT,
    grouped_by TEXT
);
CREATE INDEX searches_by_view ON searches (view_id, asked_at, size);
CREATE TABLE search_photos (
    search_id TEXT PRIMARY KEY REFERENCES searches ON DELETE CASCADE,
    descriptor BLOB,
    data BLOB NOT NULL
);
INSERT INTO preferences VALUES ('picture_secret', '"' || hex(randomblob(32)) || '"')
"""

POSTGRES = """
CREATE TABLE searches (
    id text COLLATE "C" PRIMARY KEY,
    asked_at double precision NOT NULL,
    visit text NOT NULL,
    answer text NOT NULL,
    size integer NOT NULL,
    miss integer NOT NULL,
    status text NOT NULL,
    item text,
    view_id bigint REFERENCES images ON DELETE CASCADE,
    group_id text,
    grouped_by text
);
CREATE INDEX searches_by_view ON searches (view_id, asked_at, size);
CREATE TABLE search_photos (
    search_id text COLLATE "C" PRIMARY KEY REFERENCES searches ON DELETE CASCADE,
    descriptor bytea,
    data bytea NOT NULL
);
INSERT INTO preferences
    VALUES ('picture_secret', '"' || gen_random_uuid()::text || gen_random_uuid()::text || '"')
"""
