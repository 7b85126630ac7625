"""The views that each step of training draws from the photos."""

from collections import defaultdict
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator, default_rng
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from model.training import cutouts, snapshots
from model.training.augmentation import backdrop, lay_on, slight_view, views
from model.training.data import Photos
from model.training.recipe import Recipe
from model.training.snapshots import Others, View
from ticnn.types.errors import InvalidInput

# Files that follow each other are often alike, such as one brand's products. A batch takes them
# in runs, so that the model has to tell them apart.
RUN = 3
SURFACE_GROUP = 12  # photos of a batch that share a surface
TABLE_SHARE = 0.25  # of the objects, which are shown twice on a table and never on white


class Batch(NamedTuple):
    views: Tensor  # (V, 3, S, S)
    targets: Tensor  # (V,)
    masks: Tensor  # (V, 1, S, S), as in `View`


class Steps(Dataset[Batch]):
    """Item n is this process's part of step n.

    It depends only on the seed and n, so a resumed run sees what an unbroken one would.
    A target is the photo's class for softmax, and otherwise the number of its group.
    """

    def __init__(self, photos: Photos, recipe: Recipe, rank: int = 0, processes: int = 1) -> None:
        self.photos = photos
        self.recipe = recipe
        contrastive = recipe.objective == "contrastive"
        self.targets = photos.groups if contrastive else photos.labels()
        self.views = 2 if contrastive else 1
        self.size = min(recipe.batch_size, len(photos)) // processes * processes
        if self.size < 2:
            raise InvalidInput(f"{processes} processes need a batch of at least as many photos.")
        # This process's places in the whole batch.
        self.slots = range(rank * self.size // processes, (rank + 1) * self.size // processes)
        self._members = defaultdict(list)
        for index, group in enumerate(photos.groups):
            self._members[group].append(index)

    def __len__(self) -> int:
        return self.recipe.steps

    def __getitem__(self, step: int) -> Batch:
        chosen = self._chosen(step)
        read = cache(self._read)

        def other_than(slot: int, rng: Generator) -> Image.Image:
            return read(chosen[(slot + int(rng.integers(1, self.size))) % self.size])[1]

        made = []
        targets = []
        for slot in self.slots:
            index, photo = read(chosen[slot])
            made += self._views(index, photo, partial(other_than, slot), step, slot)
            targets += [self.targets[index]] * self.views
        pixels = torch.stack([view.pixels for view in made])
        return Batch(pixels, torch.tensor(targets), torch.stack([view.mask for view in made]))

    def _chosen(self, step: int) -> list[int]:
        """The photos of the whole batch. An epoch shows each photo at most once."""
        count = len(self.photos)
        epoch, batch = divmod(step, count // self.size)
        starts = default_rng([self.recipe.seed, 0, epoch]).permutation(np.arange(0, count, RUN))
        # A last, shorter run stays at the end, so that no other run straddles two batches.
        starts = starts[np.argsort(starts + RUN > count, kind="stable")]
        order = (starts[:, None] + np.arange(RUN)).ravel()
        return list(order[order < count][batch * self.size : (batch + 1) * self.size].tolist())

    def _read(self, start: int) -> tuple[int, Image.Image]:
        side = 2 * self.recipe.view_size
        index, picture = self.photos.read(start, side)
        return index, cutouts.within_bounds(picture.image, side)

    def _views(
        self, index: int, photo: Image.Image, others: Others, step: int, slot: int
    ) -> list[View]:
        seed = self.recipe.seed
        size = self.recipe.view_size
        rng = default_rng([seed, 1, step, slot])
        partners = [other for other in self._members[self.photos.groups[index]] if other != index]
        if partners and self.views == 2:
            pair = photo, self._read(int(rng.choice(partners)))[1]
            return [_unmasked(slight_view(picture, size, rng)) for picture in pair]

        of_run = [seed, 4, step, slot // RUN]
        share = default_rng(of_run).random()
        if self.views == 2 and share < self.recipe.object_share:
            # Seeded by the run, so that its photos get the same shape and differ only in print.
            thing = snapshots.thing_from(photo, default_rng([*of_run, 1]))
            if share < TABLE_SHARE * self.recipe.object_share:
                table = self._surface(default_rng([*of_run, 2]))
                return [snapshots.on_table(thing, size, table, rng) for _ in range(2)]
            shot = snapshots.catalogue_shot(thing, size, rng)
            return [shot, snapshots.among_clutter(thing, size, others, rng)]

        of_group = default_rng([seed, 3, step, slot // SURFACE_GROUP])
        if of_group.random() < self.recipe.surface_share:
            scene = lay_on(self._surface(of_group), photo, rng)
            return list(map(_unmasked, views(scene, self.views, size, rng, closest=0.65)))
        scenes = views(photo, self.views, size, rng)
        return [View(scene, torch.ones_like(scene[:1])) for scene in scenes]

    def _surface(self, rng: Generator) -> Image.Image:
        """A background for several photos to share, so that the model learns to ignore it."""
        return backdrop(self._read(int(rng.integers(len(self.photos))))[1], rng)


def _unmasked(pixels: Tensor) -> View:
    return View(pixels, torch.full_like(pixels[:1], torch.nan))
