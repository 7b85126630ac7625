"""Which copy is proposed as the keeper, and why."""

import io
import json

import pytest
from PIL import ExifTags, Image, ImageFilter, ImageOps

from benchmarks.copies import saved
from tests.support.copies import add, names, photo, proposed, sprite

ORIGINAL = saved(photo(5), quality=88)
WORSE = {
    "a poor enlargement": (lambda p: saved(p.resize((640, 480)), quality=20), "enlarged"),
    "a fine enlargement": (lambda p: saved(p.resize((480, 360)), "PNG"), "enlarged"),
    "a stretched one": (lambda p: saved(p.resize((320, 320)), quality=90), "stretched"),
    "a squeezed one": (lambda p: saved(p.resize((384, 216)), "PNG"), "stretched"),
    "a turned enlargement": (
        lambda p: saved(p.resize((400, 300)).rotate(90, expand=True)),
        "enlarged",
    ),
    "a reduction": (lambda p: saved(p.resize((200, 150)), "PNG"), "less detail"),
    "a crop": (lambda p: saved(p.crop((20, 16, 300, 230)), "PNG"), "trimmed"),
    "a grey one": (lambda p: saved(p.convert("L"), "PNG"), "grey"),
    "a framed one": (lambda p: saved(ImageOps.expand(p, 24, "white"), "PNG"), "bars or a frame"),
    "a brightened one": (
        lambda p: saved(p.point(lambda v: v * 1.1), quality=95),
        "more compressed",
    ),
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
    assert proposed(collection) == {"copy": "original"}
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
    twins = {i.name: m.same_bytes_as for i, m in zip(group.images, group.members, strict=True)}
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
    collection.add(saved(large.resize((2800, 2100)), quality=90), "blown up")
    collection.add(saved(large.resize((2000, 1500)), quality=90), "reduced")
    collection.add(saved(large, "BMP"), "original")
    assert proposed(collection) == {"blown up": "original", "reduced": "original"}


@pytest.mark.parametrize("folder", ["masters", "enlarged"])
def test_no_original_is_proposed_in_favour_of_its_copy(collection, data, folder):
    truth = json.loads((data / "cases" / folder / "truth.json").read_text())
    collection.index([data / "cases" / folder])
    groups = {frozenset(name.partition("/")[2] for name in group) for group in names(collection)}
    assert groups == {frozenset(pair.values()) for pair in truth["pairs"]}
    assert not {f"{folder}/{pair['keep']}" for pair in truth["pairs"]} & proposed(collection).keys()


@pytest.mark.parametrize(("factor", "kind"), [(2, "PNG"), (2.5, "GIF"), (8, "JPEG")])
def test_an_enlarged_sprite_never_replaces_its_original(collection, factor, kind):
    enlarged = sprite(1).resize([int(32 * factor)] * 2, Image.Resampling.NEAREST)
    add(collection, enlarged=saved(enlarged, kind), original=sprite(1))
    assert "original" not in proposed(collection)
    assert factor != 2 or proposed(collection) == {"enlarged": "original"}


def test_without_evidence_both_stay_until_the_user_chooses(collection):
    soft = photo(5).filter(ImageFilter.GaussianBlur(2))
    add(collection, large=saved(soft, "WEBP"), small=saved(soft.resize((240, 180)), "WEBP"))
    (group,) = collection.duplicates().groups
    assert (group.copies, group.bytes_to_gain) == ([], 0)
    assert group.members[1].reason == "Nothing shows whether it or the keeper is the original."
    collection.copies.choose(collection.named("large").id)
    assert proposed(collection) == {"small": "large"}


def test_a_chosen_crop_leaves_its_group_whole_and_the_original_kept(collection):
    whole = photo(5)
    add(collection, whole=whole, left=whole.crop((0, 0, 250, 240)))
    add(collection, right=whole.crop((70, 0, 320, 240)))
    collection.copies.choose(collection.named("left").id)
    (group,) = collection.duplicates().groups
    assert [image.name for image in group.images] == ["left", "whole", "right"]
    assert group.members[1].holds == ["more of the scene"]
    assert proposed(collection) == {"right": "whole"}


def test_a_coloured_frame_does_not_make_a_grey_picture_coloured(collection):
    original = photo(5).convert("L").convert("RGB")
    add(collection, framed=saved(ImageOps.expand(original, 21, "#d8a860")), original=original)
    assert proposed(collection) == {"framed": "original"}


def test_a_file_that_is_better_in_one_respect_stays(collection):
    add(collection, grey=photo(5, (640, 480)).convert("L"))
    add(collection, colour=photo(5, (640, 480)).resize((320, 240)))
    assert (len(names(collection)), proposed(collection)) == (1, {})
