"""The tiled layer, TICA and whitening."""

from itertools import islice, pairwise

import numpy as np
import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

from model.layers.tiled import SqrtPool, TiledConv2d
from model.training import tica
from model.training.whitening import Zca, fit_whitening
from ticnn.types.errors import InvalidInput


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def unit_by_unit(layer, inputs):
    size = layer.kernel_size
    tile = layer.tile
    out = inputs.new_zeros(len(inputs), layer.maps, *(n - size + 1 for n in inputs.shape[2:]))
    for y, x in np.ndindex(out.shape[2:]):
        field = inputs[:, :, y : y + size, x : x + size].flatten(1)
        out[:, :, y, x] = field @ layer.weight[y % tile, x % tile].flatten(1).T
    return out


def test_a_tile_of_one_is_a_convolution():
    layer = TiledConv2d(3, 5, 4)
    inputs = torch.randn(2, 3, 9, 12)
    torch.testing.assert_close(layer(inputs), functional.conv2d(inputs, layer.weight[0, 0]))


@pytest.mark.parametrize("tile", [2, 5])
def test_a_tile_of_equal_filters_is_a_convolution_too(tile):
    layer = TiledConv2d(3, 5, 4, tile)
    kernel = torch.randn(5, 3, 4, 4)
    inputs = torch.randn(2, 3, 9, 12)
    layer.weight.data[:] = kernel
    torch.testing.assert_close(layer(inputs), functional.conv2d(inputs, kernel), atol=1e-4, rtol=0)


def test_the_largest_tile_is_an_untied_layer():
    layer = TiledConv2d(3, 2, 8, tile=25)
    inputs = torch.randn(2, 3, 32, 32)
    fields = functional.unfold(inputs, 8)
    own = layer.weight.reshape(625, 2, 192)
    untied = torch.einsum("nfp,plf->nlp", fields, own).view(2, 2, 25, 25)
    torch.testing.assert_close(layer(inputs), untied)


@given(st.integers(1, 4), st.integers(1, 9), st.integers(0, 7), st.integers(0, 7))
@example(2, 9, 3, 0)
def test_any_tile_gives_each_unit_its_filter_and_gradient(size, tile, rows, columns):
    layer = TiledConv2d(2, 3, size, tile).double()
    inputs = torch.randn(2, 2, size + rows, size + columns).double().requires_grad_()
    ours = layer(inputs)
    expected = unit_by_unit(layer, inputs)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(out.sin().sum(), [inputs, layer.weight]) for out in (ours, expected))
    )


def test_impossible_layers_are_refused():
    with pytest.raises(InvalidInput, match="start at 1"):
        TiledConv2d(3, 4, 3, tile=0)
    with pytest.raises(InvalidInput, match="smaller than the kernel"):
        TiledConv2d(1, 4, 5, tile=2)(torch.zeros(1, 1, 4, 9))
    with pytest.raises(InvalidInput, match="10 maps cannot be orthogonal on a field of 9"):
        TiledConv2d(1, 10, 3).orthonormalise()


def test_pooling_is_cut_off_at_the_border_and_stays_in_its_map():
    maps = torch.stack([torch.full((4, 5), -2.0), torch.zeros(4, 5)])[None].requires_grad_()
    pooled = SqrtPool()(maps)
    assert pooled.shape == maps.shape
    assert pooled[0, 0, :2, :2].flatten().tolist() == pytest.approx([4, 24**0.5, 24**0.5, 6], 1e-4)
    assert pooled[0, 1].flatten().tolist() == pytest.approx([0.01] * 20)
    assert torch.autograd.grad(pooled.sum(), maps)[0].isfinite().all()


def test_zca_whitens_and_is_symmetric():
    samples = (torch.randn(5000, 12) @ (torch.randn(12, 12) + 4 * torch.eye(12)) + 7).view(
        -1, 3, 2, 2
    )
    zca = Zca.fit(samples, 1e-9)
    white = zca(samples).flatten(1)
    torch.testing.assert_close(white.T @ white / 5000, torch.eye(12), atol=1e-3, rtol=0)
    torch.testing.assert_close(zca.matrix, zca.matrix.T)
    assert Zca.fit(torch.ones(9, 4), 0.01)(torch.ones(2, 4)).abs().max() < 1e-3


