"""Skipped files, sidecars, names in zips, and the facts that an older collection gains."""

import sqlite3
import zipfile
from contextlib import closing

import pytest
from PIL import Image, ImageDraw

from tests.support.jobs import PRUNE, archive, counts, names
from tests.support.media import exif, video, xmp
from tests.support.pictures import drawing, encode, jpeg, write
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions


def source(tmp_path, packed, files):
    if packed:
        return archive(tmp_path / f"p{packed}", files.items())
    for path in tmp_path.glob("p/*"):
        if path.name not in files:
            path.unlink()
    return write(tmp_path / "p", files)


def keywords(collection):
    return {image.name[2:]: image.file.get("keywords") for image in collection.images()}


@pytest.mark.parametrize("packed", ["", ".zip", ".tar"])
def test_the_rest_is_counted_and_a_picture_without_an_ending_is_taken_on_request(
    collection, tmp_path, packed
):
    others = {
        "a.TXT": b"a",
        "b.txt": b"b",
        "lost.xmp": xmp("x"),
        "README": b"words",
        ".hidden": b"",
    }
    path = source(tmp_path, packed, others | {"a.jpg": jpeg(0), "scan": jpeg(1)})
    assert collection.index([path]).skipped == {".txt": 2, ".xmp": 1, "": 2}
    result = collection.index([path], JobOptions(without_ending=True))
    assert (result.skipped, result.failed) == ({".txt": 2, ".xmp": 1, "": 1}, [])
    assert counts(collection.index([path], PRUNE)) == (0, 0, 2, 0)
    assert collection.original(collection.named("p/scan").id) == jpeg(1)


@pytest.mark.parametrize("packed", ["", ".zip", ".tar.gz"])
def test_a_sidecar_overrules_its_picture_for_as_long_as_it_is_there(
    either, tmp_path, embedded, packed
):
    pictures = {"a.jpg": encode(drawing(0), xmp=xmp("own")), "a.png": jpeg(1), "a.b.jpg": jpeg(2)}

    def scan(sidecars):
        result = either.index([source(tmp_path, packed, pictures | sidecars)])
        return result, list(map(keywords(either).get, pictures))

    result, found = scan({"a.XMP": xmp("both")})
    assert (found, result.skipped) == ([["both"], ["both"], None], {})
    embedded.clear()
    sidecars = {"a.XMP": xmp("edited", "twice"), "a.png.xmp": xmp("its own")}
    assert scan(sidecars)[1] == [["edited", "twice"], ["its own"], None]
    assert either.count(Filter.parse(["file.keywords=twice"])) == 1
    result, found = scan({"a.XMP": b"<cut"})
    assert (found[0], [each.name for each in result.warnings]) == (["edited", "twice"], ["p/a.XMP"])
    assert (scan({})[1], embedded) == ([["own"], None, None], [])


def test_a_picture_given_by_itself_gets_its_sidecar(collection, tmp_path):
    path = write(tmp_path / "p", {"a.jpg": 0, "a.xmp": xmp("word"), "b.jpg": 1, "b.xmp": xmp("b")})
    collection.index([path])
    collection.index([write(path, {"a.xmp": xmp("another")}) / "a.jpg"])
    assert keywords(collection) == {"a.jpg": ["another"], "b.jpg": ["b"]}
    assert collection.index([path]).facts_updated == 0


def test_a_zip_from_unix_and_one_from_dos_keep_their_names(collection, data):
    folder = data / "cases/zip-names"
    result = collection.index(
        sorted(folder.glob("*.zip")), JobOptions(metadata=folder / "meta.csv")
    )
    assert names(collection) == ["cp437/Müller.jpg", "utf8-noflag/café-写真.jpg"]
    assert (result.metadata_updated, result.unmatched_rows) == (2, [])


def test_a_garbled_name_is_still_read_and_is_mended_by_a_rescan(collection, data, monkeypatch):
    path = data / "cases/zip-names/utf8-noflag.zip"
    with monkeypatch.context() as patch:
        patch.setattr("indexer.sources.zips._UNIX_SYSTEMS", ())
        collection.index([path])
    (garbled,) = collection.images()
    with zipfile.ZipFile(path) as members:
        assert collection.original(garbled.id) == members.read(members.namelist()[0])
    assert collection.index([path]).moved == 1
    assert collection.get(garbled.id).name == "utf8-noflag/café-写真.jpg"


def test_an_older_collection_gains_facts_and_pages_and_embeds_only_what_it_misread(
    collection, tmp_path, embedded
):
    logo = Image.new("RGBA", (200, 200))
    ImageDraw.Draw(logo).ellipse((40, 40, 160, 160), "white")
    files = {
        "dated.jpg": encode(drawing(0), exif=exif()),
        "plain.png": encode(drawing(1), "PNG"),
        "logo.png": encode(logo, "PNG"),
        "pages.tif": encode(drawing(2), "TIFF", save_all=True, append_images=[drawing(3)]),
    }
    path = write(tmp_path / "p", files)
    collection.index([path])
    collection.add(encode(drawing(4), exif=exif("1999:01:01 00:00:00")), "upload.jpg")
    collection.delete(collection.named("p/pages.tif#page=2").id)
    logo_id = collection.named("p/logo.png").id
    with closing(sqlite3.connect(tmp_path / "collection/collection.sqlite3")) as db, db:
        db.executescript("UPDATE images SET facts = '{}', pending = 'facts'; DELETE FROM fields")
        blank = encode(Image.new("RGB", (200, 200), "white"))
        db.execute("UPDATE thumbnails SET data = ? WHERE image_id = ?", [blank, logo_id])
    embedded.clear()
    result = collection.index([path])
    assert (counts(result), result.facts_updated, result.parts) == ((0, 0, 4, 0), 2, 1)
    assert ([each.name for each in result.warnings], embedded) == (["p/logo.png"], [1, 1])
    assert collection.thumbnail(logo_id) != blank
    assert collection.count(Filter.parse(["file.taken<2025"])) == 2
    assert collection.index([path]).facts_updated == 0


def test_a_sidecar_that_names_its_file_is_for_that_one_alone(collection, tmp_path):
    photoshop = 'xmlns:photoshop="http://ns.adobe.com/photoshop/1.0/"'
    sidecar = xmp("word", attributes=f'{photoshop} photoshop:SidecarForExtension="JPEG"')
    files = {"a.jpg": 0, "a.png": encode(drawing(1), "PNG"), "a.xmp": xmp("word")}
    collection.index([write(tmp_path / "p", files)])
    assert collection.count(Filter.parse(["file.keywords=word"])) == 2
    collection.index([write(tmp_path / "p", {"a.xmp": sidecar})])
    assert [image.file for image in collection.images()] == [{"keywords": ["word"]}, {}]
    assert collection.rescan().facts_updated == 0


def test_typescript_is_skipped_and_a_video_with_its_ending_is_not(collection, tmp_path):
    files = {"app.ts": b"export const answer = 42;\n", "clip.ts": video((0, 1), kind="mpegts")}
    result = collection.index([write(tmp_path / "p", files)])
    assert (result.added, result.skipped, result.failed) == (1, {".ts": 1}, [])
