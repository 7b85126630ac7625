"""Statements are parted by semicolons, with none after the last.

indexer/store/items.py explains the tables. `item_images.image_id` has no foreign key, so that a
link outlasts the removal of its image. `item_fields` follows from `items`, as `fields` does from
`images`.
"""

SQLITE = """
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
CREATE INDEX item_fields_by_number ON item_fields (field, number) WHERE number IS NOT NULL
"""

POSTGRES = """
CREATE TABLE items (
    item bigint PRIMARY KEY,
    id text COLLATE "C" NOT NULL,
    source_id bigint REFERENCES sources,
    given_id text COLLATE "C" NOT NULL,
    title text NOT NULL,
    url text,
    price double precision,
    currency text,
    in_stock integer,
    published integer NOT NULL,
    fields text NOT NULL,
    variants text NOT NULL,
    folded text COLLATE "C" NOT NULL,
    EXCLUDE USING spgist (id WITH =)
);
CREATE INDEX items_by_source ON items (source_id);
CREATE TABLE item_images (
    item bigint NOT NULL REFERENCES items ON DELETE CASCADE,
    made_by text COLLATE "C" NOT NULL,
    place bigint NOT NULL,
    image_name text COLLATE "C",
    image_id bigint,
    PRIMARY KEY (item, made_by, place)
);
CREATE INDEX item_images_by_image ON item_images (image_id);
CREATE INDEX item_images_by_name ON item_images USING spgist (image_name)
    WHERE image_name IS NOT NULL;
CREATE TABLE item_fields (
    item bigint NOT NULL REFERENCES items ON DELETE CASCADE,
    field text COLLATE "C" NOT NULL,
    text text COLLATE "C",
    number double precision,
    member integer NOT NULL,
    PRIMARY KEY (item, field, member)
);
CREATE INDEX item_fields_by_text ON item_fields (field, text);
CREATE INDEX item_fields_by_number ON item_fields (field, number) WHERE number IS NOT NULL
"""
