"""Detecting, describing and packing local features."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from indexer.search.verify.geometry import align, project
from model.features.foreground import foreground
from model.features.local import View, extract
from model.features.nearest import nearest, quantised
from model.features.stored import Codes, points_of, stored_features
from model.imaging import Decoder
from tests.support.pictures import drawing, encode, jpeg


def features_of(image, points=500):
    return extract(np.asarray(image), image.size, View(image.width * image.height, points))


def test_a_blob_is_found_at_its_place_and_size():
    y, x = np.indices((200, 300)) + 0.5
    blob = 40 + 180 * np.exp(-((x - 120.3) ** 2 + (y - 90.7) ** 2) / (2 * 6**2))
    found = features_of(Image.fromarray((blob + x / 8).astype(np.uint8)).convert("RGB"))
    assert found.frames[0, :3] == pytest.approx([120.3, 90.7, 6], abs=0.7)


@given(st.integers(0, 359), st.floats(0.55, 1.5), st.integers(0, 5))
def test_any_turn_and_scale_is_recovered(degrees, scale, seed):
    image = drawing(seed)
    turned = image.rotate(degrees, Image.Resampling.BICUBIC, expand=True)
    turned = turned.resize((round(turned.width * scale), round(turned.height * scale)))
    found = align(features_of(turned), features_of(image))
    middle = project(found.homography, np.array(turned.size) / 2)[0]
    assert middle == pytest.approx([160, 120], abs=2)


def test_mirroring_features_equals_describing_the_mirror_image():
    image = drawing(1, (321, 241))
    flipped = features_of(image).mirrored()
    direct = features_of(ImageOps.mirror(image))
    rows, cosines = nearest(flipped.quantised, direct.quantised)
    assert np.median(cosines) > 0.97
    assert np.median(np.abs(flipped.frames[:, :3] - direct.frames[rows, :3])) < 0.2


def test_the_integer_products_find_the_nearest_descriptor():
    ours = features_of(drawing(2), 700).descriptors
    theirs = features_of(drawing(3)).descriptors
    rows, cosines = nearest(quantised(ours), quantised(theirs))
    exact = ours @ theirs.T
    assert cosines == pytest.approx(exact.max(axis=1), abs=0.03)
    assert exact[np.arange(len(ours)), rows] == pytest.approx(exact.max(axis=1), abs=0.03)


def test_packed_features_keep_their_frames_and_stay_alike():
    features = features_of(drawing(4, (640, 480), 200))
    unpacked = Codes.from_points(points_of(Codes.of(features).to_bytes())).features((640, 480))
    assert unpacked.frames[:, :2] == pytest.approx(features.frames[:, :2], abs=0.2)
    assert unpacked.frames[:, 2] == pytest.approx(features.frames[:, 2], rel=0.03)
    assert np.cos(unpacked.frames[:, 3] - features.frames[:, 3]).min() > 0.999
    assert (unpacked.descriptors * features.descriptors).sum(axis=1).mean() > 0.85


def test_a_row_that_is_cut_or_from_another_quantiser_is_not_used():
    row = stored_features(Decoder(), jpeg(0))
    assert len(row) <= 8150  # two fit a page
    assert [points_of(bad) for bad in (row[:-1], b"\0" + row[1:], b"")] == [None] * 3


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (5000, 3), (40, 40), (3000, 130)])
@pytest.mark.parametrize("is_blank", [False, True])
def test_any_shape_of_picture_gives_features_or_none(size, is_blank):
    pixels = np.random.default_rng(0).integers(0, 1 if is_blank else 256, (*size[::-1], 3))
    row = stored_features(Decoder(), encode(Image.fromarray(pixels.astype(np.uint8)), "PNG"))
    frames = Codes.from_points(points_of(row)).features(size).frames
    assert (frames[:, :2] <= size).all()
    assert not (is_blank and len(frames))


def test_a_plain_backdrop_is_left_out_of_the_foreground():
    shot = Image.new("RGB", (400, 400), "white")
    shot.paste(drawing(0, (100, 200)), (200, 100))
    outline = foreground(np.asarray(shot))
    assert [*outline.min(axis=0), *outline.max(axis=0)] == pytest.approx(
        [0.5, 0.25, 0.75, 0.75], abs=0.02
    )
    assert foreground(np.asarray(drawing(0, shapes=400))).tolist() == [
        [0, 0],
        [1, 0],
        [1, 1],
        [0, 1],
    ]
