import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from model.checkpoint import Checkpoint
from model.layers.random_transform import RandomTransform, Warps, warp
from model.network import Network
from ticnn.types.errors import InvalidInput


def warped(rows, degrees=0.0, scale=(1.0, 1.0), shift=(0.0, 0.0)):
    warps = Warps(*(torch.tensor([part], dtype=torch.float64) for part in (degrees, scale, shift)))
    return warp(torch.tensor(rows, dtype=torch.float64)[None, None], warps)[0, 0]


@pytest.mark.parametrize(
    ("rows", "parts", "expected"),
    [
        ([[1, 2], [3, 4]], {"degrees": 90.0}, [[2, 4], [1, 3]]),
        ([[1, 2, 3], [4, 5, 6]], {"degrees": 180.0}, [[6, 5, 4], [3, 2, 1]]),
        # Not square: the middle turns rigidly, the ends are cropped, the rest is zero.
        ([[1, 2, 3, 4], [5, 6, 7, 8]], {"degrees": 90.0}, [[0, 3, 7, 0], [0, 2, 6, 0]]),
        ([[1, 2, 3, 4], [5, 6, 7, 8]], {"shift": (0.25, 0.5)}, [[0, 0, 0, 0], [0, 1, 2, 3]]),
        ([[2, 4, 6, 8]], {"shift": (0.125, 0.0)}, [[1, 3, 5, 7]]),
        ([[0, 4, 8, 12]], {"scale": (2.0, 1.0)}, [[3, 5, 7, 9]]),
        ([[0], [4], [8], [12]], {"scale": (1.0, 0.5)}, [[0], [2], [10], [0]]),
        # The turn takes the top cell to the left; scaling spreads it; the shift moves it down.
        (
            [[0, 8, 0], [0, 0, 0], [0, 0, 0]],
            {"degrees": 90.0, "scale": (2.0, 1.0), "shift": (1 / 3, 1 / 3)},
            [[0, 0, 0], [0, 0, 0], [8, 4, 0]],
        ),
    ],
)
def test_hand_computed_warps(rows, parts, expected):
    torch.testing.assert_close(warped(rows, **parts), torch.tensor(expected, dtype=torch.float64))


@given(st.floats(-180, 180), st.integers(15, 30), st.integers(15, 30))
def test_a_rotation_stays_a_rotation_on_any_shape(degrees, height, width):
    ramp = (torch.arange(width) - (width - 1) / 2).expand(height, width)
    middle = warped(ramp.tolist(), degrees)[height // 2 :, width // 2 :]
    slope = torch.stack([middle[0, 1] - middle[0, 0], middle[1, 0] - middle[0, 0]])
    angle = torch.tensor(degrees, dtype=torch.float64).deg2rad()
    torch.testing.assert_close(slope, torch.stack([angle.cos(), -angle.sin()]))


def test_gradients():
    torch.manual_seed(0)
    warps = RandomTransform().draw(2)
    maps = torch.rand(2, 2, 4, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: warp(x, warps), maps)


def test_identity_at_test_time_and_no_parameters():
    layer = RandomTransform().eval()
    maps = torch.rand(2, 3, 5, 7)
    assert layer(maps) is maps
    assert not layer.state_dict()


def test_each_image_has_its_own_warp_and_its_channels_share_it():
    torch.manual_seed(0)
    out = RandomTransform()(torch.rand(9, 9).expand(2, 3, 9, 9))
    assert torch.equal(out[:, 0], out[:, 2])
    assert not torch.allclose(out[0], out[1])


@pytest.mark.parametrize("kinds", ["R", "S", "T", "RTS"])
def test_draws_follow_the_paper(kinds):
    torch.manual_seed(0)
    warps = RandomTransform(kinds).draw(20_000)
    assert warps.degrees.std() == pytest.approx(30 * ("R" in kinds), rel=0.03)
    assert warps.scale.std() == pytest.approx(0.15 * ("S" in kinds), rel=0.03)
    assert warps.shift.std() == pytest.approx(0.2 * ("T" in kinds), rel=0.03)
    assert warps.scale.mean() == pytest.approx(1, abs=0.01)
    assert torch.equal(warps.scale[:, 0], warps.scale[:, 1]) == ("S" not in kinds)


def test_draws_are_clamped_and_shared_out():
    torch.manual_seed(0)
    warps = RandomTransform(rotation_std=999, scale_std=99, shift_std=9, share=0.25).draw(4000)
    assert (warps.degrees != 0).float().mean() == pytest.approx(0.25, abs=0.03)
    limits = [float(f(part)) for part in vars(warps).values() for f in (torch.min, torch.max)]
    assert limits == pytest.approx([-180, 180, 0.1, 10, -0.9, 0.9])


@pytest.mark.parametrize("stage", range(6))
def test_it_goes_after_any_stage_and_drops_out_of_the_trained_network(small_model, stage):
    torch.manual_seed(0)
    checkpoint = Checkpoint.from_bytes(small_model.read_bytes())
    pictures = torch.rand(2, 3, 96, 96)
    network = Network(checkpoint, {stage: RandomTransform()})
    plain = Network(checkpoint)(pictures)
    assert not torch.allclose(network.train()(pictures), plain)
    assert torch.equal(network.eval()(pictures), plain)


def test_wrong_choices_are_named(small_model):
    with pytest.raises(InvalidInput, match="RTS"):
        RandomTransform("X")
    with pytest.raises(InvalidInput, match="0, 1, 2, 3, 4, 5"):
        Network(Checkpoint.from_bytes(small_model.read_bytes()), {6: RandomTransform()})
