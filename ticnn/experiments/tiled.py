"""The tables of Le et al. (2010): tiled networks under a linear SVM, and TICA's speed."""

import re
import time
from dataclasses import asdict, astuple, dataclass, replace
from functools import cached_property, partial
from itertools import islice, product
from pathlib import Path

from torch import Tensor

from model.errors import InvalidInput
from model.training import tica
from model.training.svm import COSTS, fit_svm
from model.training.whitening import Zca
from ticnn.experiments import datasets
from ticnn.experiments.figures import draw_filters
from ticnn.experiments.results import Chart, Results, Row, check_plan, over_seeds
from ticnn.experiments.study import Cell, Study, seeded
from ticnn.experiments.tiled_networks import FIELD, Design, Extractor, fine_tune, pretrain

METHODS = ("pixels", "tica", "patch-ica", "tiled", "deep-tiled")
SWEEP = tuple(f"{maps}x{tile}" for tile in (1, 2, 25) for maps in (4, 10, 16, 22, 32))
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


@dataclass(frozen=True)
class Plan:
    methods: tuple[str, ...] = METHODS
    networks: tuple[str, ...] = (*SWEEP, "48x1", "48x1-tuned", "16x2-tuned")  # maps x tile
    seeds: int = 3
    steps: int = 200  # of Algorithm 1, at most
    unlabelled: int = 10_000
    level_contrast: bool = False
    whitening_floor: float = 0.01
    faintest_axis: float = 0.91  # 0 leaves the filters free
    overcomplete: float = 10.0  # standard TICA's units for each input
    tuning_steps: int = 40_000
    costs: tuple[float, ...] = COSTS
    folds: int = 10
    svm_steps: int = 200
    speed_maps: tuple[int, ...] = (1, 2, 4, 8, 16)
    train_images: int | None = None
    test_images: int | None = None

    def __post_init__(self) -> None:
        check_plan(
            self, may_be_zero=("speed_maps", "steps", "methods", "faintest_axis"), methods=METHODS
        )
        if self.folds > 10:
            raise InvalidInput("Each fold is a tenth of the images, so there are at most 10.")


