"""What files say of themselves."""

import json

import numpy as np
import pytest

from model.imaging import Decoder
from model.imaging.facts import sidecar_extension
from model.imaging.facts.values import cleaned
from tests.support.media import exif, pdf, tiff, with_iptc, xmp
from tests.support.pictures import drawing, encode, jpeg

FROM_EXIF = {
    "taken": "2024-05-31T14:03:10",
    "camera": "NIKON D750",
    "latitude": -33.86,
    "longitude": 151.2,
}


def facts(data):
    return Decoder().decode(data, 32).facts


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_exif_is_read_from_every_format(kind):
    facts(jpeg(0))  # which registers HEIF
    assert facts(encode(drawing(0, (64, 48)), kind, exif=exif())) == FROM_EXIF


def test_the_camera_is_believed_on_the_shot_and_xmp_on_the_words():
    packet = xmp("Café", "harbour", caption="At dusk", attributes='exif:DateTimeOriginal="2001"')
    data = encode(drawing(0), exif=exif(ImageDescription="Old"), xmp=packet)
    words = {"keywords": ["Café", "harbour"], "caption": "At dusk"}
    assert facts(with_iptc(data, (2, 25, b"older"))) == FROM_EXIF | words


@pytest.mark.parametrize("declared", [b"\x1b%G", b""])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_iptc_is_read_in_its_true_encoding(encoding, declared):
    texts = [(25, "Zürich"), (25, "See"), (120, "Übersicht"), (55, "19500600")]
    datasets = [(1, 90, declared), *((2, key, text.encode(encoding)) for key, text in texts)]
    expected = {"taken": "1950-06", "keywords": ["Zürich", "See"], "caption": "Übersicht"}
    assert facts(with_iptc(jpeg(0), *datasets)) == expected


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_exif_text_is_read_in_its_true_encoding(encoding):
    tags = exif(ImageDescription="“Café”".encode(encoding), Model="Nikon é".encode(encoding))
    found = facts(encode(drawing(0), exif=tags))
    assert (found["caption"], found["camera"]) == ("“Café”", "Nikon é")


def test_a_character_that_was_cut_in_two_spoils_no_others():
    assert facts(with_iptc(jpeg(0), (2, 25, "夕焼け".encode()[:-1])))["keywords"] == ["夕焼"]


def test_a_zero_date_gives_way_to_the_next():
    dates = 'xmlns:x2="http://ns.adobe.com/xap/1.0/" x2:CreateDate="2001-02-03" '
    packet = xmp(attributes=dates + 'exif:DateTimeOriginal="0000-00-00T00:00:00"')
    data = encode(drawing(0), exif=exif("0000:00:00 00:00:00"), xmp=packet)
    assert facts(data)["taken"] == "2001-02-03"


def test_the_reported_files_have_their_values(data):
    truth = json.loads((data / "cases/tags/truth.json").read_text())["files"]
    del truth["a.jpg"]  # its values are in a sidecar
    for name, expected in truth.items():
        found = facts(data / "cases/tags" / name)
        assert {key: found.get(key) for key in expected} == expected


def test_a_tiff_that_pillow_cannot_open_still_has_its_tags():
    packet = xmp("scan", attributes='exif:GPSLatitude="48,30.0N" exif:GPSLongitude="2,15,0W"')
    data = tiff(np.ones((8, 8, 3), np.float32), extratags=[(700, "B", len(packet), packet)])
    assert facts(data) == {"latitude": 48.5, "longitude": -2.25, "keywords": ["scan"]}


def test_a_sidecar_says_which_ending_it_is_for():
    stated = 'xmlns:p="http://ns.adobe.com/photoshop/1.0/" p:SidecarForExtension="{}"'
    for ending, expected in ("NEF", "nef"), (" .Jpg", "jpg"), ("", None):
        assert sidecar_extension(xmp(attributes=stated.format(ending))) == expected
    assert (sidecar_extension(xmp()), sidecar_extension(b"<broken")) == (None, None)


def test_a_pdf_gives_its_title():
    assert facts(pdf(1, title="Atlas"))["caption"] == "Atlas"


def test_broken_tags_spoil_neither_the_picture_nor_each_other():
    entities = b'<!DOCTYPE a [<!ENTITY b "c">]>' + xmp("&b;").partition(b"?>")[2]
    for packet in b"<broken", entities:
        assert facts(encode(drawing(0), exif=exif(), xmp=packet)) == FROM_EXIF
    assert facts(encode(drawing(0), exif=exif()[:40], xmp=xmp("kept")))["keywords"] == ["kept"]


@pytest.mark.parametrize(
    ("stated", "taken"),
    [
        ("2024:05:31 14:03:10+02:00", "2024-05-31T14:03:10+02:00"),
        ("2024-05-31T14:03:10.250000Z", "2024-05-31T14:03:10Z"),
        ("20240531140310-05'00'", "2024-05-31T14:03:10-05:00"),
        ("2024-05-31T14:03", "2024-05-31T14:03:00"),
        ("1950", "1950"),
        ("1950:06:00 00:00:00", "1950-06"),
        ("0000:00:00 00:00:00", None),
        ("    :  :     :  :  ", None),
        ("2024:13:01 00:00:00", None),
    ],
)
def test_dates_become_iso(stated, taken):
    assert cleaned(taken=[stated]).get("taken") == taken
