"""An id and its metadata stay with their picture, whatever happens to its file."""

import shutil

import pytest
from PIL import Image, ImageDraw, ImageOps

from indexer.ingest.likeness import is_same_picture
from model.imaging import Decoder
from tests.support.jobs import archive, counts, edited, names
from tests.support.media import pdf
from tests.support.pictures import drawing, encode, jpeg, write
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions

PLAIN = JobOptions(local_features=False)


def stamped(picture):
    ImageDraw.Draw(picture).rectangle((20, 170, 200, 220), "red")
    return picture


EDITS = {
    "halved": lambda picture: picture.reduce(2),
    "grey": ImageOps.grayscale,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "straightened": lambda picture: picture.rotate(4, Image.Resampling.BICUBIC),
    "cropped": lambda picture: picture.crop((60, 20, 280, 200)),
    "mirrored crop": lambda picture: ImageOps.mirror(picture).crop((0, 0, 260, 200)),
    "stamped": stamped,
}


def thumbnail(picture):
    return Decoder().decode(encode(picture, quality=70)).thumbnail()


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_is_the_same_picture_and_another_is_not(edit):
    after = thumbnail(EDITS[edit](drawing(1)))
    assert [is_same_picture(thumbnail(drawing(seed)), after) for seed in (1, 2)] == [True, False]


def test_plain_pictures_go_by_their_colour():
    red, darker, blue = (Image.new("RGB", (99, 99), c) for c in ("#e00", "#d80000", "#00e"))
    others = darker, blue, drawing(0)
    verdicts = [is_same_picture(thumbnail(red), thumbnail(other)) for other in others]
    assert verdicts == [True, False, False]


@pytest.fixture
def root(either, tmp_path):
    folder = write(tmp_path / "p", {"a.jpg": 0, "b.jpg": 1})
    either.index([folder], PLAIN)
    either.update_metadata(1, {"sku": "7"})
    return folder


def test_another_picture_under_a_name_is_a_new_image_and_the_old_one_can_return(either, root):
    assert counts(either.index([write(root, {"a.jpg": edited(0)})])) == (0, 1, 1, 0)
    assert either.named("p/a.jpg").metadata == {"sku": "7"}
    result = either.index([write(root, {"a.jpg": 5})])
    assert (counts(result), "another picture" in result.warnings[0].reason) == ((1, 0, 1, 1), True)
    assert (either.named("p/a.jpg").id, either.named("p/a.jpg").metadata) == (3, {})
    assert either.index([write(root, {"back.jpg": edited(0)})]).restored == 1
    assert (either.get(1).name, either.get(1).metadata) == ("p/back.jpg", {"sku": "7"})


def test_an_exclusion_is_of_a_picture_and_not_of_its_name(either, root):
    either.delete(1, exclude=True)
    assert either.index([write(root, {"a.jpg": edited(0)})]).excluded == 1
    assert either.index([write(root, {"a.jpg": 5})]).added == 1
    assert (either.named("p/a.jpg").id, either.named("p/a.jpg").metadata) == (3, {})


def test_a_deleted_image_of_a_source_returns_as_it_was(either, root):
    before = either.get(1)
    either.delete(1)
    assert (names(either), either.excluded()) == (["p/b.jpg"], [])
    assert (either.rescan().restored, either.get(1)) == (1, before)


def found(collection, **options):
    hits = collection.search(jpeg(0), SearchOptions(rerank=False, **options))
    return sorted(hit.image.name for hit in hits)


def test_an_image_is_hidden_while_its_file_is_gone(either, root, tmp_path):
    either.index([write(root, {"sub/book.pdf": pdf(2, 3)})])
    before = found(either)
    (root / "a.jpg").rename(tmp_path / "a.jpg")
    (root / "sub").rename(tmp_path / "sub")
    assert (either.rescan(JobOptions(dry_run=True)).missing, found(either)) == (2, before)
    assert (either.rescan().missing, either.rescan().missing) == (2, 0)
    assert found(either) == found(either, exact=True) == ["p/b.jpg"]
    assert [image.missing for image in either.images()] == [True, False, True, True]
    assert (either.describe().missing, either.check().ok) == (3, True)
    (tmp_path / "a.jpg").rename(root / "a.jpg")
    (tmp_path / "sub").rename(root / "sub")
    either.rescan()
    assert (found(either), either.get(1).metadata) == (before, {"sku": "7"})
    assert not any(image.missing for image in either.images())


def test_an_unmounted_or_damaged_source_stays_searchable(collection, tmp_path):
    members = [(f"{number}.jpg", jpeg(number)) for number in range(3)]
    tar = archive(tmp_path / "t.tar", members)
    collection.index([write(tmp_path / "p", {"a.jpg": 0}), tar], PLAIN)
    shutil.rmtree(tmp_path / "p")
    (tmp_path / "p").mkdir()
    tar.write_bytes(tar.read_bytes()[:30_000])
    assert (collection.rescan().missing, len(found(collection))) == (0, 4)
    archive(tar, members[:2])
    assert (collection.rescan().missing, len(found(collection))) == (1, 3)
