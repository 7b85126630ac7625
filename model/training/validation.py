"""Keeping some photos out of training, and scoring a model on them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator, default_rng
from PIL import Image

from model.checkpoint import Checkpoint
from model.imaging import Pixels
from model.runtime.torch_runtime import TorchRuntime
from model.training import cutouts, snapshots
from model.training.augmentation import as_pixels
from model.training.data import Photos

MOST_GROUPS = 200  # that are held out
FEWEST_GROUPS = 2
MOST_SEARCHED = 400  # pictures among which a query must find its own
ENOUGH_QUERIES = 200  # with fewer groups, each gets several, so that luck decides less
MOST_QUERIES_A_GROUP = 8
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


class Score(NamedTuple):
    """The greater score is the better. The margin decides between two that find as many."""

    found: float  # the share of the queries whose own picture comes first
    margin: float  # its mean lead over the best other picture, in standard deviations


class Validation:
    """Queries of the held-out groups: real pictures if they have several, else made snapshots.

    If nothing is held out, the queries are new snapshots of the training photos. Those favour
    the trained model, but still show training that did harm.
    """

    def __init__(
        self, training: Photos, held_out: Photos | None, side: int, seed: int, device: str
    ) -> None:
        self.is_held_out = held_out is not None
        self.is_real = held_out is not None and held_out.has_pairs
        self._training = training
        self._side = side
        self._device = device
        self._rng = default_rng([seed, 6])
        self._queries: list[tuple[int, Pixels]] = []  # each with its group
        self._searched: list[tuple[int, Pixels]] = []

        photos = held_out or training
        groups = self._rng.permutation(np.unique(photos.groups))[:MOST_GROUPS].tolist()
        queries_a_group = min(MOST_QUERIES_A_GROUP, math.ceil(ENOUGH_QUERIES / len(groups)))
        for group in groups:
            members = self._rng.permutation(np.flatnonzero(np.equal(photos.groups, group)))
            self._add_group(group, photos, members.tolist(), queries_a_group)
        others = np.flatnonzero(~np.isin(training.groups, groups))
        for position in self._rng.permutation(others)[: MOST_SEARCHED - len(self._searched)]:
            index, picture = training.read(int(position), side)
            self._searched.append((training.groups[index], picture.pixels(side)))

    @property
    def queries(self) -> int:
        return len(self._queries)

    def score(self, model: Checkpoint) -> Score:
        runtime = TorchRuntime(model, self._device)
        size = (model.input_size, model.input_size)

        def embed(pictures: list[tuple[int, Pixels]]) -> np.ndarray:
            images = (Image.fromarray(pixels) for _, pixels in pictures)
            resized = [image.resize(size, Image.Resampling.BILINEAR) for image in images]
            pixels = np.array(resized, np.uint8)
            starts = range(0, len(pixels), BATCH)
            return np.concatenate([runtime.embed(pixels[at : at + BATCH]) for at in starts])

        cosines = embed(self._queries) @ embed(self._searched).T
        is_own = np.equal.outer(
            [group for group, _ in self._queries], [group for group, _ in self._searched]
        )
        own = np.where(is_own, cosines, -1).max(axis=1)
        leads = own - np.where(is_own, -1, cosines).max(axis=1)
        margin = float(leads.mean() / (cosines.std() + 1e-9))
        return Score(round(float(np.mean(leads > 0)), 4), margin)

    def _add_group(self, group: int, photos: Photos, members: list[int], queries: int) -> None:
        pictures = []
        for member in members[: 1 + queries if self.is_real else 1]:
            index, picture = photos.read(member, self._side)
            if index == member:  # otherwise it was unreadable
                pictures.append(picture)
        if not pictures:
            return
        first, *rest = pictures
        self._searched.append((group, first.pixels(self._side)))
        if self.is_real:
            self._queries += [(group, picture.pixels(self._side)) for picture in rest]
        else:
            self._queries += [(group, self._snapshot(first.image)) for _ in range(queries)]

    def _snapshot(self, photo: Image.Image) -> Pixels:
        thing = snapshots.thing_from(cutouts.within_bounds(photo, 2 * self._side), self._rng)
        view = snapshots.among_clutter(thing, self._side, self._clutter, self._rng)
        return as_pixels(view.pixels)

    def _clutter(self, rng: Generator) -> Image.Image:
        _, picture = self._training.read(int(rng.integers(len(self._training))), self._side)
        return cutouts.within_bounds(picture.image, 2 * self._side)
