"""The tables of Le et al. (2010): tiled networks under a linear SVM, and TICA's speed."""

from dataclasses import astuple
from pathlib import Path

from ticnn.experiments import datasets
from ticnn.experiments.figures import draw_filters
from ticnn.experiments.results import Chart, Results, Row, over_seeds
from ticnn.experiments.study import Study
from ticnn.experiments.tiled_networks import Design
from ticnn.experiments.tiled_plan import TiledPlan
from ticnn.experiments.tiled_trials import TiledTrials

# By data set and method, then maps, tile and fine-tuning where the paper's row has them.
PAPER: dict[tuple[object, ...], float] = {
    ("cifar10", "pixels"): 41.1,
    ("cifar10", "tica"): 56.1,
    ("cifar10", "patch-ica", 16, 1, False): 51.54,
    ("cifar10", "tiled", 16, 1, False): 58.66,
    ("cifar10", "tiled", 48, 1, False): 66.1,
    ("cifar10", "tiled", 48, 1, True): 65.1,
    ("cifar10", "deep-tiled", 10, 2, True): 73.1,
    ("norb", "pixels"): 80.2,
    ("norb", "tica"): 89.6,
    ("norb", "tiled", 48, 1, False): 94.5,
    ("norb", "tiled", 16, 2, True): 96.1,
    ("norb-675", "pixels"): 20.8,
    ("norb-675", "tiled", 4, 2, False): 64.9,
    ("norb-675", "tiled", 22, 2, False): 72.2,
}


FULL = TiledPlan()
QUICK = TiledPlan(
    methods=("pixels", "patch-ica", "tiled"),
    networks=("16x1", "16x2"),
    seeds=1,
    steps=20,
    unlabelled=2000,
    tuning_steps=1000,
    folds=1,
    svm_steps=30,
    speed_maps=(1,),
    train_images=12_000,
    test_images=2000,
)


def run(data: Path, study: Study, plan: TiledPlan) -> Results:
    dataset = datasets.load(data, plan.train_images, plan.test_images)
    trials = TiledTrials(dataset, study, plan)
    designs = plan.designs(trials.channels, trials.side)
    splits = [dataset.name]
    if dataset.train.few is not None:
        splits.append(f"{dataset.name}-675")

    rows: list[Row] = []
    charts = []
    bars = []
    for split in splits:
        few = split != dataset.name
        by_design = {design: _row(design, split, trials.scores(design, few)) for design in designs}
        sweep = [
            row
            for design, row in by_design.items()
            if design.method == "tiled" and not design.fine_tuned
        ]
        if len(sweep) > 1:
            best = max(sweep, key=lambda row: row["held_out"])
            best["chosen"] = True
            charts.append(Chart(f"sweep-{split}", sweep, "maps", "accuracy", "tile", lines=True))
        rows += by_design.values()
        bars += [row | {"network": design.title} for design, row in by_design.items()]
    if bars:
        charts.append(Chart("accuracy", bars, "network", "accuracy", panels=("dataset",)))

    for design in designs:
        if design.method != "pixels":
            file = f"tiled-filters-{design.title.replace(' ', '-')}.png"
            draw_filters(trials.filters(design), study.out / file)

    speeds = [trials.speed(maps) for maps in plan.speed_maps]
    if speeds:
        charts.append(Chart("speed", speeds, "maps", "speed_up", lines=True))
    facts = {"train_images": len(dataset.train), "test_images": len(dataset.test)}
    return Results({"rows": rows, "speed": speeds}, charts, facts)


def _row(design: Design, split: str, by_seed: list[dict[str, float]]) -> Row:
    held_out = over_seeds("mean", [scores["held_out"] for scores in by_seed])
    return {
        "dataset": split,
        "method": design.method,
        "maps": design.maps or None,
        "tile": design.tile or None,
        "fine_tuned": design.fine_tuned,
        **over_seeds("accuracy", [scores["accuracy"] for scores in by_seed]),
        "held_out": held_out["mean"],
        "paper": PAPER.get((split, *astuple(design)), PAPER.get((split, design.method))),
        "chosen": False,
        "cost_by_seed": [scores["cost"] for scores in by_seed],
    }
