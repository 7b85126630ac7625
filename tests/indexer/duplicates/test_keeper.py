"""Which copy is proposed as the keeper, and why."""

import io

import pytest
from PIL import ExifTags, Image, ImageOps

from benchmarks.copies import saved
from tests.support.copies import names, photo

ORIGINAL = saved(photo(5), quality=88)
WORSE = {
    "a poor enlargement": (lambda p: saved(p.resize((640, 480)), quality=20), "enlarged"),
    "a fine enlargement": (lambda p: saved(p.resize((480, 360)), "PNG"), "enlarged"),
    "a reduction": (lambda p: saved(p.resize((200, 150)), "PNG"), "less detail"),
    "a crop": (lambda p: saved(p.crop((20, 16, 300, 230)), "PNG"), "trimmed"),
    "a grey one": (lambda p: saved(p.convert("L"), "PNG"), "grey"),
    "a framed one": (lambda p: saved(ImageOps.expand(p, 24, "white"), "PNG"), "bars or a frame"),
    "a recompressed one": (lambda p: saved(p, quality=40), "more compressed"),
    "one saved again": (lambda p: saved(ImageOps.mirror(p), quality=93), "more compressed"),
}


@pytest.mark.parametrize("kind", WORSE)
def test_the_original_is_kept(collection, kind):
    edit, drawback = WORSE[kind]
    copy = edit(Image.open(io.BytesIO(ORIGINAL)))
    collection.add(copy, "copy")
    collection.add(ORIGINAL, "original")
    (group,) = collection.duplicates().groups
    assert [(member.image.name, member.keep) for member in group.members] == [
        ("original", True),
        ("copy", False),
    ]
    assert drawback in group.members[1].drawbacks
    assert group.bytes_to_gain == len(copy)


def test_a_soft_original_is_no_enlargement_of_its_reduction(collection, data):
    collection.add((data / "cases/borders/24.jpg").read_bytes(), "reduction")
    collection.add((data / "ukbench/ukbench00024.jpg").read_bytes(), "original")
    assert names(collection) == [["original", "reduction"]]


def test_the_reason_names_what_the_others_lack(collection):
    for kind in "a crop", "a grey one":
        collection.add(WORSE[kind][0](Image.open(io.BytesIO(ORIGINAL))), kind)
    original = collection.add(ORIGINAL, "original").image
    collection.add(ORIGINAL, "twin")
    (group,) = collection.duplicates().groups
    assert (group.kind, group.reason) == ("near", "It is uncropped and is in colour.")
    twins = {member.image.name: member.same_bytes_as for member in group.members}
    assert twins == {"original": None, "twin": original.id, "a crop": None, "a grey one": None}


def test_the_file_that_kept_its_exif(collection):
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "X100"
    collection.add(saved(photo(5)), "stripped")
    collection.add(saved(photo(5), exif=exif), "camera")
    assert names(collection) == [["camera", "stripped"]]
    assert collection.duplicates().groups[0].reason == "It has the most metadata."


def test_detail_beyond_the_resolution_of_the_comparison(collection):
    large = photo(5, (2400, 1800))
    collection.add(saved(large.resize((2000, 1500)).resize((2800, 2100)), quality=90), "blown up")
    collection.add(saved(large, quality=90), "original")
    assert names(collection) == [["original", "blown up"]]
