import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from indexer.collection import Collection
from indexer.evaluation.run import EvaluationOptions
from indexer.ingest.job import JobOptions
from indexer.search.fusion import OTHER_COLOUR, OTHER_PHOTO, SAME_COLOUR, fuse
from indexer.search.options import SearchOptions
from indexer.search.rerank import DEPTH
from indexer.search.types import Hit, Match
from model.imaging import Box
from tests.model.test_images import oriented
from tests.support.pictures import drawing, encode, jpeg, write

RERANK, VERIFIED = SearchOptions(rerank=True), SearchOptions(verified_only=True)
LARGE = drawing(50, (1200, 900))


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    with Collection(tmp_path_factory.mktemp("shelf")) as collection:
        for seed in range(DEPTH + 4):
            collection.add(jpeg(seed), str(seed))
        collection.add(oriented(LARGE, 6, "JPEG"), "large")
        yield collection


@pytest.fixture
def default_collection(tmp_path):
    with Collection(tmp_path / "collection") as collection:
        yield collection


def bounds(outline):
    return [*np.min(outline, axis=0), *np.max(outline, axis=0)]


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: image,
        ImageOps.mirror,
        ImageOps.flip,
        lambda image: image.rotate(90, expand=True),
    ],
)
def test_a_crop_is_outlined_in_the_originals_upright_pixels(shelf, edit):
    crop = edit(LARGE.crop((300, 200, 1000, 800)))
    best = shelf.search(encode(crop), RERANK)[0]
    assert (best.image.name, best.match.verified) == ("large", True)
    assert bounds(best.match.outline) == pytest.approx([300, 200, 1000, 800], abs=8)
    assert bounds(best.match.query_outline) == pytest.approx([0, 0, *crop.size], abs=8)


def test_a_box_finds_what_is_in_it(shelf):
    both = Image.new("RGB", (700, 300))
    both.paste(drawing(3), (10, 30))
    both.paste(ImageOps.mirror(drawing(4)), (360, 50))
    for box, name in ((10, 30, 330, 270), "3"), ((360, 50, 680, 290), "4"):
        (hit,) = shelf.search(oriented(both, 8, "JPEG"), VERIFIED, box=Box(*box))
        assert hit.image.name == name
        assert bounds(hit.match.query_outline) == pytest.approx(box, abs=4)


def test_an_absent_object_has_no_verified_match(shelf):
    assert [shelf.search(jpeg(seed), VERIFIED) for seed in range(100, 106)] == [[]] * 6


def test_candidates_past_the_depth_are_marked_and_scores_stay_cosines(shelf):
    plain, hits = (shelf.search(jpeg(0), SearchOptions(99, rerank=flag)) for flag in (False, True))
    assert sum(hit.match is None and "nearest" in hit.unchecked for hit in hits) == 5
    assert {hit.image.id: hit.score for hit in hits} == {hit.image.id: hit.score for hit in plain}
    assert [hit.fused_score for hit in hits] == sorted(
        (hit.fused_score for hit in hits), reverse=True
    )


def product(colour, seed):
    """One print, on a shirt of some colour."""
    image = Image.new("RGB", (400, 400), "#d8d8d8")
    ImageDraw.Draw(image).rounded_rectangle((40, 30, 360, 370), 40, colour)
    image.paste(drawing(seed, (200, 200)), (100, 100))
    return image


@pytest.mark.parametrize(("seed", "own"), [(0, "#b02a2a"), (1, "#b02a2a"), (2, "#202020")])
def test_the_right_colour_comes_before_a_better_view_of_another(default_collection, seed, own):
    for colour in "#2a4fa8", "#3c8a45", "#d0752a", "#808080", "#f4f4f4":
        default_collection.add(encode(product(colour, seed)), colour)
    tilted = product(own, seed).rotate(25, Image.Resampling.BICUBIC, fillcolor="#d8d8d8")
    default_collection.add(encode(tilted.resize((300, 230))), own)
    hits = default_collection.search(encode(product(own, seed)), RERANK)
    assert hits[0].image.name == own
    assert hits[0].match.inliers < max(hit.match.inliers for hit in hits)


def disc(seed, background):
    image, shape = Image.new("RGB", (400, 400), background), Image.new("L", (300, 300))
    ImageDraw.Draw(shape).ellipse((0, 0, 300, 300), 255)
    image.paste(drawing(seed, shape.size), (50, 50), shape)
    return image


