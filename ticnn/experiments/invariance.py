"""Figure 5 of Shen et al. (2016): the invariance score of Goodfellow et al. (2009), by layer."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from model.catalogue import load_model
from model.checkpoint import Checkpoint
from model.errors import InvalidInput
from model.layers.random_transform import Warps, warp
from model.network import Network
from model.training.data import Photos
from ticnn.experiments.datasets import shuffled
from ticnn.experiments.photo_sets import Part, centre
from ticnn.experiments.results import Chart, Results, check_plan
from ticnn.experiments.study import Cell, Study

FIRING_SHARE = 0.01
BEST_UNITS = 0.2
_STEPS, _NONE, _SAME = torch.arange(11.0), torch.zeros(11), torch.ones(11, 2)
TRAJECTORIES = {
    "R": Warps(9 * _STEPS - 45, _SAME, 0 * _SAME),
    "T": Warps(_NONE, _SAME, (0.04 * _STEPS[:, None] - 0.2) * _SAME),
    "S": Warps(_NONE, (0.7 + 0.08 * _STEPS[:, None]) * _SAME, 0 * _SAME),
}


@dataclass(frozen=True)
class Plan:
    models: tuple[str, ...] = ("resnet18-v1", "default")
    images: int = 50_000
    size: int | None = None  # default: each model's own

    def __post_init__(self) -> None:
        check_plan(self)


QUICK = Plan(images=100, size=112)


def run(data: Path, study: Study, plan: Plan) -> Results:
    everything = Photos(data)
    photos = Part(
        everything, [0] * len(everything), shuffled(len(everything), plan.images).tolist()
    )
    models = [load_model(name) for name in plan.models]
    rows = []
    for given, model in zip(plan.models, models, strict=True):
        model = replace(model, input_size=plan.size or model.input_size)
        name = model.name if [other.name for other in models].count(model.name) == 1 else given
        scores = study.cell(
            f"invariance of {model.name}",
            [model.fingerprint, photos.digest()],
            partial(_scores, model, photos),
        )
        rows += [
            {"model": name, "kinds": kinds, "layer": layer, "score": round(score, 2)}
            for kinds, layers in scores.items()
            for layer, score in enumerate(layers, start=1)
        ]
    chart = Chart("scores", rows, "layer", "score", "model", ("kinds",), lines=True)
    facts = {"images": len(photos), "highest_score": round(len(photos) / _firing(len(photos)), 2)}
    return Results({"rows": rows}, [chart], facts)


def _firing(images: int) -> int:
    """How many of the images a unit fires on: just over the share."""
    return math.floor(images * FIRING_SHARE) + 1


@torch.no_grad()
def _scores(model: Checkpoint, photos: Part, cell: Cell) -> dict[str, list[float]]:
    if not model.convolutional:
        raise InvalidInput(f"{model.architecture} has no layers of feature maps. Use a CNN.")
    network, size = Network(model).eval().to(cell.study.device), model.input_size

    def units(pictures: Tensor) -> list[Tensor]:
        inputs = centre(pictures, size).to(cell.study.device)
        return [maps.flatten(1) for maps in network.each_stage(inputs)]

    def pictures(first: int) -> Iterator[tuple[int, Tensor]]:
        for place in range(first, len(photos)):
            yield from ((place, picture[None]) for _, picture in photos.read([place], size))

    if state := cell.interrupted():
        tally = Tally(*([part.to(cell.study.device) for part in parts] for parts in state["tally"]))
    else:
        tally = Tally.of(thresholds((units(p) for _, p in pictures(0)), _firing(len(photos))))
    for place, picture in pictures(state["done"] if state else 0):
        along = [units(warp(picture.expand(11, -1, -1, -1), w)) for w in TRAJECTORIES.values()]
        tally.see(units(picture), along)
        saved = {"done": place + 1, "tally": [tally.limits, tally.fired, tally.kept]}
        cell.advance(place + 1, len(photos), saved.copy)
    by_layer = tally.scores(len(photos))
    return {kinds: [layer[n] for layer in by_layer] for n, kinds in enumerate(TRAJECTORIES)}


def thresholds(activations: Iterator[list[Tensor]], firing: int) -> list[Tensor]:
    """For each layer, the value (U,) that each unit exceeds on `firing` of the inputs."""
    highest: dict[int, list[Tensor]] = {}
    for layers in activations:
        for layer, values in enumerate(layers):
            seen = highest.setdefault(layer, [])
            seen.append(values)
            if len(seen) > max(16, firing):
                seen[:] = [torch.cat(seen).topk(firing + 1, dim=0).values]
    joined = [torch.cat(seen) for seen in highest.values()]
    if not joined or len(joined[0]) <= firing:
        raise InvalidInput("The invariance score needs more readable pictures.")
    return [values.topk(firing + 1, dim=0).values[-1] for values in joined]


@dataclass(frozen=True)
class Tally:
    """For each layer's units (U,): how often they fire, and go on firing along each trajectory."""

    limits: list[Tensor]
    fired: list[Tensor]
    kept: list[Tensor]  # (trajectories, U)

    @classmethod
    def of(cls, limits: list[Tensor]) -> "Tally":
        # One picture's value moves in its last digits with the size of the batch.
        limits = [limit + 1e-5 * limit.abs() for limit in limits]
        kept = [limit.new_zeros(len(TRAJECTORIES), len(limit)) for limit in limits]
        return cls(limits, [torch.zeros_like(limit) for limit in limits], kept)

    def see(self, plain: list[Tensor], along: list[list[Tensor]]) -> None:
        for layer, limit in enumerate(self.limits):
            fires = plain[layer][0] > limit
            self.fired[layer] += fires
            rates = [(layers[layer][:, fires] > limit[fires]).float().mean(0) for layers in along]
            self.kept[layer][:, fires] += torch.stack(rates)

    def scores(self, images: int) -> list[list[float]]:
        """L / G, averaged over a layer's best units. One that fires too seldom scores nothing."""
        layers = []
        for fired, kept in zip(self.fired, self.kept, strict=True):
            ratio = torch.where(fired >= _firing(images), kept * images / fired.square(), 0)
            best = ratio.topk(math.ceil(len(fired) * BEST_UNITS), dim=1).values
            layers.append(best.mean(dim=1).tolist())
        return layers
