"""Table 1 of Shen et al. (2016): five networks on four sets of distorted digits."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from model.layers.random_transform import Warps, warp
from model.training.seeds import seeded
from ticnn.experiments import datasets, digit_networks
from ticnn.experiments.datasets import LabelledImages
from ticnn.experiments.plans import check_plan
from ticnn.experiments.results import Chart, Results, Row, over_seeds, paired_difference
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
    key = [digits.digest(), plan.steps, plan.batch_size, plan.learning_rate, plan.cut_every]
    rows = []
    found: dict[tuple[str, str, str], list[float]] = {}
    for trained_on, method, kinds in product(plan.trained_on, plan.methods, plan.test_sets):
        # Without warps in training, one network serves both sets of a canvas.
        shared = trained_on == "raw" and method != "ticnn"
        sets = [other for other in CANVAS if CANVAS[other] == CANVAS[kinds]] if shared else [kinds]
        errors = [
            study.cell(
                f"{method}, {trained_on} digits, {' and '.join(sets)}, seed {seed}",
                [*key, plan.filters, method == "ticnn" and plan.warp_after],
                partial(_errors, digits, plan, _Trial(method, trained_on, sets, seed)),
            )[kinds]
            for seed in range(plan.seeds)
        ]
        found[trained_on, method, kinds] = errors
        paper = dict(zip(CANVAS, PAPER[method], strict=True))[kinds]
        names = {"method": method, "trained_on": trained_on, "test_set": kinds}
        rows.append(names | over_seeds("error", errors) | {"paper": paper})
    chart = Chart("errors", rows, "test_set", "error", "method", ("trained_on",))
    facts = {"train_images": len(digits.train), "test_images": len(digits.test)}
    gains = list(_gains(found))
    return Results({"rows": rows} | ({"gains": gains} if gains else {}), [chart], facts)


def _gains(found: dict[tuple[str, str, str], list[float]]) -> Iterator[Row]:
    """A seed gives both networks the same first weights and the same digits, so runs pair up."""
    for (trained_on, method, kinds), errors in found.items():
        plain = found.get((trained_on, "cnn", kinds), [])
        if method == "ticnn" and len(plain) > 1:
            names = {"trained_on": trained_on, "test_set": kinds}
            yield names | paired_difference("cnn_minus_ticnn", plain, errors)


@dataclass(frozen=True)
class _Trial:
    method: str
    trained_on: str
    test_sets: list[str]  # all on one canvas
    seed: int


def _errors(
    digits: datasets.Dataset, plan: MnistPlan, trial: _Trial, cell: Cell
) -> dict[str, float]:
    """Train one network, and return its error in per cent on each test set."""
    kinds = trial.test_sets[0]
    side = CANVAS[kinds]
    with seeded(trial.seed):
        network = digit_networks.build(trial.method, side, plan.filters, kinds, plan.warp_after)

    def batches(steps: range) -> Iterator[Batch]:
        for step in steps:
            batch = digits.train.take(
                batch_indices(len(digits.train), plan.batch_size, trial.seed, step)
            )
            with seeded(trial.seed, 2, step):
                if trial.trained_on == "raw":
                    images = centred(batch.images, side)
                else:
                    images = distorted(batch.images, kinds)
            yield images, batch.labels

    network.to(cell.study.device)
    optimiser = torch.optim.SGD(network.parameters(), plan.learning_rate, momentum=0.9)
    schedule = Schedule(plan.steps, cut_tenfold(plan.cut_every), trial.seed)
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
