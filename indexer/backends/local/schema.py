"""The tables in SQLite. `MIGRATIONS[n]` takes a database from format n to format n + 1."""

APPLICATION_ID = 0x54434E4E  # "TCNN"

FORMAT_1 = """
CREATE TABLE models (
    generation INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    architecture TEXT NOT NULL,
    input_size INTEGER NOT NULL,
    dimensions INTEGER NOT NULL,
    fingerprint TEXT NOT NULL UNIQUE,
    checkpoint BLOB NOT NULL
);
CREATE TABLE state (
    generation INTEGER NOT NULL REFERENCES models,
    images INTEGER NOT NULL
);
CREATE TABLE sources (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    location BLOB NOT NULL
);
CREATE TABLE images (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    size INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    media_type TEXT NOT NULL,
    added_at REAL NOT NULL,
    metadata TEXT NOT NULL DEFAULT '{}',
    source_id INTEGER REFERENCES sources,
    path BLOB,
    mtime_ns INTEGER
);
CREATE INDEX images_by_content ON images (sha256);
CREATE INDEX images_by_source ON images (source_id);
CREATE TABLE fields (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    field TEXT NOT NULL,
    text TEXT,
    number REAL,
    PRIMARY KEY (image_id, field)
) WITHOUT ROWID;
CREATE INDEX fields_by_text ON fields (field, text);
CREATE INDEX fields_by_number ON fields (field, number) WHERE number IS NOT NULL;
CREATE TABLE thumbnails (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE TABLE originals (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE TABLE local_features (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    data BLOB NOT NULL
);
CREATE TABLE descriptors (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    generation INTEGER NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (image_id, generation)
);
CREATE TABLE changes (
    sequence INTEGER PRIMARY KEY AUTOINCREMENT,
    image_id INTEGER NOT NULL,
    kind TEXT NOT NULL CHECK (kind IN ('added', 'replaced', 'edited', 'deleted')),
    stamp INTEGER NOT NULL DEFAULT (random())
);
CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    request TEXT NOT NULL,
    progress TEXT,
    result TEXT,
    error TEXT,
    created_at REAL NOT NULL,
    finished_at REAL,
    owner TEXT NOT NULL,
    cancel INTEGER NOT NULL DEFAULT 0
)
"""

# `local_features` keeps its format 1 rows until a job has turned them into `keypoints`.
# `removed` is explained in indexer/store/removals.py. Its rows may outlive their source.
# A change with a `generation` concerns only that model's descriptor of the image.
# indexer/store/parts.py explains `part` and `parent_id`, and lookups.py `name_keys` and `member`.
FORMAT_2 = """
CREATE TABLE preferences (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE keypoint_batches (
    batch INTEGER PRIMARY KEY,
    stamp INTEGER NOT NULL DEFAULT (random())
);
CREATE TABLE keypoints (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    batch INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX keypoints_by_batch ON keypoints (batch, image_id);
ALTER TABLE sources ADD COLUMN whole INTEGER NOT NULL DEFAULT 1;
CREATE TABLE removed (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    size INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    width INTEGER NOT NULL,
    height INTEGER NOT NULL,
    media_type TEXT NOT NULL,
    added_at REAL NOT NULL,
    metadata TEXT NOT NULL,
    source_id INTEGER,
    path BLOB,
    mtime_ns INTEGER,
    excluded INTEGER NOT NULL,
    pruned_at REAL,
    original BLOB,
    part TEXT NOT NULL,
    parent_id INTEGER,
    facts TEXT NOT NULL,
    sidecar TEXT
);
CREATE INDEX removed_by_parent ON removed (parent_id, part) WHERE parent_id IS NOT NULL;
CREATE INDEX removed_by_name ON removed (name) WHERE pruned_at IS NULL;
CREATE INDEX removed_by_content ON removed (sha256);
CREATE INDEX removed_by_source ON removed (source_id, id);
CREATE INDEX removed_by_age ON removed (pruned_at) WHERE pruned_at IS NOT NULL;
CREATE TABLE additional_models (
    generation INTEGER PRIMARY KEY REFERENCES models ON DELETE CASCADE
);
ALTER TABLE changes ADD COLUMN generation INTEGER;
ALTER TABLE images ADD COLUMN part TEXT NOT NULL DEFAULT '';
ALTER TABLE images ADD COLUMN parent_id INTEGER;
ALTER TABLE images ADD COLUMN facts TEXT NOT NULL DEFAULT '{}';
ALTER TABLE images ADD COLUMN sidecar TEXT;
ALTER TABLE images ADD COLUMN pending TEXT DEFAULT 'facts';
CREATE INDEX images_by_parent ON images (parent_id, part) WHERE parent_id IS NOT NULL;
CREATE INDEX images_pending ON images (pending, id) WHERE pending IS NOT NULL;
CREATE INDEX images_with_sidecars ON images (id) WHERE sidecar IS NOT NULL;
CREATE TABLE name_keys (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    composed TEXT NOT NULL,
    folded TEXT NOT NULL
);
CREATE INDEX name_keys_by_name ON name_keys (composed);
CREATE TABLE fields_with_members (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    field TEXT NOT NULL,
    text TEXT,
    number REAL,
    member INTEGER NOT NULL,
    PRIMARY KEY (image_id, field, member)
) WITHOUT ROWID;
INSERT INTO fields_with_members SELECT image_id, field, text, number, 0 FROM fields;
DROP TABLE fields;
ALTER TABLE fields_with_members RENAME TO fields;
CREATE INDEX fields_by_text ON fields (field, text);
CREATE INDEX fields_by_number ON fields (field, number) WHERE number IS NOT NULL;
CREATE TABLE duplicate_checks (
    image_id INTEGER PRIMARY KEY REFERENCES images ON DELETE CASCADE,
    sha256 TEXT NOT NULL,
    had_features INTEGER NOT NULL
);
CREATE TABLE comparisons (
    first_sha256 TEXT NOT NULL,
    second_sha256 TEXT NOT NULL,
    verdict TEXT NOT NULL,
    leads TEXT NOT NULL,
    PRIMARY KEY (first_sha256, second_sha256)
) WITHOUT ROWID;
CREATE TABLE duplicate_decisions (
    decision INTEGER NOT NULL,
    image_id INTEGER NOT NULL,
    sha256 TEXT NOT NULL,
    role TEXT NOT NULL,
    PRIMARY KEY (decision, image_id)
) WITHOUT ROWID
"""

