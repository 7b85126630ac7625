"""Collections as each release wrote them. A fixture is never made again after its release.

Format 1 has ids 1, 2 and 4 of five, a source, an upload, metadata, local features and a job.
`python -m tests.support.formats` writes the fixture of today's format, if there is none.
"""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import ticnn
from indexer.backends.connecting import connect
from indexer.backends.postgres.schema import MIGRATIONS
from indexer.engine import Engine
from indexer.maintenance.descriptor_files import NamedVectors
from indexer.maintenance.removal import exclude_images
from indexer.store.descriptors import Packed
from indexer.store.feeds import Download, FeedOptions, FeedRecord, Outcome
from indexer.store.format import FORMAT
from indexer.store.place import place_of
from tests.support.encoders import write_onnx
from tests.support.media import pdf, xmp
from tests.support.paths import FIXTURES
from tests.support.pictures import drawing, encode, jpeg, view, write
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions

FILE_NAME = "collection.sqlite3"
# By format, in an order that the foreign keys allow.
_FIRST_TABLES = "models state sources images fields thumbnails originals local_features descriptors"
TABLES = {1: [*_FIRST_TABLES.split(), "changes", "tasks"]}
TABLES[2] = [*TABLES[1], "preferences", "keypoint_batches", "keypoints", "removed"]
TABLES[2] += ["additional_models", "name_keys"]
TABLES[2] += ["duplicate_checks", "comparisons", "duplicate_decisions"]
TABLES[3] = [*TABLES[2], "patches", "table_fields", "keeper_gains", "merged_copies"]
TABLES[3] += ["feeds", "feed_pictures", "items", "item_images", "item_fields"]
TABLES[3] += ["searches", "search_photos", "collections", "api_keys"]
TABLES[3] += ["group_links", "group_choices", "match_results", "match_decisions"]
PATCH_CODES = bytes(range(245)) * 32  # as long as a picture's


def unpack(version, folder):
    with zipfile.ZipFile(FIXTURES / f"format-{version}.zip") as archive:
        archive.extractall(folder)
    return folder


def put_at(place, version, scratch):
    """Put a fixture in a directory, or its rows in PostgreSQL's tables of the same format."""
    if isinstance(place, Path):
        unpack(version, place)
        return
    unpack(version, scratch)
    with closing(connect(place_of(place))) as database:
        _put_rows(database, version, scratch)
        for folder in scratch.glob("collections/*"):
            with database.write() as db:
                db.execute(f"CREATE SCHEMA ticnn_{folder.name}")
            with closing(database.sibling(folder.name)) as named:
                _put_rows(named, version, folder)


