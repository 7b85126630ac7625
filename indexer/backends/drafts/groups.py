"""Statements are parted by semicolons, with none after the last.

indexer/store/groups.py and matches.py explain the tables. `group_choices.image_id` has no foreign
key, so that a choice outlasts the removal of its image.
"""

SQLITE = """
CREATE TABLE group_links (
    content TEXT PRIMARY KEY,
    stamp TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    links TEXT NOT NULL
);
CREATE TABLE group_choices (
    image_id INTEGER PRIMARY KEY,
    content TEXT NOT NULL,
    label INTEGER NOT NULL
);
CREATE TABLE match_results (
    side TEXT NOT NULL,
    content TEXT NOT NULL,
    stamp TEXT NOT NULL,
    side_stamp TEXT NOT NULL,
    shortlist TEXT NOT NULL,
    candidates TEXT NOT NULL,
    PRIMARY KEY (side, content)
);
CREATE TABLE match_decisions (
    content TEXT NOT NULL,
    other TEXT NOT NULL,
    confirmed INTEGER NOT NULL,
    PRIMARY KEY (content, other)
) WITHOUT ROWID
"""

POSTGRES = """
CREATE TABLE group_links (
    content text COLLATE "C" PRIMARY KEY,
    stamp text NOT NULL,
    sequence bigint NOT NULL,
    links text NOT NULL
);
CREATE TABLE group_choices (
    image_id bigint PRIMARY KEY,
    content text NOT NULL,
    label bigint NOT NULL
);
CREATE TABLE match_results (
    side text COLLATE "C" NOT NULL,
    content text COLLATE "C" NOT NULL,
    stamp text NOT NULL,
    side_stamp text NOT NULL,
    shortlist text NOT NULL,
    candidates text NOT NULL,
    PRIMARY KEY (side, content)
);
CREATE TABLE match_decisions (
    content text COLLATE "C" NOT NULL,
    other text COLLATE "C" NOT NULL,
    confirmed integer NOT NULL,
    PRIMARY KEY (content, other)
)
"""
