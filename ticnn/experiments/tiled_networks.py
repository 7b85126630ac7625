"""The feature extractors of Le et al. (2010), and how each is trained on whitened images."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from model.backbones.tiled import TiledStage
from model.layers.tiled import SqrtPool, TiledConv2d
from model.training import tica
from model.training.seeds import seeded
from model.training.whitening import fit_whitening
from ticnn.experiments.study import Cell
from ticnn.experiments.supervised import Batch, Schedule, batch_indices, fit

FIELD = 8  # the side of a first-layer unit's receptive field
PATCHES_AN_IMAGE = 5
BATCH = 32
TUNING_BATCH = 64
SECOND_FLOOR = 0.1  # of the whitening before the second layer


@dataclass(frozen=True)
class Design:
    """One row of the table: a method, and its network's size where it has one."""

    method: str
    maps: int = 0
    tile: int = 0
    fine_tuned: bool = False

    @property
    def title(self) -> str:
        size = f" {self.maps}x{self.tile}" if self.tile else ""
        tuned = " tuned" if self.fine_tuned else ""
        return f"{self.method}{size}{tuned}"


class Extractor(nn.Module):
    """Whitened images (N, C, S, S) to the pooling units of every layer (N, D)."""

    def __init__(self, design: Design, channels: int, side: int) -> None:
        super().__init__()
        self.first: tica.Layer
        self.second: TiledStage | None = None
        self.pool = SqrtPool()
        if design.method == "tica":
            self.first = tica.DenseTica(channels * side**2, design.maps, side - FIELD + 1)
        elif design.method == "deep-tiled":
            self.first = TiledConv2d(channels, design.maps, 4, design.tile)
            self.second = TiledStage(TiledConv2d(design.maps, design.maps, 3, design.tile), 3)
            self.second.whiten.requires_grad_(False)
        else:
            self.first = TiledConv2d(channels, design.maps, FIELD, design.tile)

    def forward(self, images: Tensor) -> Tensor:
        layers = [self.pooled(images)]
        if self.second:
            layers.append(self.second(layers[0]))
        return torch.cat([maps.permute(0, 2, 3, 1).flatten(1) for maps in layers], dim=1)

    def pooled(self, images: Tensor) -> Tensor:
        """The first layer's pooling units (N, maps, H, W)."""
        images = images.to(self.first.weight.device, memory_format=torch.channels_last)
        maps: Tensor = self.pool(self.first(images))
        return maps

    @torch.no_grad()
    def features(self, images: Tensor) -> Tensor:
        """`forward` in batches, to half precision in main memory: 3 GB for 48 maps of CIFAR-10."""
        features = torch.empty(len(images), self(images[:1]).shape[1], dtype=torch.float16)
        batch = 512 if isinstance(self.first, tica.DenseTica) else BATCH
        for part, out in zip(torch.split(images, batch), torch.split(features, batch), strict=True):
            out.copy_(self(part))
        return features


def pretrain(
    network: Extractor, design: Design, images: Tensor, steps: int, faintest: float, cell: Cell
) -> None:
    """Greedily, one layer after the other. For `faintest`, see `principal_axes`."""
    state = cell.interrupted() or {"layer": 0, "done": 0, "step": tica.FIRST_STEP}
    if "network" in state:
        network.load_state_dict(state["network"])

    def descend(layer: tica.Layer, inputs: Tensor) -> None:
        inputs = inputs.to(cell.study.device)
        axes = tica.principal_axes(layer, inputs, faintest)
        if not state["done"]:
            tica.project(layer, axes)
        descent = tica.descend(layer, inputs, axes, state["step"])
        for done, (_, step) in zip(range(state["done"] + 1, steps + 1), descent, strict=False):
            saved = state | {"done": done, "step": step, "network": network.state_dict()}
            cell.advance(done, steps, saved.copy)

    if state["layer"] == 0:
        descend(network.first, _patches(images) if design.method == "patch-ica" else images)
        state = {"layer": 1, "done": 0, "step": tica.FIRST_STEP}
    if network.second:
        with torch.no_grad():
            pooled = torch.cat([network.pooled(part) for part in torch.split(images, BATCH)])
            fit_whitening(network.second.whiten, pooled, SECOND_FLOOR)
            white = torch.cat([network.second.whiten(part) for part in torch.split(pooled, BATCH)])
        descend(network.second.filters, white)


def _patches(images: Tensor) -> Tensor:
    """Random patches (P, C, FIELD, FIELD).

    A patch gives one unit for each map, so the pooling takes its magnitude and TICA becomes ICA.
    """
    windows = images.unfold(2, FIELD, 1).unfold(3, FIELD, 1)
    which = torch.arange(len(images)).repeat(PATCHES_AN_IMAGE)
    rows, columns = torch.randint(windows.shape[2], (2, len(which)))
    return windows[which, :, rows, columns]


def fine_tune(
    network: Extractor, images: Tensor, labels: Tensor, steps: int, seed: int, cell: Cell
) -> None:
    """Back-propagate a softmax loss into the filters, which no longer stay orthogonal."""
    width = network.features(images[:1]).shape[1]
    with seeded(seed):
        head = _Head(width, int(labels.max()) + 1).to(cell.study.device)

    def batches(numbers: range) -> Iterator[Batch]:
        for step in numbers:
            chosen = batch_indices(len(labels), TUNING_BATCH, seed, step)
            yield images[chosen], labels[chosen]

    filters = [weights for weights in network.parameters() if weights.requires_grad]
    groups = [
        {"params": filters, "lr": 0.01, "weight_decay": 0},
        {"params": list(head.parameters()), "lr": 0.002, "weight_decay": 0.3},
    ]
    schedule = Schedule(steps, lambda done: min(50 * done + 0.01, 1 - done), seed)
    fit(nn.Sequential(network, head), torch.optim.AdamW(groups), batches, schedule, cell)


class _Head(nn.Module):
    """Standardises each feature, as the SVM will, and drops some to keep from overfitting."""

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, classes)
        self.gain = 30 / width**0.5

    def forward(self, features: Tensor) -> Tensor:
        standard = functional.batch_norm(features, None, None, training=True)
        scores: Tensor = self.linear(standard * (torch.rand_like(standard) < 0.5) * self.gain)
        return scores
