"""Figure 5 of Shen et al. (2016): the invariance score of Goodfellow et al. (2009), by layer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from model.catalogue import load_model
from model.checkpoint import Checkpoint
from model.layers.random_transform import warp
from model.network import Network
from model.training.data import Photos
from ticnn.experiments.datasets import shuffled
from ticnn.experiments.firing_counts import (
    TRAJECTORIES,
    TRAJECTORY_STEPS,
    FiringCounts,
    firing_images,
    thresholds,
)
from ticnn.experiments.photo_sets import PhotoSplit, centre
from ticnn.experiments.plans import check_plan
from ticnn.experiments.results import Chart, Results
from ticnn.experiments.study import Cell, Study
from ticnn.types.errors import InvalidInput


@dataclass(frozen=True)
class InvariancePlan:
    models: tuple[str, ...] = ("resnet18-v1", "ticnn-v1")
    images: int = 50_000
    size: int | None = None  # default: each model's own

    def __post_init__(self) -> None:
        check_plan(self)


FULL = InvariancePlan()
QUICK = InvariancePlan(images=100, size=112)


def run(data: Path, study: Study, plan: InvariancePlan) -> Results:
    everything = Photos(data)
    chosen = shuffled(len(everything), plan.images).tolist()
    photos = PhotoSplit(everything, labels=[0] * len(everything), chosen=chosen)
    models = [load_model(name) for name in plan.models]
    names = [model.name for model in models]
    rows = []
    for given, model in zip(plan.models, models, strict=True):
        model = replace(model, input_size=plan.size or model.input_size)
        name = model.name if names.count(model.name) == 1 else given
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
    facts = {
        "images": len(photos),
        "highest_score": round(len(photos) / firing_images(len(photos)), 2),
    }
    return Results({"rows": rows}, [chart], facts)


@torch.no_grad()
def _scores(model: Checkpoint, photos: PhotoSplit, cell: Cell) -> dict[str, list[float]]:
    """For each kind of warp, the score of each layer."""
    if not model.convolutional:
        raise InvalidInput(f"{model.architecture} has no layers of feature maps. Use a CNN.")
    device = cell.study.device
    network = Network(model).eval().to(device)
    size = model.input_size

    def activations(pictures: Tensor) -> list[Tensor]:
        inputs = centre(pictures, size).to(device)
        return [maps.flatten(1) for maps in network.each_stage(inputs)]

    def pictures(first: int) -> Iterator[tuple[int, Tensor]]:
        for place in range(first, len(photos)):
            for _, picture in photos.read([place], size):  # none, if it is unreadable
                yield place, picture[None]

    state = cell.interrupted()
    if state:
        counts = FiringCounts(*([layer.to(device) for layer in part] for part in state["tally"]))
    else:
        first_pass = (activations(picture) for _, picture in pictures(0))
        counts = FiringCounts.of(thresholds(first_pass, firing_images(len(photos))))
    for place, picture in pictures(state["done"] if state else 0):
        copies = picture.expand(TRAJECTORY_STEPS, -1, -1, -1)
        along = [activations(warp(copies, warps)) for warps in TRAJECTORIES.values()]
        counts.add(activations(picture), along)
        saved = {"done": place + 1, "tally": [counts.limits, counts.fired, counts.kept]}
        cell.advance(place + 1, len(photos), saved.copy)
    by_layer = counts.scores(len(photos))
    return {kinds: [layer[n] for layer in by_layer] for n, kinds in enumerate(TRAJECTORIES)}
