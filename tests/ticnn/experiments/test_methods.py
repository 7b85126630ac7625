"""The parts that the experiments' figures rest on."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from model.training.seeds import seeded
from ticnn.experiments import digit_networks, mnist
from ticnn.experiments.exact_scores import ns_scores
from ticnn.experiments.firing_counts import FiringCounts, thresholds
from ticnn.experiments.photo_sets import distortion
from ticnn.experiments.supervised import accuracy, batch_indices, cut_tenfold


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.mark.parametrize("side", [28, 42])
def test_the_five_digit_networks_are_of_one_size(side):
    networks = [digit_networks.build(name, side, 64, "RTS", 2) for name in digit_networks.METHODS]
    sizes = [sum(weights.numel() for weights in network.parameters()) for network in networks]
    assert sizes[1] == 64 * 82 + 64 * (64 * 49 + 1) + 10 * (64 * {28: 4, 42: 25}[side] + 1)
    assert max(sizes) < 1.1 * min(sizes)
    digits = torch.rand(2, 1, side, side)
    random = [not torch.equal(network(digits), network(digits)) for network in networks]
    assert random == [name == "ticnn" for name in digit_networks.METHODS]


def test_a_scale_invariant_unit_answers_to_its_pattern_at_other_sizes():
    def ring(side, radius):
        steps = torch.arange(side) - side // 2
        return (-((steps[:, None].hypot(1.0 * steps) / radius - 1) ** 2) * 8).exp()[None, None]

    layer = digit_networks.ScaleInvariantConv2d(1, 1, 9, bias=False)
    layer.weight.data = ring(9, 3) - ring(9, 3).mean()
    for radius in 1.5, 4.76:
        maps = layer(ring(29, radius))
        plain = functional.conv2d(ring(29, radius), layer.weight)
        assert divmod(int(maps.argmax()), 21) == (10, 10)
        assert maps.max() > 2 * plain.max()
        assert (maps >= plain - 1e-5).all()


def test_the_spatial_transformer_starts_as_the_identity_and_can_learn():
    layer = digit_networks.SpatialTransformer(28, 4)
    digits = torch.rand(3, 1, 28, 28)
    torch.testing.assert_close(layer(digits), digits)
    (layer(digits) * torch.rand(28, 28)).sum().backward()
    assert layer.locate[-1].bias.grad.abs().min() > 0


@pytest.mark.parametrize(
    ("kinds", "side", "degrees", "lengths", "reach"),
    [
        ("R", 28, 90, (1, 1), 0),
        ("S", 28, 0, (0.7, 1.2), 0),
        ("T", 42, 0, (1, 1), 7),
        ("RTS", 42, 45, (0.7, 1.2), 7),
    ],
)
def test_distorted_digits_span_the_papers_ranges(kinds, side, degrees, lengths, reach):
    bar = torch.zeros(600, 1, 28, 28)
    bar[..., 12:16, 4:24] = 255
    ink = mnist.distorted(bar, kinds)[:, 0]
    assert ink.shape[1:] == (side, side)
    steps = torch.arange(side) - (side - 1) / 2
    mass = ink.sum(dim=(1, 2))
    places = steps + 1j * steps[:, None]
    centres = (ink * places).sum(dim=(1, 2)) / mass
    angles = (ink * (places - centres[:, None, None]) ** 2).sum(dim=(1, 2)).angle().rad2deg() / 2
    sizes = (mass / 80).sqrt()
    assert [angles.min(), angles.max()] == pytest.approx([-degrees, degrees], abs=2)
    assert [sizes.min(), sizes.max()] == pytest.approx(lengths, abs=0.04)
    assert [centres.real.min(), centres.imag.max()] == pytest.approx([-reach, reach], abs=0.1)


def test_distorted_photos_span_the_papers_ranges():
    drawn_warps = [distortion("RTS") for _ in range(500)]
    for part, bounds in ("degrees", [-45, 45]), ("scale", [0.7, 1.5]), ("shift", [-0.2, 0.2]):
        values = torch.cat([getattr(warps, part) for warps in drawn_warps])
        assert [values.min(), values.max()] == pytest.approx(bounds, 0.03)
    only = distortion("T")
    assert (float(only.degrees), only.scale.tolist()) == (0, [[1, 1]])


def test_the_rate_is_cut_where_the_paper_cuts_it():
    rate = cut_tenfold(mnist.FULL.cut_every)
    steps = 0, 49_999, 50_000, 100_000, 149_999
    assert [rate(step / 150_000) for step in steps] == pytest.approx([1, 1, 0.1, 0.01, 0.01])


def test_an_epoch_shows_every_sample_once():
    first, second = (
        torch.cat([batch_indices(12, 4, 0, 3 * e + s) for s in range(3)]) for e in (0, 1)
    )
    assert sorted(first.tolist()) == sorted(second.tolist()) == list(range(12))
    assert not torch.equal(first, second)


def test_accuracy_by_hand_and_a_tie_is_not_right():
    network = torch.nn.Linear(7, 7, bias=False)
    network.weight.data = torch.eye(7)
    scores = torch.cat([torch.arange(7.0).expand(3, 7), torch.zeros(1, 7)])
    assert accuracy(network, [(scores, torch.tensor([6, 2, 1, 0]))]) == (25, 50)


def test_the_invariance_score_by_hand():
    """Of 200 inputs, a unit fires on 3. The best can keep that up; by chance it scores 1."""
    values = torch.rand(200, 1, 10)
    values[:, :, 5:] = 0  # dead units
    limits = thresholds(([row] for row in values), firing=3)
    assert (values[:, 0] > limits[0]).sum(dim=0).tolist() == [3] * 5 + [0] * 5
    counts = FiringCounts.of(limits)
    for row in values:
        steady = row.expand(4, 10)
        counts.add([row], [[steady], [steady * torch.tensor([[1], [0], [0], [0]])], [0 * steady]])
    assert counts.scores(200) == [pytest.approx([200 / 3, 50 / 3, 0])]


@given(st.integers(0, 1000))
def test_streamed_distractors_score_as_one_exact_search(number):
    with seeded(number):
        vectors = torch.randn(3, 4).repeat_interleave(4, dim=0) + 0.5 * torch.randn(12, 4)
        vectors = functional.normalize(torch.cat([vectors, torch.randn(20, 4)]))
    queries = vectors[:12]
    groups = np.arange(32) // 4
    found = ns_scores(queries, groups[:12].astype(str), (queries @ vectors[12:].T).topk(4).values)
    for case, count in ("alone", 12), ("distractors", 32):
        nearest = torch.cdist(queries, vectors[:count]).argsort()[:, :4].numpy()
        assert found[case] == (groups[nearest] == groups[:12, None]).sum(axis=1).tolist()
