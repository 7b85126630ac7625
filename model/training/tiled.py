"""Greedy pretraining of the tiled backbone on unlabelled photos."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from model.backbones.tiled import TiledNet, TiledStage
from model.checkpoint import Checkpoint
from model.encoders import find_encoder
from model.training import tica
from model.training.augmentation import as_tensor
from model.training.data import Photos
from model.training.seeds import torch_seed
from model.training.whitening import fit_whitening

INPUT_SIZE = 96  # of a new network, unless the recipe gives one
PHOTOS = 2000
CROP_UNITS = 8  # the side of a crop's output. Tied filters learn as much from crops as from photos
WHITENING_FLOOR = 1.0


class Pretrainer:
    """Algorithm 1 on each stage in turn, for `steps` steps or until it cannot improve."""

    def __init__(self, start: Checkpoint, steps: int, seed: int, device: torch.device) -> None:
        self.start = start
        self.steps = steps
        self.seed = seed
        self.device = device
        self.network = TiledNet().to(device)
        self.step_size = tica.FIRST_STEP
        self.network.load_state_dict({k: torch.tensor(v) for k, v in start.weights.items()})
        self.stages = [self.network.first, self.network.second]

    def run(self, photos: Photos, done: int) -> Iterator[tuple[int, float]]:
        """Yields the steps done, over both stages, and the objective."""
        for depth, stage in list(enumerate(self.stages))[done // self.steps :]:
            first = max(done, depth * self.steps)
            crops = self._crops(photos, depth)
            fit_whitening(stage.whiten, crops, WHITENING_FLOOR)
            white = stage.whiten(crops).detach()
            axes = tica.principal_axes(stage.filters, white)
            if first == depth * self.steps:
                tica.project(stage.filters, axes)
                self.step_size = tica.FIRST_STEP
            descent = tica.descend(stage.filters, white, axes, self.step_size)
            numbers = range(first + 1, (depth + 1) * self.steps + 1)
            for number, (value, step_size) in zip(numbers, descent, strict=False):
                self.step_size = step_size
                yield number, value

    @torch.no_grad()
    def _crops(self, photos: Photos, depth: int) -> Tensor:
        """Crops (N, C, S, S) of the stage's input, a few from each of up to `PHOTOS` photos."""
        rng = np.random.default_rng([self.seed, depth])
        size = self.start.input_size
        mean = torch.tensor(self.start.mean).view(3, 1, 1)
        std = torch.tensor(self.start.std).view(3, 1, 1)
        stage = self.stages[depth]
        chosen = rng.permutation(len(photos))[:PHOTOS]
        crops = []
        for index in chosen.tolist():
            pixels = as_tensor(photos.read(index, size)[1].pixels(size))
            maps = ((pixels - mean) / std)[None].to(self.device)
            for earlier in self.stages[:depth]:
                maps = earlier(maps)
            maps = stage.shrink(maps)
            side = min(_crop_side(stage), maps.shape[-1])
            count = min(8, PHOTOS // len(chosen))
            corners = rng.integers(maps.shape[-1] - side + 1, size=(count, 2))
            crops += [maps[0, :, y : y + side, x : x + side] for y, x in corners]
        return torch.stack(crops)

    def state(self) -> dict[str, Any]:
        return {"network": self.network.state_dict(), "step_size": self.step_size}

    def restore(self, state: dict[str, Any]) -> None:
        self.network.load_state_dict(state["network"])
        self.step_size = state["step_size"]


def _crop_side(stage: TiledStage) -> int:
    return CROP_UNITS + stage.filters.kernel_size + stage.whiten.kernel_size[0] - 2


def untrained(seed: int) -> Checkpoint:
    with torch_seed(seed):
        weights = {key: tensor.numpy() for key, tensor in TiledNet().state_dict().items()}
    return replace(Checkpoint.of(find_encoder("tiled"), "tiled", weights), input_size=INPUT_SIZE)
