"""Table 1 of Shen et al. (2016): five networks on four sets of distorted digits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, product
from pathlib import Path
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from model.layers.random_transform import Warps, warp
from model.training.seeds import seeded
from ticnn.experiments import datasets, digit_networks
from ticnn.experiments.cuda_graphs import Turns, fit_in_blocks
from ticnn.experiments.datasets import LabelledImages
from ticnn.experiments.plans import check_plan
from ticnn.experiments.results import Chart, Results, over_seeds, paired_difference
from ticnn.experiments.study import Cell, Study
from ticnn.experiments.supervised import Batch, Schedule, accuracy, batch_indices, cut_tenfold, fit
from ticnn.types.errors import InvalidInput

CANVAS = {"R": 28, "S": 28, "T": 42, "RTS": 42}  # the side of each set's pictures
DEGREES = {"R": 90, "RTS": 45}  # the most that a set's digits are turned
# The error in per cent on each of those sets.
PAPER = {
    "fcn": (2.1, 2.8, 2.9, 5.2),
    "cnn": (1.2, 1.4, 1.3, 0.8),
    "st-cnn": (0.8, 0.9, 0.8, 0.6),
    "si-cnn": (None, 1.0, None, None),
    "ticnn": (0.8, 0.8, 0.7, 0.6),
}


@dataclass(frozen=True)
class MnistPlan:
    methods: tuple[str, ...] = digit_networks.METHODS
    trained_on: tuple[str, ...] = ("raw", "distorted")
    test_sets: tuple[str, ...] = tuple(CANVAS)
    seeds: int = 3
    steps: int = 150_000
    batch_size: int = 256
    learning_rate: float = 0.01
    cut_every: float = 1 / 3  # the share of the steps after which the rate falls to a tenth
    filters: int = 64
    warp_after: int = 2
    test_images: int | None = None

    def __post_init__(self) -> None:
        check_plan(
            self,
            methods=digit_networks.METHODS,
            trained_on=("raw", "distorted"),
            test_sets=tuple(CANVAS),
            warp_after=(1, 2),
        )


FULL = MnistPlan()
QUICK = MnistPlan(
    methods=("fcn", "cnn", "ticnn"),
    trained_on=("raw",),
    seeds=1,
    steps=250,
    batch_size=64,
    learning_rate=0.04,
    cut_every=0.8,
    test_images=2000,
)


def centred(digits: Tensor, side: int) -> Tensor:
    """Digits (N, 1, 28, 28) of uint8 in the middle of a canvas, valued 0 to 1."""
    return functional.pad(digits / 255, [(side - digits.shape[-1]) // 2] * 4)


def distorted(digits: Tensor, kinds: str) -> Tensor:
    """Randomly warped digits. On a larger canvas each lands anywhere, at whole pixels."""
    count = len(digits)
    side = CANVAS[kinds]
    room = (side - digits.shape[-1]) // 2
    warps = Warps(
        degrees=(2 * torch.rand(count) - 1) * DEGREES.get(kinds, 0),
        scale=(1 + (torch.rand(count, 1) * 0.5 - 0.3) * ("S" in kinds)).expand(-1, 2),
        shift=torch.randint(-room, room + 1, (count, 2)) / side,
    )
    return warp(centred(digits, side), warps)


def run(data: Path, study: Study, plan: MnistPlan) -> Results:
    digits = datasets.load(data, None, plan.test_images)
    if digits.name != "mnist":
        raise InvalidInput(f"{data} holds {digits.name}. Give the folder of MNIST's idx files.")
    cells = list(product(plan.trained_on, plan.methods, plan.test_sets))
    trials = {cell: [_Trial.of(*cell, seed) for seed in range(plan.seeds)] for cell in cells}
    found = _train_all(digits, study, plan, list(dict.fromkeys(chain(*trials.values()))))
    errors = {cell: [found[trial][cell[2]] for trial in trials[cell]] for cell in cells}
    rows = []
    gains = []
    for (trained_on, method, kinds), own in errors.items():
        paper = dict(zip(CANVAS, PAPER[method], strict=True))[kinds]
        names = {"method": method, "trained_on": trained_on, "test_set": kinds}
        rows.append(names | over_seeds("error", own) | {"paper": paper})
        plain = errors.get((trained_on, "cnn", kinds))
        if plain and method == "ticnn" and plan.seeds > 1:
            gains.append(names | paired_difference("less_than_cnn", plain, own))
    chart = Chart("errors", rows, "test_set", "error", "method", ("trained_on",))
    facts = {"train_images": len(digits.train), "test_images": len(digits.test)}
    return Results({"rows": rows} | ({"gains": gains} if gains else {}), [chart], facts)


@dataclass(frozen=True)
class _Trial:
    method: str
    trained_on: str
    test_sets: tuple[str, ...]  # all on one canvas
    seed: int

    @classmethod
    def of(cls, trained_on: str, method: str, kinds: str, seed: int) -> Self:
        """Without warps in training, one network serves both sets of a canvas."""
        shared = trained_on == "raw" and method != "ticnn"
        sets = [other for other in CANVAS if CANVAS[other] == CANVAS[kinds]] if shared else [kinds]
        return cls(method, trained_on, tuple(sets), seed)

    def __str__(self) -> str:
        sets = " and ".join(self.test_sets)
        return f"{self.method}, {self.trained_on} digits, {sets}, seed {self.seed}"


def _train_all(
    digits: datasets.Dataset, study: Study, plan: MnistPlan, trials: list[_Trial]
) -> dict[_Trial, dict[str, float]]:
    turns = Turns() if study.device.type == "cuda" else None
    key = [digits.digest(), plan.steps, plan.batch_size, plan.learning_rate, plan.cut_every]
    key += [plan.filters, study.device.type]  # a GPU draws other random numbers

    def cell(trial: _Trial) -> dict[str, float]:
        work = partial(_errors, digits, plan, trial, turns)
        return study.cell(str(trial), [*key, trial.method == "ticnn" and plan.warp_after], work)

    works = [partial(cell, trial) for trial in trials]
    errors = turns.side_by_side(works) if turns else [work() for work in works]
    return dict(zip(trials, errors, strict=True))


def _errors(
    digits: datasets.Dataset, plan: MnistPlan, trial: _Trial, turns: Turns | None, cell: Cell
) -> dict[str, float]:
    """Train one network, and return its error in per cent on each test set."""
    kinds = trial.test_sets[0]
    side = CANVAS[kinds]
    device = cell.study.device
    with seeded(trial.seed):
        network = digit_networks.build(trial.method, side, plan.filters, kinds, plan.warp_after)
    images = digits.train.images.to(device)
    labels = digits.train.labels.to(device)

    def samples(steps: range) -> Batch:
        indices = [batch_indices(len(labels), plan.batch_size, trial.seed, step) for step in steps]
        chosen = torch.cat(indices).to(device)
        if trial.trained_on == "raw":
            return centred(images[chosen], side), labels[chosen]
        with seeded(trial.seed, 2, steps.start):
            return distorted(images[chosen], kinds), labels[chosen]

    def batches(steps: range) -> Iterator[Batch]:
        return (samples(range(step, step + 1)) for step in steps)

    weights = network.to(device).parameters()
    optimiser = torch.optim.SGD(weights, plan.learning_rate, momentum=0.9, fused=bool(turns))
    schedule = Schedule(plan.steps, cut_tenfold(plan.cut_every), trial.seed)
    if turns:
        fit_in_blocks(network, optimiser, samples, schedule, cell, turns)
    else:
        fit(network, optimiser, batches, schedule, cell)
    errors = {}
    for name in trial.test_sets:
        top1, _ = accuracy(network, _test_set(digits.test, name))
        errors[name] = 100 - top1
    return errors


def _test_set(digits: LabelledImages, kinds: str) -> Iterator[Batch]:
    """The same for every method and seed."""
    with seeded(0, 3):
        images = distorted(digits.images, kinds)
    return zip(torch.split(images, 50), torch.split(digits.labels, 50), strict=True)
