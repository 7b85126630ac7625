"""Statements are parted by semicolons, with none after the last."""

# Only the default collection fills these. They describe its whole directory or database.
SQLITE = """
CREATE TABLE collections (name TEXT PRIMARY KEY, created_at REAL NOT NULL);
CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    sha256 TEXT UNIQUE,  -- of the secret, and null once the key is revoked
    role TEXT NOT NULL,
    collections TEXT NOT NULL,
    origins TEXT NOT NULL,
    rate_limit INTEGER,
    label TEXT NOT NULL,
    created_at REAL NOT NULL
)
"""

POSTGRES = """
CREATE TABLE collections (name text COLLATE "C" PRIMARY KEY, created_at double precision NOT NULL);
CREATE TABLE api_keys (
    id text PRIMARY KEY,
    sha256 text UNIQUE,
    role text NOT NULL,
    collections text NOT NULL,
    origins text NOT NULL,
    rate_limit integer,
    label text NOT NULL,
    created_at double precision NOT NULL
)
"""
