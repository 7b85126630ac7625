import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from indexer.engine import Engine
from indexer.evaluation.run import EvaluationOptions
from indexer.evaluation.scenes import in_screenshot, on_clutter, on_page
from model.imaging import Box
from tests.model.test_images import oriented
from tests.support.pictures import drawing, encode, jpeg, write
from ticnn.types.filters import Filter
from ticnn.types.job_options import JobOptions
from ticnn.types.search_options import SearchOptions

RERANK, VERIFIED = SearchOptions(rerank=True), SearchOptions(verified_only=True)
LARGE = drawing(50, (1200, 900))


@pytest.fixture(scope="module")
def shelf(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("shelf")) as collection:
        for seed in range(24):
            collection.add(jpeg(seed), str(seed))
        collection.add(oriented(LARGE, 6, "JPEG"), "large")
        yield collection


@pytest.fixture
def default_collection(tmp_path):
    with Engine(tmp_path / "collection") as collection:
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


def test_every_result_has_a_confidence_and_scores_stay_cosines(shelf):
    plain, hits = (shelf.search(jpeg(0), SearchOptions(99, rerank=flag)) for flag in (False, True))
    assert {hit.image.id: hit.score for hit in hits} == {hit.image.id: hit.score for hit in plain}
    confidences = [hit.confidence for hit in hits]
    assert confidences == sorted(confidences, reverse=True)
    assert confidences[0] > 0.99
    assert confidences[1] < 0.7
    assert all(hit.match is not None for hit in hits)


def test_every_true_match_up_to_k_is_checked(collection):
    for number in range(45):
        collection.add(encode(drawing(0).rotate(8 * number)), str(number), {"sku": number // 43})
    collection.add(jpeg(1), "other")
    assert len(collection.search(jpeg(0), SearchOptions(50, verified_only=True))) == 45
    grouped = collection.search(jpeg(0), SearchOptions(verified_only=True, group_by="sku"))
    assert sorted(hit.image.metadata["sku"] for hit in grouped) == [0, 1]


@pytest.mark.parametrize("around", [on_clutter, on_page, in_screenshot])
def test_a_small_grey_copy_is_found_beyond_the_descriptors_reach(either, tmp_path, around):
    """The collection's model is untrained, so only the index of local features can find it."""
    either.index([write(tmp_path / "photos", {f"{seed}.jpg": seed for seed in range(50)})])
    shutil.rmtree(tmp_path / "photos")
    grey = drawing(7).convert("L").convert("RGB")
    query = encode(around(grey, 1 / 3, np.random.default_rng(0)))
    first = either.search(query, RERANK)[0]
    assert (first.image.name, first.match.verified) == ("photos/7.jpg", True)
    others = either.search(query, SearchOptions(rerank=True, filter=Filter(prefix="photos/1")))
    assert {hit.image.name[:8] for hit in others} == {"photos/1"}
    either.delete(first.image.id)
    assert either.search(query, VERIFIED) == []


def test_a_catalogue_shot_finds_the_scenes_that_hold_it(default_collection):
    shot = default_collection.add(encode(product("#b02a2a", 0)), "shot").image
    for seed in range(6):
        scene = on_clutter(product("#b02a2a", seed // 2), 1 / 3, np.random.default_rng(seed))
        default_collection.add(encode(scene), str(seed))
    hits = default_collection.search(shot.id, SearchOptions(3, rerank=True))
    assert (hits[0].image.name, {hit.image.name for hit in hits[1:]}) == ("shot", {"0", "1"})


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
    assert hits[0].match.inliers < max(hit.match.inliers for hit in hits if hit.match)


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
    assert first.confidence > 0.9


def test_other_colours_of_a_product_come_before_other_products(default_collection):
    for colour, seed in ("#b02a2a", 0), ("#2a4fa8", 0), ("#b02a2a", 1), ("#b02a2a", 2):
        default_collection.add(encode(product(colour, seed)), f"{colour} {seed}")
    hits = default_collection.search(encode(product("#b02a2a", 0).resize((300, 320))), RERANK)
    assert [hit.image.name for hit in hits[:2]] == ["#b02a2a 0", "#2a4fa8 0"]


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
    hits = default_collection.search(marked(drawing(2, (640, 480), 200)), RERANK)
    assert [hit.match.inliers > 12 and hit.confidence < 0.5 for hit in hits] == [True, True]


def test_objects_without_texture_are_still_found(default_collection):
    for shade in range(0, 250, 50):
        default_collection.add(encode(Image.new("RGB", (64, 48), (shade, 80, 90))))
    query = encode(Image.new("RGB", (50, 50), (60, 80, 90)))
    plain, hits = (
        default_collection.search(query, SearchOptions(2, rerank=f)) for f in (False, True)
    )
    assert hits[0].image == plain[0].image == default_collection.get(2)
    assert [hit.match.verified for hit in hits] == [False, False]


@pytest.mark.parametrize("local_features", [True, False])
def test_verification_needs_no_original(either, tmp_path, local_features):
    either.index(
        [write(tmp_path / "gone", {"a.jpg": 0})], JobOptions(local_features=local_features)
    )
    shutil.rmtree(tmp_path / "gone")
    assert [hit.image.name for hit in either.search(jpeg(0), VERIFIED)] == ["gone/a.jpg"]
    either.add(jpeg(1), "gone/a.jpg", replace=True)
    assert [len(either.search(jpeg(seed), VERIFIED)) for seed in (0, 1)] == [0, 1]


@pytest.mark.slow
def test_edited_copies_of_real_photos_find_their_original(default_collection, data):
    default_collection.index(sorted((data / "ukbench").iterdir())[:120])
    result = default_collection.evaluate(EvaluationOptions("transforms", rerank=True, sample=4))
    assert {edit.kind for edit in result.edits} >= {
        "turn",
        "mirror",
        "crop",
        "caption",
        "recompress",
    }
    assert result.recall_at_1 >= 0.95
    assert min(edit.recall_at_1 for edit in result.edits) >= 3 / 4