def test_whitening_as_a_convolution_removes_the_likeness_of_neighbours():
    def likeness(maps):
        return float(
            torch.corrcoef(torch.stack([maps[..., 1:].flatten(), maps[..., :-1].flatten()]))[0, 1]
        )

    smooth = (
        3
        + functional.avg_pool2d(torch.randn(200, 2, 20, 20), 3, 1)
        + 0.2 * torch.randn(200, 2, 18, 18)
    )
    whiten = nn.Conv2d(2, 2, 5)
    fit_whitening(whiten, smooth, 1e-6)
    white = whiten(smooth).detach()
    assert likeness(smooth) > 0.4
    assert [likeness(white), white.mean(), white.std()] == pytest.approx([0, 0, 1], abs=0.06)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TiledConv2d(2, 4, 3),
        lambda: TiledConv2d(2, 4, 3, tile=2),
        lambda: TiledConv2d(2, 18, 3, tile=6),
        lambda: tica.DenseTica(128, 2, 6),
        lambda: tica.DenseTica(128, 5, 6),
    ],
    ids=["tied", "tiled", "untied", "standard", "overcomplete"],
)
def test_the_objective_falls_and_the_constraints_hold(make):
    layer = make()
    images = torch.randn(300, 2, 8, 8) ** 3
    layer.orthonormalise()
    values = [tica.objective(layer, images)]
    for value, _ in islice(tica.descend(layer, images), 8):
        values.append(value)
        filters = layer.weight.flatten(3) if layer.weight.ndim > 2 else layer.weight
        filters = filters.mT if filters.shape[-2] > filters.shape[-1] else filters
        gram = filters @ filters.mT
        torch.testing.assert_close(
            gram, torch.eye(gram.shape[-1]).expand_as(gram), atol=5e-3, rtol=0
        )
    assert len(values) == 9
    assert all(after < before for before, after in pairwise(values))
    assert values[-1] == pytest.approx(float(SqrtPool()(layer(images)).detach().sum() / 300), 1e-4)


def test_descent_unmixes_sparse_sources_and_then_stops():
    mixing = torch.linalg.qr(torch.randn(9, 9)).Q
    patches = (torch.randn(4000, 9) ** 3 @ mixing.T).view(-1, 1, 3, 3)
    layer = TiledConv2d(1, 9, 3)
    layer.orthonormalise()
    assert len(list(islice(tica.descend(layer, patches), 1000))) < 1000
    assert (layer.weight.view(9, 9) @ mixing).abs().amax(dim=1).min() > 0.99


def test_filters_keep_to_the_strongest_axes_which_they_would_otherwise_shun():
    images = torch.randn(200, 2, 6, 6) * torch.tensor([1, 0.1]).view(2, 1, 1)

    def faint_share(faintest):
        layer = TiledConv2d(2, 3, 3, tile=2)
        axes = tica.principal_axes(layer, images, faintest)
        tica.project(layer, axes)
        list(islice(tica.descend(layer, images, axes), 60))
        return float(layer.weight.detach()[:, :, :, 1].square().sum() / 12)

    assert [faint_share(0.5), faint_share(0)] == pytest.approx([0, 1], abs=0.01)


def test_standard_tica_within_axes_is_tica_on_those_inputs():
    images = torch.randn(300, 2, 4, 4) ** 3 * torch.tensor([1, 0.01]).view(2, 1, 1)
    layer = tica.DenseTica(32, 1, 3)
    alone = tica.DenseTica(16, 1, 3)
    axes = torch.eye(32)[:, :16] @ torch.linalg.qr(torch.randn(16, 16)).Q
    tica.project(layer, axes)
    alone.weight.data.copy_(layer.weight.data[:, :16])
    ours = tica.descend(layer, images, axes)
    theirs = tica.descend(alone, images[:, :1])
    for step, expected in islice(zip(ours, theirs, strict=True), 5):
        assert step == pytest.approx(expected, 1e-3)
    expected = functional.pad(alone.weight, (0, 16))
    torch.testing.assert_close(layer.weight, expected, atol=5e-3, rtol=0)
