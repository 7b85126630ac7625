"""Tables 2 and 3 of Shen et al. (2016): where to warp, tested on clean and distorted photos."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

from ticnn.experiments.classifiers import KINDS, Classifiers, TrainingPlan
from ticnn.experiments.photo_sets import split
from ticnn.experiments.plans import check_plan
from ticnn.experiments.results import Chart, Results, Row, over_seeds
from ticnn.experiments.study import Cell, Study
from ticnn.experiments.supervised import accuracy
from ticnn.types.errors import InvalidInput

# ImageNet top-1/top-5 for R, T, S and RTS: on the clean test set, then on the transformed one.
PAPER = {
    "plain": ("57.1/80.2 " * 4, "36.6/57.7 46.5/70.8 53.3/76.9 33.3/55.2"),
    "input": ("56.3/79.7 56.3/79.4 55.6/78.9 56.6/79.8", "36.5/58.3 50.0/73.9 54.0/77.6 36.0/58.2"),
    "ti-conv1": (
        "55.0/78.4 56.6/79.7 56.2/79.1 56.5/79.4",
        "35.7/57.9 50.5/74.4 54.0/77.5 35.6/58.0",
    ),
    "ti-conv2": (
        "56.1/79.3 56.5/79.7 56.2/79.3 56.6/79.7",
        "36.1/58.2 49.9/74.0 53.9/77.5 35.5/57.8",
    ),
    "ti-conv3": (
        "56.7/79.6 56.9/79.9 56.4/79.4 57.0/80.0",
        "36.8/58.9 50.0/74.2 54.6/77.9 36.3/58.9",
    ),
    "ti-conv4": (
        "57.1/80.1 57.2/80.1 56.7/79.5 56.9/79.9",
        "37.2/59.5 50.3/74.3 54.5/77.7 36.2/58.9",
    ),
    "ti-conv5": (
        "57.1/80.2 57.6/80.5 57.0/80.0 57.1/80.0",
        "37.1/59.2 50.1/74.6 54.7/78.0 36.0/58.7",
    ),
    "ti-conv1,2,5": (
        "57.2/80.2 57.5/80.4 57.1/80.2 57.2/80.3",
        "37.3/60.2 51.3/75.4 55.0/78.5 37.5/60.5",
    ),
}


@dataclass(frozen=True)
class ClassifyPlan(TrainingPlan):
    methods: tuple[str, ...] = tuple(PAPER)
    kinds: tuple[str, ...] = KINDS
    seeds: int = 3
    test_images: int | None = None

    def __post_init__(self) -> None:
        check_plan(self, kinds=KINDS)


FULL = ClassifyPlan()
QUICK = ClassifyPlan(
    model="alexnet",
    steps=60,
    batch_size=32,
    learning_rate=0.0002,
    cut_every=0.8,
    size=128,
    methods=("plain", "input", "ti-conv5", "ti-conv1,2,5"),
    kinds=("RTS",),
    seeds=1,
    test_images=500,
)


def warped_stages(method: str) -> tuple[int, ...]:
    if method == "plain":
        return ()
    if method == "input":
        return (0,)
    if not re.fullmatch(r"ti-conv[1-9](,[1-9])*", method):
        raise InvalidInput(f"Unknown method {method!r}. Choose from: {'; '.join(PAPER)}.")
    return tuple(sorted({int(stage) for stage in method.removeprefix("ti-conv").split(",")}))


def run(data: Path, study: Study, plan: ClassifyPlan) -> Results:
    training, testing = split(data, plan.test_images)
    classifiers = Classifiers(study, training, plan)
    for method in plan.methods:
        classifiers.check(warped_stages(method))
    key = [classifiers.key, testing.digest()]

    def row(method: str, kinds: str, test: str) -> Row:
        stages = warped_stages(method)
        trained_with = kinds if stages else ""
        tested_with = kinds if test == "transformed" else ""

        def measure(seed: int, cell: Cell) -> tuple[float, float]:
            network = classifiers.trained(stages, trained_with, seed)
            cell.advance(0, len(testing))
            return accuracy(network, testing.for_testing(plan.size, tested_with))

        label = f"testing {method} {trained_with or 'CNN'} on {tested_with or test}"
        by_seed = [
            study.cell(f"{label}, seed {seed}", key, partial(measure, seed))
            for seed in range(plan.seeds)
        ]
        top1, top5 = zip(*by_seed, strict=True)
        paper, paper_top5 = _paper(method, kinds, test)
        return {
            "method": method,
            "kinds": kinds,
            "test": test,
            **over_seeds("accuracy", top1),
            "top5": over_seeds("top5", top5)["top5"],
            "paper": paper,
            "paper_top5": paper_top5,
        }

    rows = [row(*case) for case in product(plan.methods, plan.kinds, ("clean", "transformed"))]
    _save_models(classifiers, plan)
    facts = {
        "classes": len(set(training.labels)),
        "train_images": len(training),
        "test_images": len(testing),
    }
    chart = Chart("accuracy", rows, "method", "accuracy", "kinds", ("test",), lines=True)
    return Results({"rows": rows}, [chart], facts)


def _save_models(classifiers: Classifiers, plan: ClassifyPlan) -> None:
    """The first seed's networks, for `invariance` or a collection."""
    for method in plan.methods:
        stages = warped_stages(method)
        for kinds in plan.kinds if stages else [""]:
            model = classifiers.checkpoint(stages, kinds, seed=0)
            model.save(classifiers.study.out / "models" / f"{model.name}.safetensors")


def _paper(method: str, kinds: str, test: str) -> tuple[float | None, float | None]:
    if method not in PAPER:
        return None, None
    clean, transformed = PAPER[method]
    by_kinds = (clean if test == "clean" else transformed).split()
    top1, top5 = by_kinds[KINDS.index(kinds)].split("/")
    return float(top1), float(top5)