# `missing` is 1 while an image's file is gone from its source.
# `table_fields` names the metadata table that set a field. Its rows stay while an image is removed.
# `item_images` and `group_choices` have no foreign key to an image, so they outlast its removal.
# `item_fields` follows from `items`, as `fields` does from `images`.
# `keeper_gains` has the fields that a keeper took from its removed copies, before and after.
# `picture_secret` is made with the tables, since a search must not have to write.
# Only the default collection fills `collections` and `api_keys`.
FORMAT_3 = """
CREATE TABLE patches (
    image_id INTEGER NOT NULL REFERENCES images ON DELETE CASCADE,
    generation INTEGER NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (image_id, generation)
);
ALTER TABLE images ADD COLUMN missing INTEGER NOT NULL DEFAULT 0;
CREATE INDEX images_missing ON images (id) WHERE missing = 1;
ALTER TABLE removed ADD COLUMN thumbnail BLOB;
CREATE INDEX removed_with_thumbnails ON removed (name) WHERE thumbnail IS NOT NULL;
CREATE TABLE table_fields (
    image_id INTEGER NOT NULL,
    table_name TEXT NOT NULL,
    fields TEXT NOT NULL,
    PRIMARY KEY (image_id, table_name)
) WITHOUT ROWID;
CREATE TABLE items (
    item INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    source_id INTEGER REFERENCES sources,
    given_id TEXT NOT NULL,
    title TEXT NOT NULL,
    url TEXT,
    price REAL,
    currency TEXT,
    in_stock INTEGER,
    published INTEGER NOT NULL,
    fields TEXT NOT NULL,
    variants TEXT NOT NULL,
    folded TEXT NOT NULL
);
CREATE INDEX items_by_source ON items (source_id);
CREATE TABLE item_images (
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    made_by TEXT NOT NULL,
    place INTEGER NOT NULL,
    image_name TEXT,
    image_id INTEGER,
    PRIMARY KEY (item, made_by, place)
) WITHOUT ROWID;
CREATE INDEX item_images_by_image ON item_images (image_id);
CREATE INDEX item_images_by_name ON item_images (image_name) WHERE image_name IS NOT NULL;
CREATE TABLE item_fields (
    item INTEGER NOT NULL REFERENCES items ON DELETE CASCADE,
    field TEXT NOT NULL,
    text TEXT,
    number REAL,
    member INTEGER NOT NULL,
    PRIMARY KEY (item, field, member)
) WITHOUT ROWID;
CREATE INDEX item_fields_by_text ON item_fields (field, text);
CREATE INDEX item_fields_by_number ON item_fields (field, number) WHERE number IS NOT NULL;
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
) WITHOUT ROWID;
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
INSERT INTO preferences VALUES ('picture_secret', '"' || hex(randomblob(32)) || '"');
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
) WITHOUT ROWID;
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
);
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

MIGRATIONS = (FORMAT_1, FORMAT_2, FORMAT_3)
