"""Training photos, and the batch that each step draws from them."""

import hashlib
import logging
import os
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import Dataset

from model.errors import InvalidInput, TicnnError
from model.files import walk
from model.imaging import Decoder, Picture, has_picture_ending
from model.training.augmentation import backdrop, lay_on, views
from model.training.recipe import Recipe

log = logging.getLogger(__name__)

SURFACE_GROUP = 12  # photos of a batch that share a surface


class Photos:
    """The pictures under a folder. A picture's class is its first subfolder."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InvalidInput(f"{root} is not a folder. Give a folder of photos to train on.")
        found = walk(root, lambda path, error: log.warning("Skipped %s: %s", path, error))
        self.root = root
        self.paths = [
            path.relative_to(root)
            for path in found
            if has_picture_ending(path.name) and os.path.isfile(path)
        ]
        if len(self.paths) < 2:
            raise InvalidInput(f"Training needs at least two pictures; {root} has fewer.")
        self._unreadable: set[int] = set()

    def __len__(self) -> int:
        return len(self.paths)

    def digest(self) -> str:
        """A hash of the pictures' names."""
        return hashlib.sha256(b"\0".join(map(os.fsencode, self.paths))).hexdigest()

    def labels(self) -> list[int]:
        """The number of each picture's class."""
        folders = [path.parts[0] if len(path.parts) > 1 else None for path in self.paths]
        if None in folders or len(set(folders)) < 2:
            raise InvalidInput(
                f"The softmax objective needs every picture in {self.root} to be in one of at "
                "least two class folders. Use --objective contrastive for unlabelled pictures."
            )
        numbers = {name: number for number, name in enumerate(dict.fromkeys(folders))}
        return [numbers[name] for name in folders]

    def read(self, start: int, side: int) -> tuple[int, Picture]:
        """The first readable picture from `start` on, and its position."""
        for offset in range(len(self)):
            index = (start + offset) % len(self)
            if index in self._unreadable:
                continue
            path = self.root / self.paths[index]
            try:
                return index, Decoder().decode(path.read_bytes(), side)
            except (TicnnError, OSError) as error:
                log.warning("Skipped %s: %s", path, error)
                self._unreadable.add(index)
        raise InvalidInput(f"None of the pictures in {self.root} can be read.")


class Batches(Dataset[tuple[Tensor, Tensor]]):
    """Item n is this process's part of step n: views (V, 3, S, S) and their targets (V,).

    It depends only on the seed and n, so a resumed run sees what an unbroken one would.
    A target is the photo's class for softmax, and the photo's own number otherwise.
    """

    def __init__(self, photos: Photos, recipe: Recipe, rank: int = 0, processes: int = 1) -> None:
        self.photos = photos
        self.recipe = recipe
        contrastive = recipe.objective == "contrastive"
        self.targets = list(range(len(photos))) if contrastive else photos.labels()
        self.views = 2 if contrastive else 1
        self.size = min(recipe.batch_size, len(photos)) // processes * processes
        if self.size < 2:
            raise InvalidInput(f"{processes} processes need a batch of at least as many photos.")
        # This process's places in the whole batch.
        self.slots = range(rank * self.size // processes, (rank + 1) * self.size // processes)

    def __len__(self) -> int:
        return self.recipe.steps

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        seed = self.recipe.seed
        side = self.recipe.view_size
        epoch, batch = divmod(step, len(self.photos) // self.size)
        order = np.random.default_rng([seed, 0, epoch]).permutation(len(self.photos))
        pictures = []
        targets = []
        for slot in self.slots:
            index, picture = self.photos.read(int(order[batch * self.size + slot]), 2 * side)
            rng = np.random.default_rng([seed, 1, step, slot])
            surface = self._surface(step, slot // SURFACE_GROUP)
            if surface:
                scene = lay_on(surface, picture.image, rng)
                pictures.append(views(scene, self.views, side, rng, closest=0.65))
            else:
                pictures.append(views(picture.image, self.views, side, rng))
            targets += [self.targets[index]] * self.views
        return torch.cat(pictures), torch.tensor(targets)

    def _surface(self, step: int, group: int) -> Image.Image | None:
        """A background for a group of photos to share, so that the model learns to ignore it."""
        rng = np.random.default_rng([self.recipe.seed, 3, step, group])
        if rng.random() >= self.recipe.surface_share:
            return None
        _, picture = self.photos.read(int(rng.integers(len(self.photos))), self.recipe.view_size)
        return backdrop(picture.image, rng)
