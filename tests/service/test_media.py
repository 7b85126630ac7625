"""Pages, facts, locations and spreadsheets through the API, the command line and the client."""

import io

import pytest
from PIL import Image

import ticnn
from benchmarks.harness.processes import serving, ticnn_json
from benchmarks.harness.processes import ticnn as command
from tests.support.media import exif, pdf
from tests.support.pictures import difference, drawing, encode, view, write

WRITE = {"X-API-Key": "write"}
READ = {"X-API-Key": "read"}


@pytest.fixture(scope="module")
def archive(tmp_path_factory, small_model):
    home = tmp_path_factory.mktemp("archive").resolve()
    files = {"book.pdf": pdf(1, 2), "Mug.jpg": encode(drawing(3), exif=exif()), "notes.txt": b"a"}
    write(home / "p", files | {"shop.csv": b"SKU;Name;Photo\n7;Mug;http://shop.example/Mug.jpg\n"})
    settings = {"api_key": "write", "read_key": "read", "model": small_model}
    with serving(home / "collection", home / "p", **settings) as server:
        server.headers.update(WRITE)
        assert server.finished("/v1/jobs/1")["result"]["skipped"] == {".csv": 1, ".txt": 1}
        yield home, server


def test_a_result_leads_to_its_page_and_only_a_write_key_learns_the_path(archive):
    home, server = archive
    for key, location in (WRITE, str(home / "p/book.pdf")), (READ, None):
        batch = server.post("/v1/query/batch", files={"image": view(2, 1)}, headers=key).json()
        best = batch["answers"][0]["results"][0]
        listed = server.get("/v1/images?contains=PAGE%3D2", headers=key).json()["images"]
        assert [each["location"] for each in (best, *listed)] == [location] * 2
    assert best["file_url"] == f"/v1/images/{best['id']}/file#page=2"
    original = server.get(best["file_url"])
    assert original.headers["content-type"] == "application/pdf"
    assert original.headers["content-disposition"].endswith("''book.pdf")
    preview = Image.open(io.BytesIO(server.get(f"/v1/images/{best['id']}/preview").content))
    assert difference(preview, drawing(2)) < 8


def test_the_client_and_the_collection_agree(archive):
    home, server = archive
    with ticnn.Client(str(server.base_url), "write") as client:
        client.index([], metadata="shop.csv", image_columns="Photo")
        mug = client.update_metadata(client.named("p/Mug.jpg"), {"tags": ("red", 2)})
        assert mug.metadata == {"SKU": "7", "Name": "Mug", "tags": ["red", 2]}
        with ticnn.Collection(home / "collection") as own:
            for either in client, own:
                (found,) = either.search(view(1, 1), contains="mug", filter="file.taken>2020")
                assert (found.file["camera"], found.location) == ("NIKON D750", mug.location)
                assert list(either.images(contains="MUG", filter="tags=red")) == [mug]
                tags = next(field for field in either.fields() if field.name == "tags")
                assert [each.value for each in tags.common] == [2, "red"]


def test_the_command_lists_and_fails_when_no_row_matches(archive):
    home, _ = archive
    place = home / "collection"
    listed = ticnn_json("images", "--filter", "file.taken=2024", collection=place)["images"]
    assert [image["location"] for image in listed] == [str(home / "p/Mug.jpg")]
    assert "NIKON D750 (1)" in command("fields", collection=place).stdout
    run = command("index", "--metadata", home / "p/shop.csv", collection=place, status=1)
    assert "--image-column 'Photo'" in run.stderr
