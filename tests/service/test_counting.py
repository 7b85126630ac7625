"""Tables of counts and annotated pictures, from the command line and through a client."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from benchmarks.harness.processes import ticnn
from tests.support.hosting import hosted
from tests.support.pictures import encode, write
from tests.support.scenes import side_by_side
from ticnn import Client, Collection

SHELF = encode(side_by_side(1, 1).resize((320, 120)))


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    home = tmp_path_factory.mktemp("shop")
    catalogue = write(home / "catalogue", {"=tea/a.jpg": 1, "rice/a.jpg": 2})
    with Collection(home / "collection") as collection:
        collection.index(catalogue, item_by="folder")
    return home / "collection"


def test_a_folder_gives_a_table_and_pictures_and_keeps_every_photo(shop, tmp_path):
    files = {
        "aisle/one.jpg": SHELF,
        "bad.jpg": b"<html>",
        "bare.png": encode(Image.new("RGB", (9, 9)), "PNG"),
    }
    photos = write(tmp_path / "photos", files)
    table = tmp_path / "counts.csv"
    done = ticnn("detect", photos, "--out", table, "--draw", photos, collection=shop)
    assert "bad.jpg: " in done.stderr
    header, *rows = csv.reader(table.read_text("utf-8-sig").splitlines())
    counted, *others = sorted(rows)
    assert header == ["photo", "item", "units", "confidence"]
    assert (counted[:3], float(counted[3]) > 0.9) == (["aisle/one.jpg", "'=tea", "2"], True)
    assert others == [["bad.jpg", "", "", ""], ["bare.png", "", "0", ""]]

    # A second run neither counts the first one's pictures nor adds to them.
    lines = ticnn("detect", photos, "--json", "--draw", photos, collection=shop).stdout
    answers = sorted(map(json.loads, lines.splitlines()), key=lambda answer: answer["photo"])
    assert [answer["photo"] for answer in answers] == list(files)
    assert ["error" in answer for answer in answers] == [False, True, False]
    assert len(answers[0]["objects"][0]["units"]) == 2
    present = {path.relative_to(photos).as_posix() for path in photos.rglob("*.*")}
    assert present - {*files} == {"aisle/one.units.jpg", "bare.png.jpg"}
    assert all((photos / name).read_bytes() == data for name, data in files.items())


def test_a_client_counts_and_draws_as_the_collection_does(shop):
    with Collection(shop) as collection:
        found = collection.detect(SHELF)
        drawn = collection.annotate(SHELF, found)
        plain = collection.annotate(SHELF, [])
    with hosted(shop) as server, Client(str(server.base_url)) as client:
        remote = client.detect(SHELF)
        assert [(one.label, one.units) for one in remote] == [("=tea", found[0].units)]
        assert client.annotate(SHELF, remote).tobytes() == drawn.tobytes()

    assert drawn.height > plain.height  # by the legend
    changed = (np.asarray(drawn)[: plain.height] != np.asarray(plain)).any(axis=2)
    for unit in found[0].units:
        x, y = (np.mean(unit.outline, axis=0) * plain.width / 320).astype(int)
        assert (changed[y, x], changed[y + 60, x]) == (True, False)