@pytest.mark.parametrize("table", ["#8a5a2b", "#203040", "#3c8a45"])
def test_another_background_is_not_another_colour(default_collection, table):
    default_collection.add(encode(disc(0, "white")), "catalogue shot")
    for seed in range(1, 6):
        default_collection.add(encode(disc(seed, table)))
    snapshot = disc(0, table).rotate(30, Image.Resampling.BICUBIC, fillcolor=table)
    first = default_collection.search(encode(snapshot), RERANK)[0]
    assert first.image.name == "catalogue shot"
    assert first.match.print_gap < SAME_COLOUR < OTHER_COLOUR < first.match.colour_gap


def test_other_colours_of_a_product_come_before_other_products(default_collection):
    for colour, seed in ("#b02a2a", 0), ("#2a4fa8", 0), ("#b02a2a", 1), ("#b02a2a", 2):
        default_collection.add(encode(product(colour, seed)), f"{colour} {seed}")
    hits = default_collection.search(encode(product("#b02a2a", 0).resize((300, 320))), RERANK)
    assert [hit.image.name for hit in hits[:2]] == ["#b02a2a 0", "#2a4fa8 0"]


def test_a_recoloured_print_stays_behind_a_view_that_cannot_be_verified():
    query, *others = np.eye(3, dtype=np.float32)
    recoloured = Match(True, 300, colour_gap=0.4, print_gap=0.4)
    hits = [
        Hit(None, 0.8, 0.8 * query + 0.6 * other, match)
        for other, match in zip(others, (recoloured, Match(False, 0)), strict=True)
    ]
    assert fuse(query, hits).argmax() == 1


@pytest.mark.parametrize("seed", range(3))
def test_a_crop_finds_its_original_before_a_closer_view_of_its_subject(default_collection, seed):
    original = drawing(seed, (640, 480), 200)
    default_collection.add(encode(original), "original")
    corners = 120, 85, 160, 390, 490, 365, 530, 110
    closer = original.transform((640, 480), Image.Transform.QUAD, corners, Image.Resampling.BICUBIC)
    default_collection.add(encode(closer), "closer")
    for other in range(10, 14):
        default_collection.add(jpeg(other))
    first, second, *_ = default_collection.search(
        encode(original.crop((135, 100, 505, 377))), RERANK
    )
    assert (first.image.name, second.image.name) == ("original", "closer")
    assert first.score < second.score


def test_a_shared_watermark_does_not_make_a_copy(default_collection):
    def marked(image):
        image.paste(drawing(9, (640, 60), 80), (0, 420))
        return encode(image)

    default_collection.add(marked(Image.new("RGB", (640, 480), "white")))
    default_collection.add(marked(drawing(1, (640, 480), 200)))
    hits = default_collection.search(marked(drawing(2, (640, 480), 200)), VERIFIED)
    assert [hit.match.exact_share < OTHER_PHOTO for hit in hits] == [True, True]


def test_objects_without_texture_are_still_found(default_collection):
    for shade in range(0, 250, 50):
        default_collection.add(encode(Image.new("RGB", (64, 48), (shade, 80, 90))))
    query = encode(Image.new("RGB", (50, 50), (60, 80, 90)))
    plain, hits = (
        default_collection.search(query, SearchOptions(2, rerank=f)) for f in (False, True)
    )
    assert hits[0].image == plain[0].image == default_collection.get(2)
    assert [hit.match.verified for hit in hits] == [False, False]


def test_features_are_kept_and_an_offline_original_is_marked(either, tmp_path):
    either.index([write(tmp_path / "used", {"a.jpg": 0})])
    either.search(jpeg(0), RERANK)
    either.index([write(tmp_path / "ahead", {"a.jpg": 0})], JobOptions(local_features=True))
    either.index([write(tmp_path / "never", {"a.jpg": 0})])
    for folder in ("used", "ahead", "never"):
        shutil.rmtree(tmp_path / folder)
    used, ahead, never = either.search(jpeg(0), RERANK)
    assert (used.match.verified, ahead.match.verified, never.match) == (True, True, None)
    assert "out of reach" in never.unchecked
    either.add(jpeg(1), "used/a.jpg", replace=True)
    assert [hit.image.name for hit in either.search(jpeg(1), VERIFIED)] == ["used/a.jpg"]


def test_edited_copies_of_real_photos_find_their_original(default_collection, data):
    default_collection.index(sorted((data / "ukbench").iterdir())[:120])
    result = default_collection.evaluate(EvaluationOptions("transforms", rerank=True, sample=8))
    assert {edit.kind for edit in result.edits} >= {
        "turn",
        "mirror",
        "crop",
        "caption",
        "recompress",
    }
    assert result.recall_at_1 >= 0.95