def _put_rows(database, version, folder):
    with closing(sqlite3.connect(folder / FILE_NAME)) as old, database.write() as db:
        db.execute("CREATE EXTENSION IF NOT EXISTS vector SCHEMA public")
        for statement in ";".join(MIGRATIONS[:version]).split(";"):
            db.execute(statement)
        db.execute("UPDATE format SET version = ?", [version])
        if version > 2:
            db.execute("DELETE FROM preferences")  # the fixture has its own secret
        for table in TABLES[version]:
            cursor = old.execute(f"SELECT * FROM {table}")
            columns = [column[0] for column in cursor.description]
            rows = cursor.fetchall()
            if table == "descriptors":
                rows = [(*key, Packed(vector)) for *key, vector in rows]
            marks = ", ".join("?" * len(columns))
            db.executemany(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", rows)
        database.finish_copy(dict(old.execute("SELECT name, seq FROM sqlite_sequence")))


def make_fixture(scratch):
    """A collection with rows in every table that today's code writes, and the first's model."""
    with Engine(unpack(1, scratch / "first")) as first:
        model = first.checkpoint()
    files = {"kept.jpg": 0, "sub/é.jpg": 1, "excluded.jpg": 2, "pruned.jpg": 3}
    photos = write(scratch / "photos", files)
    with Engine(scratch / "made", model=model, light=True) as collection:
        collection.index([photos], JobOptions(local_features=True))
        collection.index([write(scratch / "loose", {"single.jpg": 4}) / "single.jpg"])
        collection.add(jpeg(5), "upload.jpg")
        collection.add(jpeg(6), "excluded upload.jpg")
        for image in collection.images():
            collection.update_metadata(image.id, {"sku": f"00{image.id}", "price": image.id + 0.5})
        collection.models.add(write_onnx(scratch / "cells.onnx"))
        collection.models.import_vectors(NamedVectors.of(["upload.jpg"], [[3, 4]], "mine"))
        exclude_images(collection.store, Filter(name="photos/excluded.jpg"))
        exclude_images(collection.store, Filter(name="excluded upload.jpg"))
        (photos / "pruned.jpg").unlink()
        write(photos, {"without features.jpg": 7})
        result = collection.index([photos], JobOptions(prune=True, local_features=False))
        papers = write(scratch / "papers", {"book.pdf": pdf(8, 9, 10), "book.xmp": xmp("atlas")})
        collection.index([papers])
        exclude_images(collection.store, Filter(name="papers/book.pdf#page=3"))
        collection.update_metadata(collection.named("papers/book.pdf").id, {"tags": ["a", "b"]})
        copy = collection.add(encode(drawing(5), quality=60), "copy.jpg").image
        collection.duplicates()
        collection.copies.choose(copy.id)
        collection.tasks.record("job", {"path": "photos"}, result)
        table = write(scratch, {"shop.csv": b"name,cost\nkept.jpg,$9.50\n"}) / "shop.csv"
        (photos / "sub/é.jpg").unlink()
        collection.index([photos], JobOptions(metadata=table, light=True))
        with closing(connect(scratch / "made")) as database, database.write() as db:
            db.execute("INSERT INTO patches SELECT 2, generation, ? FROM state", [PATCH_CODES])
    with ticnn.Collection(scratch / "made", light=True, warn=False) as collection:
        model.save(scratch / "model.safetensors")
        collection.add_collection("boots", model=scratch / "model.safetensors")
        key = collection.add_key("search", collections="boots", origins="https://boots.example")
        with collection.sibling("boots") as boots:
            _fill_shop(boots, scratch)
        collection.backup(scratch / "backup")
    with zipfile.ZipFile(FIXTURES / f"format-{FORMAT}.zip", "x", zipfile.ZIP_DEFLATED) as archive:
        for path in sorted((scratch / "backup").rglob(FILE_NAME)):
            archive.write(path, path.relative_to(scratch / "backup"))
        archive.writestr("key.txt", key.key)


def _fill_shop(boots, scratch):
    """The named collection has what format 3 adds for shops, and for groups and matches."""
    boots.index(write(scratch / "own", {"red.jpg": 0, "blue.jpg": 1, "blue-side.jpg": view(1, 1)}))
    boots.index(write(scratch / "partner", {"theirs.jpg": view(0, 2)}))
    boots.put_item("red", ["own/red.jpg"], title="Red boot", price=59, fields={"cost": 20})
    boots.log_searches()
    boots.feedback(boots.search(view(0, 4)).search_id, "red")
    boots.match("partner", "own")
    boots.decide_match(boots.named("partner/theirs.jpg"), "confirmed", "partner", "own")
    boots.groups()
    boots.split_group([boots.named("own/blue-side.jpg")])
    copy = boots.add(encode(drawing(1), quality=60), "blue-copy.jpg", {"size": 42})
    boots.remove_copies(boots.named("own/blue.jpg"), [copy])

    store = boots._engine.store
    url = "https://boots.example/products.csv"
    source = store.sources.save("products", url.encode(), whole=True)
    outcome = Outcome("Shopify", 1, 1)
    store.feeds.save(FeedRecord(source, url, False, FeedOptions(currency="EUR"), 1, 2, outcome))
    download = Download("https://boots.example/a.jpg", '"1"', "", "0" * 64, 9)
    store.feeds.change_pictures(source.id, {b"boots.example/a.jpg": download})


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        make_fixture(Path(folder))
