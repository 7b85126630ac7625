"""Naming every stored object in one photo, and counting its units."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw

import ticnn
from benchmarks.shelves import counted, tally
from indexer.search.verify.outlines import similarity
from tests.support.pictures import drawing, encode, jpeg
from ticnn.types.detections import Unit

PLACES = {seed: (40 + seed % 4 * 340, 30 + seed // 4 * 300) for seed in range(12)}


def pasted(size, pictures, scale=0.5):
    """A wall with each picture at its top left corner."""
    wall = Image.new("RGB", size, "#b8b0a0")
    for corner, picture in pictures.items():
        wall.paste(picture.resize([round(side * scale) for side in picture.size]), corner)
    return wall


def carton(seed):
    """Narrow, so that its catalogue shot is mostly white."""
    return drawing(seed, (330, 330), 200).crop((0, 0, 120, 330))


def recoloured(image):
    return Image.merge("RGB", image.split()[::-1])


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    with ticnn.Collection(tmp_path_factory.mktemp("gallery")) as collection:
        for seed in range(14):
            collection.add(jpeg(seed), str(seed), {"room": seed % 2, "work": seed})
        collection.add(drawing(0).rotate(8).crop((15, 15, 305, 225)), "0 again", {"work": 0})
        collection.add(
            encode(drawing(3).resize((288, 216)), quality=70), "3 saved again", {"work": 3}
        )
        collection.add(recoloured(drawing(13)), "13 recoloured")
        shot = Image.new("RGB", (360, 360), "white")
        shot.paste(carton(20), (120, 15))
        collection.add(shot, "carton")
        yield collection


def test_each_object_is_named_once_with_its_outline(gallery):
    corners = PLACES | {99: (40, 930)}  # the last is not stored
    wall = pasted((1400, 1200), {corner: drawing(seed) for seed, corner in corners.items()}, 7 / 8)
    found = gallery.detect(encode(wall))
    assert sorted(one.results[0].metadata["work"] for one in found) == list(PLACES)
    for one in found:
        x, y = PLACES[one.results[0].metadata["work"]]
        # An outline leaves out a plain margin, which a drawing may have.
        left, top = np.min(one.outline, axis=0) - (x, y)
        right, bottom = (x + 280, y + 210) - np.max(one.outline, axis=0)
        assert all(-5 < margin < 45 for margin in (left, top, right, bottom))
        assert one.units == [Unit(one.outline, one.results[0].confidence)]
    confidences = [one.results[0].confidence for one in found]
    assert confidences == sorted(confidences, reverse=True)


def test_options_choose_what_is_shown_and_change_no_confidence(gallery):
    wall = pasted((330, 130), {(0, 5): drawing(0), (170, 5): drawing(1)})

    def named(**options):
        found = gallery.detect(wall, **options)
        return sorted([(hit.name, hit.confidence) for hit in one.results] for one in found)

    views, one = named()
    assert ({name for name, _ in views}, one[0][0]) == ({"0", "0 again"}, "1")
    assert named(k=1) == named(group_by="work") == [views[:1], one]
    assert named(filter="room=1") == [one]


def test_a_grid_of_one_picture_gives_every_unit(gallery):
    corners = [(96 * column, 72 * row) for row in range(8) for column in range(10)]
    (found,) = gallery.detect(pasted((960, 576), dict.fromkeys(corners, drawing(5)), 0.3))
    middles = [np.mean(unit.outline, axis=0) // (96, 72) * (96, 72) for unit in found.units]
    assert sorted(map(tuple, middles)) == sorted(corners)


def test_neither_a_neighbour_nor_a_stored_copy_lowers_a_confidence(gallery):
    (alone,) = gallery.detect(pasted((340, 130), {(5, 5): drawing(3)}))
    (pair,) = gallery.detect(pasted((340, 130), dict.fromkeys([(5, 5), (165, 5)], drawing(3))))
    confidences = [unit.confidence for unit in pair.units]
    assert confidences == pytest.approx([alone.units[0].confidence] * 2, abs=0.02)
    assert min(confidences) > 0.95


def test_narrow_cartons_and_twins_in_another_colour_are_counted_apart(gallery):
    cartons = {(5 + 60 * number, 5): carton(20) for number in range(3)}
    twins = {(190, 5): drawing(13), (350, 5): recoloured(drawing(13))}
    units = counted(gallery, pasted((520, 175), cartons | twins))
    assert units == {"carton": 3, "13": 1, "13 recoloured": 1}


def test_a_row_seen_from_the_side_keeps_each_unit_s_shape(gallery):
    row = pasted((480, 330), {(120 * number, 0): carton(20) for number in range(4)}, 1)
    frame = np.float32([[0, 0], [480, 0], [480, 330], [0, 330]])
    slant = cv2.getPerspectiveTransform(
        frame, np.float32([[9, 9], [250, 60], [250, 210], [9, 260]])
    )
    (found,) = gallery.detect(cv2.warpPerspective(np.asarray(row), slant, (260, 270)))
    from_left = sorted(np.float32(unit.outline).tolist() for unit in found.units)
    assert len(from_left) == 4
    for number, outline in enumerate(from_left):
        upright = frame * (0.25, 1) + (120 * number, 0)
        (true,) = cv2.perspectiveTransform(np.float32([upright]), slant)
        assert similarity(np.float32(outline), true) > 0.85


def test_a_half_hidden_unit_has_the_picture_s_own_shape(gallery):
    wall = drawing(77, (180, 350))
    wall.paste(carton(20), (30, 10))
    ImageDraw.Draw(wall).rectangle((0, 150, 180, 350), "grey")
    (found,) = gallery.detect(wall, min_confidence=0.01)
    true = np.float32([[30, 10], [150, 10], [150, 340], [30, 340]])
    assert similarity(np.float32(found.outline), true) > 0.9


@pytest.mark.parametrize("size", [(1, 1), (9000, 3), (3, 9000), (64, 64)])
def test_a_blank_picture_of_any_shape_shows_nothing(gallery, size):
    assert gallery.detect(Image.new("RGB", size)) == []


def test_nothing_is_found_where_nothing_is_stored(gallery, collection):
    assert gallery.detect(jpeg(50)) == collection.detect(jpeg(0)) == []


def test_real_shelves_are_counted_by_item(data, tmp_path):
    folder = data / "shelves"
    truth = json.loads((folder / "truth.json").read_text())
    with ticnn.Collection(tmp_path) as shop:
        shop.index(folder / "catalogue", source_name="shelves", item_by="folder")
        assert counted(shop, folder / "snapshots/m3.jpg") == truth["m3.jpg"]["units"]
        whole = tally(counted(shop, folder / "snapshots/h1.jpg"), truth["h1.jpg"])
    assert whole["products_found"] >= 0.8 * whole["products"]
    assert whole["units_found"] >= 0.7 * whole["units"]
    assert whole["wrong"] == 0