QUICK = Plan(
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


def run(data: Path, study: Study, plan: Plan) -> Results:
    wanted = [_parse(name) for name in plan.networks]
    bench = _Bench(datasets.load(data, plan.train_images, plan.test_images), study, plan)
    name, designs = bench.data.name, bench.designs(wanted)
    splits = [name] if bench.data.train.few is None else [name, f"{name}-675"]
    rows = [bench.row(design, split) for split, design in product(splits, designs)]
    charts = []
    for split in splits:
        own = [r for r in rows if (r["dataset"], r["method"]) == (split, "tiled")]
        if len(sweep := [row for row in own if not row["fine_tuned"]]) > 1:
            max(sweep, key=lambda row: row["held_out"])["chosen"] = True
            charts.append(Chart(f"sweep-{split}", sweep, "maps", "accuracy", "tile", lines=True))
    named = [row | {"network": _title(d)} for row, d in zip(rows, designs * 2, strict=False)]
    charts += [Chart("accuracy", named, "network", "accuracy", panels=("dataset",))] * bool(rows)
    for design in (design for design in designs if design.method != "pixels"):
        file = f"tiled-filters-{_title(design).replace(' ', '-')}.png"
        draw_filters(bench.filters(design), study.out / file)
    speeds = [bench.speed(maps) for maps in plan.speed_maps]
    charts += [Chart("speed", speeds, "maps", "speed_up", lines=True)] * bool(speeds)
    facts = {"train_images": len(bench.data.train), "test_images": len(bench.data.test)}
    return Results({"rows": rows, "speed": speeds}, charts, facts)


def _parse(network: str) -> Design:
    if not (found := re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d{0,3})(-tuned)?", network)):
        raise InvalidInput(f"{network!r} is not maps x tile, such as 16x2 or 16x2-tuned.")
    return Design("tiled", int(found[1]), int(found[2]), bool(found[3]))


def _title(design: Design) -> str:
    size = f" {design.maps}x{design.tile}" if design.tile else ""
    return f"{design.method}{size}{' tuned' * design.fine_tuned}"


def _levelled(images: Tensor) -> Tensor:
    """Each image at one brightness and contrast. A nearly blank one is not blown up."""
    levels = images.float()
    levels -= levels.mean(dim=(1, 2, 3), keepdim=True)
    return levels.div_((levels.var(dim=(1, 2, 3), keepdim=True) + 10).sqrt())


class _Bench:
    def __init__(self, data: datasets.Dataset, study: Study, plan: Plan) -> None:
        if len(data.train) < 20:
            raise InvalidInput("Holding out a tenth takes 20 training images or more.")
        self.data, self.study, self.plan = data, study, plan
        self.channels, self.side = data.train.images.shape[1:3]
        self.units = self.side - FIELD + 1  # across a map
        self.white_key = [data.digest(), plan.whitening_floor, plan.level_contrast]
        self._input = _levelled if plan.level_contrast else Tensor.float

    def designs(self, networks: list[Design]) -> list[Design]:
        """A tile as large as the map is untied, and so is any larger one."""
        if (most := max(n.maps for n in networks)) > (inputs := self.channels * FIELD**2):
            raise InvalidInput(f"A field of {inputs} inputs has no room for {most} maps.")
        dense = self.plan.overcomplete * self.channels * self.side**2 / self.units**2
        table = {
            "pixels": [Design("pixels")],
            "tica": [Design("tica", max(1, round(dense)))],
            "patch-ica": [Design("patch-ica", 16, 1)],
            "tiled": [replace(n, tile=min(n.tile, self.units)) for n in networks],
            "deep-tiled": [Design("deep-tiled", 10, 2, tuned) for tuned in (False, True)],
        }
        return list(dict.fromkeys(d for method in self.plan.methods for d in table[method]))

    @cached_property
    def zca(self) -> Zca:
        def fit(cell: Cell) -> dict[str, Tensor]:
            cell.advance(0, 1)
            return asdict(Zca.fit(self._input(self.data.train.images), self.plan.whitening_floor))

        return Zca(**self.study.cell("whitening", self.white_key, fit))

    @cached_property
    def white(self) -> tuple[Tensor, Tensor]:
        train, test = (self.zca(self._input(p.images)) for p in (self.data.train, self.data.test))
        return train, test

    def row(self, design: Design, split: str) -> Row:
        few, plan = split != self.data.name, self.plan
        key = [self._key(design, few), few, plan.costs, plan.folds, plan.svm_steps]
        found = [
            self.study.cell(
                f"SVM on {_title(design)}, seed {seed}", key, partial(self._test, design, few, seed)
            )
            for seed in range(1 if design.method == "pixels" else plan.seeds)
        ]
        return (
            {"dataset": split, "method": design.method, "maps": design.maps or None}
            | {"tile": design.tile or None, "fine_tuned": design.fine_tuned}
            | over_seeds("accuracy", [one["accuracy"] for one in found])
            | {"held_out": over_seeds("mean", [one["held_out"] for one in found])["mean"]}
            | {"paper": PAPER.get((split, *astuple(design)), PAPER.get((split, design.method)))}
            | {"chosen": False, "cost_by_seed": [one["cost"] for one in found]}
        )

    def _key(self, design: Design, few: bool) -> list[object]:
        if design.method == "pixels":
            return [self.white_key[0]]
        tuning = [self.plan.tuning_steps, few] if design.fine_tuned else []
        pretraining = self.plan.steps, self.plan.unlabelled, self.plan.faintest_axis
        return [self.white_key, design.maps, *pretraining, *tuning]

    def _labelled(self, few: bool) -> Tensor | slice:
        return self.data.train.few if few and self.data.train.few is not None else slice(None)

    def _test(self, design: Design, few: bool, seed: int, cell: Cell) -> dict[str, float]:
        chosen, plan = self._labelled(few), self.plan
        if design.method == "pixels":
            train, test = (
                self.data.train.images[chosen].flatten(1),
                self.data.test.images.flatten(1),
            )
        else:
            network = self._trained(design, few, seed)
            train, test = network.features(self.white[0][chosen]), network.features(self.white[1])
        svm = fit_svm(
            train,
            self.data.train.labels[chosen].to(self.study.device),
            costs=plan.costs,
            folds=plan.folds,
            steps=plan.svm_steps,
            on_step=lambda step: cell.advance(step, plan.svm_steps),
        )
        right = float((svm.predict(test).cpu() == self.data.test.labels).double().mean())
        return {"accuracy": 100 * right, "held_out": 100 * svm.validation, "cost": svm.cost}

    def _new(self, design: Design, seed: int) -> Extractor:
        with seeded(seed):
            return Extractor(design, self.channels, self.side).to(self.study.device)

    def _trained(self, design: Design, few: bool, seed: int) -> Extractor:
        def train(cell: Cell) -> dict[str, Tensor]:
            if design.fine_tuned:
                network = self._trained(replace(design, fine_tuned=False), few, seed)
                chosen = self._labelled(few)
                images, labels = self.white[0][chosen], self.data.train.labels[chosen]
                fine_tune(network, images, labels, self.plan.tuning_steps, seed, cell)
            else:
                network, images = self._new(design, seed), self.white[0][: self.plan.unlabelled]
                with seeded(seed, 1):
                    pretrain(
                        network, design, images, self.plan.steps, self.plan.faintest_axis, cell
                    )
            return network.state_dict()

        label, network = f"training {_title(design)}, seed {seed}", self._new(design, seed)
        network.load_state_dict(self.study.cell(label, self._key(design, few), train))
        return network

    def filters(self, design: Design) -> Tensor:
        """The first layer's, as (N, C, H, W), each map's together."""
        weight = self._trained(design, False, 0).first.weight.detach().cpu()
        if design.method == "tica":
            return weight[: 4 * self.units].view(-1, self.channels, self.side, self.side)
        return weight[:4, :4].movedim(2, 0).flatten(0, 2)

    def speed(self, maps: int) -> Row:
        """Untied local fields against standard TICA with as many units, over three steps."""

        def seconds(design: Design, cell: Cell) -> float:
            layer = self._new(design, 0).first
            images = self.white[0][: self.plan.unlabelled].to(self.study.device)
            layer.orthonormalise()
            cell.advance(0, 3)
            started = time.perf_counter()
            steps = len(list(islice(tica.descend(layer, images), 3)))
            return (time.perf_counter() - started) / max(1, steps)

        designs = Design("tiled", maps, self.units), Design("tica", maps)
        local, standard = self.study.cell(
            f"timing {maps} maps",
            [self.white_key, self.plan.unlabelled, str(self.study.device)],
            lambda cell: [seconds(design, cell) for design in designs],
        )
        return {
            "maps": maps,
            "units": maps * self.units**2,
            "local_seconds": round(local, 3),
            "standard_seconds": round(standard, 3),
            "speed_up": round(standard / local, 1),
        }
