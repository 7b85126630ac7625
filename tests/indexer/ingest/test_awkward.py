"""Real files as people have them, through the job and through a query."""

import io

import pytest
from PIL import Image

from indexer.engine import Engine
from tests.support.pictures import difference
from ticnn.types.errors import BadImage, TooLarge
from ticnn.types.search_options import SearchOptions

SAME = """exif-turned.JPG exif-mirrored.jpeg exif-broken.jpg cmyk.jpg progressive.jpg really-png.jpg
phone.heic web.avif web.webp scan.tiff animated.png"""
CLEAN = dict.fromkeys(SAME.split(), "clean.png")
CLEAN |= {"grey-16bit.png": "clean-grey.png", "cutout-alpha.png": "clean-cutout.png"}


@pytest.fixture(scope="module")
def indexed(data, tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("awkward")) as collection:
        yield collection, collection.index([data / "awkward"])


@pytest.mark.parametrize(("name", "clean"), CLEAN.items())
def test_it_is_the_same_picture(indexed, data, name, clean):
    collection, _ = indexed
    ours, reference = (collection.named(f"awkward/{file}") for file in (name, clean))
    assert (ours.width, ours.height) == (reference.width, reference.height)
    thumbnails = (Image.open(io.BytesIO(collection.thumbnail(i.id))) for i in (ours, reference))
    assert difference(*thumbnails) < 4
    hits = collection.search((data / "awkward" / name).read_bytes(), SearchOptions(k=20))
    scores = {hit.image.id: hit.score for hit in hits}
    assert scores[reference.id] >= 0.98
    assert scores[ours.id] == pytest.approx(1, abs=1e-4)


def test_a_cut_off_file_is_indexed_with_a_warning(indexed):
    collection, result = indexed
    assert [warning.name for warning in result.warnings] == ["awkward/truncated.jpg"]
    assert collection.named("awkward/truncated.jpg")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("empty.jpg", "empty"), ("error-page.jpg", "web page"), ("900-megapixels.png", "300,000,000")],
)
def test_the_rest_is_refused_with_its_cause(indexed, data, name, cause):
    collection, result = indexed
    assert cause in {problem.name: problem.reason for problem in result.failed}[f"awkward/{name}"]
    with pytest.raises((BadImage, TooLarge), match=cause):
        collection.add((data / "awkward" / name).read_bytes())
