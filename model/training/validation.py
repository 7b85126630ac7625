"""Keeping some photos out of training, and scoring a model on them."""

from typing import Any

import numpy as np
import torch
from numpy.random import Generator, default_rng
from PIL import Image

from model.checkpoint import Checkpoint
from model.imaging import Pixels
from model.runtime.torch_runtime import TorchRuntime
from model.training import cutouts, snapshots
from model.training.data import Photos

MOST_GROUPS = 200  # that are held out
FEWEST_GROUPS = 2
MOST_SEARCHED = 400  # pictures among which a query must find its own
BATCH = 16


def split(photos: Photos, share: float, seed: int) -> tuple[Photos, Photos | None]:
    """Those to train on, and those held out, unless there are too few to spare any.

    Whole groups are held out. If some have several pictures, they are chosen among those.
    """
    groups, sizes = np.unique(photos.groups, return_counts=True)
    eligible = groups[sizes > 1] if photos.has_pairs else groups
    count = min(int(share * len(eligible)), MOST_GROUPS)
    if count < FEWEST_GROUPS:
        return photos, None
    chosen = default_rng([seed, 5]).choice(eligible, count, replace=False)
    is_held = np.isin(photos.groups, chosen)
    kept = np.flatnonzero(~is_held).tolist()
    return photos.subset(kept), photos.subset(np.flatnonzero(is_held).tolist())


def compare(
    training: Photos,
    held_out: Photos,
    models: tuple[Checkpoint, Checkpoint],
    seed: int,
    device: str,
) -> dict[str, Any]:
    """How the models from before and after training do on the same queries."""
    before, after = models
    validation = Validation(training, held_out, after.input_size, seed)
    if not validation.queries:
        return {}
    return {
        "queries": validation.queries,
        "real": validation.is_real,
        "before": validation.score(before, device),
        "after": validation.score(after, device),
    }


class Validation:
    """One query for each held-out group: a real picture if it has several, else a made snapshot."""

    def __init__(self, training: Photos, held_out: Photos, side: int, seed: int) -> None:
        rng = default_rng([seed, 6])
        self.is_real = held_out.has_pairs
        self._queries: list[tuple[int, Pixels]] = []
        self._searched: list[tuple[int, Pixels]] = []

        def others(rng: Generator) -> Image.Image:
            photo = training.read(int(rng.integers(len(training))), side)[1].image
            return cutouts.within_bounds(photo, 2 * side)

        groups = np.array(held_out.groups)
        for group in np.unique(groups).tolist():
            members = rng.permutation(np.flatnonzero(groups == group))[:2].tolist()
            read = [held_out.read(member, side) for member in members]
            if [index for index, _ in read] != members:  # a picture was unreadable
                continue
            first = read[0][1]
            self._searched.append((group, first.pixels(side)))
            if self.is_real:
                self._queries.append((group, read[1][1].pixels(side)))
            else:
                thing = snapshots.thing_from(cutouts.within_bounds(first.image, 2 * side), rng)
                view = snapshots.among_clutter(thing, side, others, rng).pixels
                self._queries.append((group, (255 * view).to(torch.uint8).permute(1, 2, 0).numpy()))
        for position in rng.permutation(len(training))[: MOST_SEARCHED - len(self._searched)]:
            self._searched.append((-1, training.read(int(position), side)[1].pixels(side)))

    @property
    def queries(self) -> int:
        return len(self._queries)

    def score(self, model: Checkpoint, device: str) -> float:
        """The share of the queries whose own picture comes first."""
        runtime = TorchRuntime(model, device)

        def embed(pictures: list[tuple[int, Pixels]]) -> np.ndarray:
            pixels = np.stack([picture for _, picture in pictures])
            starts = range(0, len(pixels), BATCH)
            return np.concatenate([runtime.embed(pixels[at : at + BATCH]) for at in starts])

        nearest = (embed(self._queries) @ embed(self._searched).T).argmax(axis=1)
        found = np.array([group for group, _ in self._searched])[nearest]
        return round(float(np.mean(found == [group for group, _ in self._queries])), 4)
