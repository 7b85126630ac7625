"""The compiled loops give what their definitions say, and are compiled once."""

import os
import subprocess
import sys
from functools import partial

import cv2
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from indexer.search.verify import geometry
from indexer.search.votes import segment
from model.compiled import compiled
from model.features import detector, gradients, pyramid, quantiser
from tests.support.paths import ROOT

LOOPS = [
    (detector, "_find_peaks"),
    (geometry, "_compare_with_seeds"),
    (gradients, "_pool"),
    (pyramid, "_sample"),
    (quantiser, "_decode"),
    (quantiser, "_sign"),
    (segment, "_pair_up"),
]


@pytest.fixture(params=["compiled", "interpreted"])
def rng(request, monkeypatch):
    """Run by Python, a loop has its bounds checked."""
    if request.param == "interpreted":
        for module, name in LOOPS:
            monkeypatch.setattr(module, name, getattr(module, name).__wrapped__)
    return np.random.default_rng(0)


def noise(rng, height, width):
    return pyramid.Pyramid(rng.integers(0, 256, (height, width), np.uint8))


def peaks_by_definition(levels):
    """Rows of level, y and x."""
    around = sliding_window_view(levels, (3, 3), axis=(1, 2))
    xx = around[..., 1, :] @ [1, -2, 1]
    yy = around[..., :, 1] @ [1, -2, 1]
    xy = [1, 0, -1] @ around @ [1, 0, -1] / 4
    sigmas = np.array([pyramid.level_sigma(level) for level in range(len(levels))])
    responses = np.abs(xx * yy - xy**2) * sigmas[:, None, None] ** 4
    cubes = sliding_window_view(responses, (3, 3, 3))
    rivals = np.maximum(cubes[..., 1, :, :].max(axis=(3, 4)), cubes[..., 1, 1].max(axis=3))
    return np.argwhere(cubes[..., 1, 1, 1] >= rivals.clip(detector.WEAKEST)) + np.array([1, 2, 2])


@pytest.mark.parametrize("shape", [(8, 60), (60, 8), (41, 75)])
def test_the_peaks_are_the_maxima_over_place_and_scale(rng, shape):
    (levels, *_) = noise(rng, *shape).octaves
    found = np.empty((levels.size, 10), np.float32)
    count = detector._find_peaks(levels, detector._NORMALISERS, found)
    assert count > 3
    assert sorted(found[:count, 2::-1].tolist()) == peaks_by_definition(levels).tolist()


def test_patches_are_bilinear_samples_and_repeat_the_edge(rng):
    picture = noise(rng, 30, 47)
    frames = rng.uniform([-5, -5, 1.2, 0], [52, 35, 1.9, 6.3], (20, 4)).astype(np.float32)
    patches = picture.patches(frames, 5, 2.0)
    for (x, y, sigma, angle), patch in zip(frames, np.moveaxis(patches, 2, 0), strict=True):
        steps = np.arange(-2, 3) * 2 * sigma
        places = x + 1j * y + (steps + 1j * steps[:, None]) * np.exp(1j * angle)
        maps = places.real.astype(np.float32), places.imag.astype(np.float32)
        image = picture.octaves[0][0]
        expected = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        assert patch == pytest.approx(expected, abs=0.5)


def test_a_histogram_pools_each_gradient_into_near_directions_and_cells(rng):
    picture = noise(rng, 60, 60)
    frames = np.array([[30, 30, 1.5, 0.4], [2, 50, 4, 3]], np.float32)
    patches = picture.patches(frames, gradients.SIDE, gradients.STEP)
    slopes = patches[1:-1, 2:] - patches[1:-1, :-2] + 1j * (patches[2:, 1:-1] - patches[:-2, 1:-1])
    turned = slopes[..., None] * np.exp(-2j * np.pi * np.arange(8) / 8)
    strengths = (turned.real - gradients.WIDTH * np.abs(turned)).clip(0)
    sums = np.einsum("yxnd,yr,xc->ndrc", strengths, gradients._SHARES, gradients._SHARES)
    shares = sums.reshape(2, -1) / sums.sum(axis=(1, 2, 3))[:, None]
    assert gradients.histograms(picture, frames) == pytest.approx(np.sqrt(shares), abs=1e-4)


def test_codes_keep_the_order_of_bits_that_collections_hold(rng):
    shipped = quantiser.shipped()
    descriptors = (rng.normal(size=(12, 64)) / 8).astype(np.float32)
    cells, signatures = shipped.encode(descriptors)
    residuals = shipped.residuals(descriptors, cells)
    bits = residuals @ shipped.planes > 0
    assert signatures.astype("<u8").tobytes() == np.packbits(bits).tobytes()
    expected = descriptors - residuals + (2.0 * bits - 1) @ shipped.decoder
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert shipped.decode(cells, signatures) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("points", [0, 1, 900])
def test_a_segment_finds_the_near_signatures_of_each_probed_cell(rng, points):
    def signatures(count):  # a quarter of the bits are set, so that some pairs are near
        return np.bitwise_and(*rng.integers(0, 2**64, (2, count), np.uint64))

    stored_cells = np.sort(rng.integers(5, 300, points, np.uint32))
    filled, starts = np.unique(stored_cells, return_index=True)
    starts = np.append(starts, points).astype(np.uint32)
    lists = segment.Segment(None, None, signatures(points), None, filled, starts)
    cells = np.sort(rng.integers(0, 310, 20, np.uint32)).repeat(4)
    ours = signatures(len(cells))
    is_compared = cells[:, None] == stored_cells
    bits = np.bitwise_count(ours[:, None] ^ lists.signatures)
    pairs = np.nonzero(is_compared & (bits <= segment.FARTHEST))
    assert len(pairs[0]) > 20 or points < 900
    assert np.array_equal(lists.near(cells, ours, is_compared.sum()), [*pairs, bits[pairs]])


def test_the_consistent_matches_share_a_turn_a_zoom_and_a_shift(rng):
    ours = rng.uniform([0, 0, 2, 0], [300, 300, 4, 6], (30, 4))
    places = (ours[:, 0] + 1j * ours[:, 1]) * 1.5 * np.exp(2j) + 700
    theirs = np.column_stack([places.real, places.imag, ours[:, 2] * 1.5, ours[:, 3] + 2])
    theirs[0, 0] += 3000
    theirs[1, 2] *= 2
    theirs[2, 3] += 0.7
    matches = geometry._Matches(*(each.astype(np.float32) for each in (ours, theirs, np.ones(30))))
    assert sorted(geometry._consistent(matches)) == list(range(3, 30))


def test_a_second_process_takes_the_code_from_the_cache_unless_that_is_damaged(tmp_path):
    (tmp_path / "loops.py").write_text(
        "from model.compiled import compiled\n@compiled\ndef twice(x):\n    return 2 * x\n"
    )
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_DEBUG_CACHE": "1"}
    environment["NUMBA_CACHE_DIR"] = str(tmp_path)
    command = [sys.executable, "-c", "import loops; assert loops.twice(4) == 8"]
    run = partial(subprocess.check_output, command, cwd=tmp_path, env=environment, text=True)
    assert "data saved" in run()
    assert "data loaded" in run()
    (code,) = tmp_path.rglob("*.nbc")
    for length in (100, 0):
        os.truncate(code, length)
        assert "data loaded" not in run()


def test_a_loop_runs_where_no_folder_can_be_written(monkeypatch):
    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr("tempfile.TemporaryFile", refuse)  # by which numba tries each folder
    assert compiled(lambda x: 3 * x)(4) == 12
