"""Statements are parted by semicolons, with none after the last."""

# What a keeper took from the metadata of its removed copies. `had` and `got` are the changed fields
# before and after, and `metadata` is the copy's own. All three are JSON.
SQLITE = """
CREATE TABLE keeper_gains (
    keeper_id INTEGER PRIMARY KEY,
    had TEXT NOT NULL,
    got TEXT NOT NULL
);
CREATE TABLE merged_copies (
    copy_id INTEGER PRIMARY KEY,
    keeper_id INTEGER NOT NULL,
    metadata TEXT NOT NULL
);
CREATE INDEX merged_copies_by_keeper ON merged_copies (keeper_id)
"""

POSTGRES = """
CREATE TABLE keeper_gains (
    keeper_id bigint PRIMARY KEY,
    had text NOT NULL,
    got text NOT NULL
);
CREATE TABLE merged_copies (
    copy_id bigint PRIMARY KEY,
    keeper_id bigint NOT NULL,
    metadata text NOT NULL
);
CREATE INDEX merged_copies_by_keeper ON merged_copies (keeper_id)
"""
