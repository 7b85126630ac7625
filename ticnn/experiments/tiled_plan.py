"""The settings of the `tiled` experiment, and the networks that they ask for."""

import re
from dataclasses import dataclass, replace

from ticnn.experiments.plans import check_plan
from ticnn.experiments.svm import COSTS
from ticnn.experiments.tiled_networks import FIELD, Design
from ticnn.types.errors import InvalidInput

METHODS = ("pixels", "tica", "patch-ica", "tiled", "deep-tiled")
SWEEP = tuple(f"{maps}x{tile}" for tile in (1, 2, 25) for maps in (4, 10, 16, 22, 32))


@dataclass(frozen=True)
class TiledPlan:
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
        for network in self.networks:
            _parse(network)

    def designs(self, channels: int, side: int) -> list[Design]:
        """One for each row of the table, on images of this shape."""
        networks = [_parse(network) for network in self.networks]
        most_maps = max(network.maps for network in networks)
        inputs = channels * FIELD**2
        if most_maps > inputs:
            raise InvalidInput(f"A field of {inputs} inputs has no room for {most_maps} maps.")
        map_side = side - FIELD + 1
        dense_maps = self.overcomplete * channels * side**2 / map_side**2
        by_method = {
            "pixels": [Design("pixels")],
            "tica": [Design("tica", max(1, round(dense_maps)))],
            "patch-ica": [Design("patch-ica", 16, 1)],
            # A tile as large as the map is untied, and so is any larger one.
            "tiled": [replace(each, tile=min(each.tile, map_side)) for each in networks],
            "deep-tiled": [Design("deep-tiled", 10, 2, tuned) for tuned in (False, True)],
        }
        designs = [design for method in self.methods for design in by_method[method]]
        return list(dict.fromkeys(designs))


def _parse(network: str) -> Design:
    found = re.fullmatch(r"([1-9]\d{0,3})x([1-9]\d{0,3})(-tuned)?", network)
    if not found:
        raise InvalidInput(f"{network!r} is not maps x tile, such as 16x2 or 16x2-tuned.")
    return Design("tiled", maps=int(found[1]), tile=int(found[2]), fine_tuned=bool(found[3]))
