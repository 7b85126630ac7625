"""Trains, tests and times the networks of the `tiled` experiment on one data set.

`few` selects small NORB's split in which only 675 training images have labels.
"""

import time
from dataclasses import asdict, replace
from functools import cached_property, partial
from itertools import islice

from torch import Tensor

from model.training import tica
from model.training.seeds import seeded
from model.training.whitening import Zca
from ticnn.experiments.datasets import Dataset
from ticnn.experiments.results import Row
from ticnn.experiments.study import Cell, Study
from ticnn.experiments.svm import fit_svm
from ticnn.experiments.tiled_networks import FIELD, Design, Extractor, fine_tune, pretrain
from ticnn.experiments.tiled_plan import TiledPlan
from ticnn.types.errors import InvalidInput

TIMED_STEPS = 3


class TiledTrials:
    def __init__(self, data: Dataset, study: Study, plan: TiledPlan) -> None:
        if len(data.train) < 20:
            raise InvalidInput("Holding out a tenth takes 20 training images or more.")
        self._data = data
        self._study = study
        self._plan = plan
        self.channels = data.train.images.shape[1]
        self.side = data.train.images.shape[2]
        self._map_side = self.side - FIELD + 1
        self._digest = data.digest()
        self._whitening_key = [self._digest, plan.whitening_floor, plan.level_contrast]

    def scores(self, design: Design, few: bool) -> list[dict[str, float]]:
        """For each seed: the SVM's `accuracy`, its `held_out` accuracy, and its chosen `cost`."""
        plan = self._plan
        key = [self._network_key(design, few), few, plan.costs, plan.folds, plan.svm_steps]
        seeds = 1 if design.method == "pixels" else plan.seeds
        return [
            self._study.cell(
                f"SVM on {design.title}, seed {seed}", key, partial(self._test, design, few, seed)
            )
            for seed in range(seeds)
        ]

    def filters(self, design: Design) -> Tensor:
        """Some of the first layer's filters (N, C, H, W), those of each map together."""
        weight = self._trained(design, few=False, seed=0).first.weight.detach().cpu()
        if design.method == "tica":
            return weight[: 4 * self._map_side].view(-1, self.channels, self.side, self.side)
        return weight[:4, :4].movedim(2, 0).flatten(0, 2)

    def speed(self, maps: int) -> Row:
        """The time of a step with untied local fields, and of standard TICA with as many units."""
        designs = Design("tiled", maps, self._map_side), Design("tica", maps)
        local, standard = self._study.cell(
            f"timing {maps} maps",
            [self._whitening_key, self._plan.unlabelled, str(self._study.device)],
            lambda cell: [self._seconds_a_step(design, cell) for design in designs],
        )
        return {
            "maps": maps,
            "units": maps * self._map_side**2,
            "local_seconds": round(local, 3),
            "standard_seconds": round(standard, 3),
            "speed_up": round(standard / local, 1),
        }

    def _seconds_a_step(self, design: Design, cell: Cell) -> float:
        layer = self._untrained(design, seed=0).first
        images = self._white_train[: self._plan.unlabelled].to(self._study.device)
        layer.orthonormalise()
        cell.advance(0, TIMED_STEPS)
        started = time.perf_counter()
        steps = len(list(islice(tica.descend(layer, images), TIMED_STEPS)))
        return (time.perf_counter() - started) / max(1, steps)

    def _test(self, design: Design, few: bool, seed: int, cell: Cell) -> dict[str, float]:
        plan = self._plan
        labelled = self._labelled(few)
        if design.method == "pixels":
            train = self._data.train.images[labelled].flatten(1)
            test = self._data.test.images.flatten(1)
        else:
            network = self._trained(design, few, seed)
            train = network.features(self._white_train[labelled])
            test = network.features(self._white_test)
        svm = fit_svm(
            train,
            self._data.train.labels[labelled].to(self._study.device),
            costs=plan.costs,
            folds=plan.folds,
            steps=plan.svm_steps,
            on_step=lambda step: cell.advance(step, plan.svm_steps),
        )
        right = float((svm.predict(test).cpu() == self._data.test.labels).double().mean())
        return {"accuracy": 100 * right, "held_out": 100 * svm.validation, "cost": svm.cost}

    def _labelled(self, few: bool) -> Tensor | slice:
        """An index of the training images whose labels may be used."""
        if few and self._data.train.few is not None:
            return self._data.train.few
        return slice(None)

    def _untrained(self, design: Design, seed: int) -> Extractor:
        with seeded(seed):
            return Extractor(design, self.channels, self.side).to(self._study.device)

    def _trained(self, design: Design, few: bool, seed: int) -> Extractor:
        if design.fine_tuned:
            train = partial(self._fine_tune, design, few, seed)
        else:
            train = partial(self._pretrain, design, seed)
        label = f"training {design.title}, seed {seed}"
        network = self._untrained(design, seed)
        network.load_state_dict(self._study.cell(label, self._network_key(design, few), train))
        return network

    def _pretrain(self, design: Design, seed: int, cell: Cell) -> dict[str, Tensor]:
        plan = self._plan
        network = self._untrained(design, seed)
        images = self._white_train[: plan.unlabelled]
        with seeded(seed, 1):
            pretrain(network, design, images, plan.steps, plan.faintest_axis, cell)
        return network.state_dict()

    def _fine_tune(self, design: Design, few: bool, seed: int, cell: Cell) -> dict[str, Tensor]:
        network = self._trained(replace(design, fine_tuned=False), few, seed)
        labelled = self._labelled(few)
        images = self._white_train[labelled]
        labels = self._data.train.labels[labelled]
        fine_tune(network, images, labels, self._plan.tuning_steps, seed, cell)
        return network.state_dict()

    def _network_key(self, design: Design, few: bool) -> list[object]:
        """All that decides a trained network, besides its title and seed."""
        if design.method == "pixels":
            return [self._digest]
        plan = self._plan
        key = [self._whitening_key, design.maps, plan.steps, plan.unlabelled, plan.faintest_axis]
        return [*key, plan.tuning_steps, few] if design.fine_tuned else key

    @cached_property
    def _white_train(self) -> Tensor:
        return self._zca(self._as_floats(self._data.train.images))

    @cached_property
    def _white_test(self) -> Tensor:
        return self._zca(self._as_floats(self._data.test.images))

    @cached_property
    def _zca(self) -> Zca:
        def fit(cell: Cell) -> dict[str, Tensor]:
            cell.advance(0, 1)
            images = self._as_floats(self._data.train.images)
            return asdict(Zca.fit(images, self._plan.whitening_floor))

        return Zca(**self._study.cell("whitening", self._whitening_key, fit))

    def _as_floats(self, images: Tensor) -> Tensor:
        """With `level_contrast`, each image gets the same brightness and contrast."""
        levels = images.float()
        if not self._plan.level_contrast:
            return levels
        levels -= levels.mean(dim=(1, 2, 3), keepdim=True)
        # The 10 keeps the noise of a nearly blank image from being amplified.
        return levels.div_((levels.var(dim=(1, 2, 3), keepdim=True) + 10).sqrt())
