"""The default model's recipe with the random transform layer at three places, and without it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, row
from benchmarks.plain_scores import COLUMNS, plain_scores
from model.training.loop import train
from model.training.recipe import Recipe

RECIPE = Recipe(
    batch_size=48, transform_share=0.25, hold_out=0, add_attention=True, keep_trained=True
)
VARIANTS = {
    "None": {"transform": "none"},
    "After stage 2": {"transform_after": (2,)},
    "After stage 3": {"transform_after": (3,)},
    "After stage 4": {"transform_after": (4,)},
}


def main():
    given = arguments(
        __doc__,
        photos={"type": Path, "required": True, "help": "the folder to train on"},
        steps={"type": int, "default": 800},
        blend={"type": float, "default": 0.8},
        whitening_steps={"type": int, "default": 40},
        input_size={"type": int, "default": 192},
        seeds={"type": int, "default": 3},
    )
    budget = replace(RECIPE, steps=given.steps, input_size=given.input_size)
    budget = replace(budget, blend=given.blend, whitening_steps=given.whitening_steps)
    scores = {name: [] for name in VARIANTS}
    row("Layer", "Seed", *COLUMNS)
    with TemporaryDirectory() as scratch:
        for seed in range(given.seeds):
            for name, changes in VARIANTS.items():
                recipe = replace(budget, seed=seed, **changes)
                model = train(given.photos, Path(scratch, "model"), recipe, model="ticnn-v1")
                scores[name].append(plain_scores(model, given.data))
                row(name, seed, *(f"{score:.3f}" for score in scores[name][-1]))
    for name, runs in scores.items():
        columns = np.transpose(runs)
        row(name, "all", *(f"{each.mean():.3f} ± {each.std(ddof=1):.3f}" for each in columns))


if __name__ == "__main__":
    main()
