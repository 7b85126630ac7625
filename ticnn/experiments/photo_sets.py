"""Class folders as training and test batches, with the test distortions of Shen et al. (2016)."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from model.layers.random_transform import Warps, warp
from model.runtime import cores
from model.training.augmentation import as_tensor
from model.training.data import Photos
from model.training.seeds import seeded
from ticnn.experiments.datasets import class_labels, class_names, shuffled
from ticnn.experiments.supervised import Batch, batch_indices
from ticnn.types.errors import InvalidInput

TRAINING_SHARE = 0.7  # of each class, where there is no folder of test photos
TEST_BATCH = 16


def load_resized(photos: Photos, index: int, size: int) -> tuple[int, Tensor]:
    """The first readable photo from `index` on, as (3, H, W), with room for crops of `size`."""
    short = round(size * 256 / 224)
    index, picture = photos.read(index, short)
    image = picture.image
    scale = short / min(image.size)
    # Of a very long photo only the middle is kept, as no test crop reaches its ends.
    width = min(image.width, 4 * image.height)
    height = min(image.height, 4 * image.width)
    left = (image.width - width) / 2
    top = (image.height - height) / 2
    resized = image.resize(
        (round(width * scale), round(height * scale)),
        Image.Resampling.BILINEAR,
        box=(left, top, left + width, top + height),
    )
    return index, as_tensor(resized)


def centre(pictures: Tensor, size: int) -> Tensor:
    top = (pictures.shape[-2] - size) // 2
    left = (pictures.shape[-1] - size) // 2
    return pictures[..., top : top + size, left : left + size]


def distortion(kinds: str) -> Warps:
    """Uniform: R within 45 degrees, S from 0.7 to 1.5, and T within a fifth of each side."""
    return Warps(
        degrees=(torch.rand(1) * 90 - 45) * ("R" in kinds),
        scale=(1 + (torch.rand(1, 1) * 0.8 - 0.3) * ("S" in kinds)).expand(1, 2),
        shift=(torch.rand(1, 2) * 0.4 - 0.2) * ("T" in kinds),
    )


@dataclass(frozen=True)
class PhotoSplit:
    """The training photos of a data set, or its test photos."""

    photos: Photos
    labels: list[int]  # of all those photos
    chosen: list[int]  # the indices of those in this split

    def __len__(self) -> int:
        return len(self.chosen)

    def sample(self, limit: int) -> "PhotoSplit":
        places = shuffled(len(self), limit).tolist()
        return replace(self, chosen=[self.chosen[place] for place in places])

    def digest(self) -> str:
        files = [self.photos.paths[index] for index in self.chosen]
        facts = [(str(file), (self.photos.root / file).stat().st_size) for file in files]
        return hashlib.sha256(ascii(facts).encode()).hexdigest()

    def for_testing(self, size: int, kinds: str = "") -> Iterator[Batch]:
        """Centre crops. A photo is distorted in the same way for every network."""
        return _loaded(_TestBatches(self, size, kinds), range(math.ceil(len(self) / TEST_BATCH)))

    def for_training(self, size: int, batch: int, seed: int, steps: range) -> Iterator[Batch]:
        """Random crops, half of them mirrored."""
        return _loaded(_TrainingBatches(self, size, batch, seed), steps)

    def read(self, places: Sequence[int], size: int) -> Iterator[tuple[int, Tensor]]:
        """Each photo with its index. An unreadable one is left out, and not replaced.

        Its replacement, the next photo in the folder, might belong to the other split.
        """
        for wanted in (self.chosen[place] for place in places):
            index, picture = load_resized(self.photos, wanted, size)
            if index == wanted:
                yield index, picture

    def batch(self, pictures: dict[int, Tensor]) -> Batch:
        if not pictures:
            raise InvalidInput(
                f"A whole batch of the pictures in {self.photos.root} is unreadable."
            )
        labels = [self.labels[index] for index in pictures]
        return torch.stack(list(pictures.values())), torch.tensor(labels)


@dataclass(frozen=True)
class _TestBatches(Dataset[Batch]):
    part: PhotoSplit
    size: int
    kinds: str

    def __getitem__(self, number: int) -> Batch:
        places = range(number * TEST_BATCH, min((number + 1) * TEST_BATCH, len(self.part)))
        pictures = {}
        for index, picture in self.part.read(places, self.size):
            if self.kinds:
                with seeded(index):
                    picture = warp(picture[None], distortion(self.kinds))[0]
            pictures[index] = centre(picture, self.size)
        return self.part.batch(pictures)


@dataclass(frozen=True)
class _TrainingBatches(Dataset[Batch]):
    part: PhotoSplit
    size: int
    batch: int
    seed: int

    def __getitem__(self, step: int) -> Batch:
        rng = np.random.default_rng([self.seed, 2, step])
        pictures = {}
        places = batch_indices(len(self.part), self.batch, self.seed, step).tolist()
        for index, picture in self.part.read(places, self.size):
            top = rng.integers(picture.shape[1] - self.size + 1)
            left = rng.integers(picture.shape[2] - self.size + 1)
            crop = picture[:, top : top + self.size, left : left + self.size]
            pictures[index] = crop.flip(2) if rng.random() < 0.5 else crop
        return self.part.batch(pictures)


def _loaded(batches: Dataset[Batch], numbers: range) -> Iterator[Batch]:
    workers = min(16, cores() // 4)  # with few cores, the network needs them all
    return iter(DataLoader(batches, batch_size=None, sampler=numbers, num_workers=workers))


def split(root: Path, test_images: int | None = None) -> tuple[PhotoSplit, PhotoSplit]:
    """train/ and val/ or test/ if `root` has them; otherwise each class is divided at random."""
    tests = [root / name for name in ("val", "test") if (root / name).is_dir()]
    if tests and (root / "train").is_dir():
        train = Photos(root / "train")
        test = Photos(tests[0])
        names = class_names(train.root)
        return (
            PhotoSplit(train, class_labels(train, names), list(range(len(train)))),
            PhotoSplit(test, class_labels(test, names), shuffled(len(test), test_images).tolist()),
        )
    photos = Photos(root)
    labels = class_labels(photos, class_names(root))
    quota = np.ceil(np.bincount(labels) * TRAINING_SHARE - 1e-9)  # training photos, by class
    training: list[int] = []
    testing: list[int] = []
    for index in shuffled(len(photos), None).tolist():
        if quota[labels[index]] > 0:
            quota[labels[index]] -= 1
            training.append(index)
        else:
            testing.append(index)
    if len(set(labels)) < 2 or not testing:
        raise InvalidInput(f"{root} needs two class folders or more, with four pictures in each.")
    return PhotoSplit(photos, labels, training), PhotoSplit(photos, labels, testing[:test_images])
