"""The invariance score of Goodfellow et al. (2009), from counts of when each unit fires.

A unit fires when it exceeds its threshold, which is set so that it does on 1% of the pictures.
Its score is L / G. L is how often it still fires as such a picture is warped, step by step,
along a trajectory. G is how often it fires on any picture.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from model.layers.random_transform import Warps
from ticnn.types.errors import InvalidInput

FIRING_SHARE = 0.01
BEST_UNITS = 0.2  # the share of a layer's units that its score averages
TRAJECTORY_STEPS = 11

_STEPS = torch.arange(float(TRAJECTORY_STEPS))
_NO_TURN = torch.zeros(TRAJECTORY_STEPS)
_ONES = torch.ones(TRAJECTORY_STEPS, 2)
TRAJECTORIES = {
    "R": Warps(degrees=9 * _STEPS - 45, scale=_ONES, shift=0 * _ONES),
    "T": Warps(degrees=_NO_TURN, scale=_ONES, shift=(0.04 * _STEPS[:, None] - 0.2) * _ONES),
    "S": Warps(degrees=_NO_TURN, scale=(0.7 + 0.08 * _STEPS[:, None]) * _ONES, shift=0 * _ONES),
}


def firing_images(images: int) -> int:
    """On how many of the images a unit fires: just over the share."""
    return math.floor(images * FIRING_SHARE) + 1


def thresholds(activations: Iterator[list[Tensor]], firing: int) -> list[Tensor]:
    """For each layer, the value (U,) that each unit exceeds on `firing` of the inputs."""
    highest: dict[int, list[Tensor]] = {}
    for layers in activations:
        for layer, values in enumerate(layers):
            seen = highest.setdefault(layer, [])
            seen.append(values)
            if len(seen) > max(16, firing):  # keep memory bounded: only the highest matter
                seen[:] = [torch.cat(seen).topk(firing + 1, dim=0).values]
    joined = [torch.cat(seen) for seen in highest.values()]
    if not joined or len(joined[0]) <= firing:
        raise InvalidInput("The invariance score needs more readable pictures.")
    return [values.topk(firing + 1, dim=0).values[-1] for values in joined]


@dataclass(frozen=True)
class FiringCounts:
    """Each list has one tensor for each layer, of U units."""

    limits: list[Tensor]  # (U,), the thresholds
    fired: list[Tensor]  # (U,), on how many pictures
    kept: list[Tensor]  # (trajectories, U), the rate of firing along each, summed over pictures

    @classmethod
    def of(cls, limits: list[Tensor]) -> "FiringCounts":
        # A margin, as a picture's activations differ in their last digits between batch sizes.
        limits = [limit + 1e-5 * limit.abs() for limit in limits]
        kept = [limit.new_zeros(len(TRAJECTORIES), len(limit)) for limit in limits]
        return cls(limits, [torch.zeros_like(limit) for limit in limits], kept)

    def add(self, plain: list[Tensor], along: list[list[Tensor]]) -> None:
        """Count one picture: its activations (1, U), and (steps, U) along each trajectory."""
        for layer, limit in enumerate(self.limits):
            fires = plain[layer][0] > limit
            self.fired[layer] += fires
            rates = [(layers[layer][:, fires] > limit[fires]).float().mean(0) for layers in along]
            self.kept[layer][:, fires] += torch.stack(rates)

    def scores(self, images: int) -> list[list[float]]:
        """By layer and trajectory: L / G of the best units. One that fires too seldom has 0."""
        layers = []
        for fired, kept in zip(self.fired, self.kept, strict=True):
            ratio = torch.where(fired >= firing_images(images), kept * images / fired.square(), 0)
            best = ratio.topk(math.ceil(len(fired) * BEST_UNITS), dim=1).values
            layers.append(best.mean(dim=1).tolist())
        return layers
