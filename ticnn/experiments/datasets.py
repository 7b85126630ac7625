"""MNIST, CIFAR-10 and small NORB, told apart by their files."""

import gzip
import hashlib
import io
import pickle
import struct
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from model.files import is_litter
from model.imaging import Decoder
from model.training.data import Photos
from ticnn.types.errors import InvalidInput, TicnnError

SIDE = 32
NORB_TYPES = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}
# Elevations, azimuths and lightings of the 675 training pairs that keep their labels.
NORB_FEW = (2, 4, 6), (10, 18, 24), (1, 3, 5)


@dataclass(frozen=True)
class LabelledImages:
    images: Tensor  # (N, C, H, W), uint8
    labels: Tensor  # (N,)
    few: Tensor | None = None  # (N,), whether an image is in small NORB's 675-label split

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, chosen: Tensor) -> "LabelledImages":
        few = None if self.few is None else self.few[chosen]
        return LabelledImages(self.images[chosen], self.labels[chosen], few)


@dataclass(frozen=True)
class Dataset:
    name: str
    train: LabelledImages
    test: LabelledImages

    def digest(self) -> str:
        digest = hashlib.sha256()
        for part in self.train.images, self.train.labels, self.test.images, self.test.labels:
            digest.update(part.contiguous().numpy().data)
        return digest.hexdigest()


def shuffled(count: int, limit: int | None) -> Tensor:
    """Up to `limit` of `count` indices, always in one order, so that a larger sample extends it."""
    return torch.from_numpy(np.random.default_rng(0).permutation(count)[:limit])


def load(root: Path, train_images: int | None = None, test_images: int | None = None) -> Dataset:
    """The data set in `root` or one folder down, shuffled, and cut to the given sizes."""
    if not root.is_dir():
        raise InvalidInput(f"{root} is not a folder. Give the folder that holds the data set.")
    readers: list[tuple[str, str, Callable[[Path, bool, int | None], LabelledImages]]] = [
        ("mnist", "train-images?idx3-ubyte*", _mnist),
        ("norb", "smallnorb-*-training-dat.mat*", _norb),
        ("cifar10", "data_batch_1*", _cifar_batches),
        ("cifar10", "train/", _class_folders),
    ]
    for depth in "", "*/":
        for name, pattern, read in readers:
            found = sorted(root.glob(depth + pattern))
            if found:
                folder = found[0].parent
                train = read(folder, True, train_images)
                test = read(folder, False, test_images)
                return Dataset(name, train, test)
    raise InvalidInput(
        f"{root} holds no data set that is known here: MNIST's idx files, small NORB's .mat "
        "files, or CIFAR-10 as unpacked batches or as class folders in train/ and test/."
    )


def _parse(folder: Path, pattern: str, parse: Callable[[bytes], NDArray[Any]]) -> NDArray[Any]:
    """Read the file that fits `pattern`, which may be gzipped."""
    paths = [path for ending in ("", ".gz") for path in sorted(folder.glob(pattern + ending))]
    if not paths:
        raise InvalidInput(f"{folder} lacks {pattern}. Download the whole data set.")
    try:
        data = paths[0].read_bytes()
        return parse(gzip.decompress(data) if paths[0].suffix == ".gz" else data)
    except (ValueError, KeyError, EOFError, struct.error, zlib.error, gzip.BadGzipFile) as error:
        raise InvalidInput(f"{paths[0]} is damaged ({error}). Download it again.") from error


def _labelled(
    folder: Path, images: NDArray[Any], labels: NDArray[Any], limit: int | None
) -> LabelledImages:
    if len(images) != len(labels):
        raise InvalidInput(f"{folder} has {len(images)} images but {len(labels)} labels for them.")
    whole = LabelledImages(torch.tensor(images), torch.tensor(labels).long())
    return whole.take(shuffled(len(whole), limit))


def _idx(data: bytes) -> NDArray[np.uint8]:
    kind, rank = struct.unpack_from(">xxBB", data)
    if kind != 8:
        raise ValueError("it is not an idx file of bytes")
    shape = struct.unpack_from(f">{rank}I", data, 4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * rank).reshape(shape)


def _mnist(folder: Path, train: bool, limit: int | None) -> LabelledImages:
    prefix = "train" if train else "t10k"
    images = _parse(folder, f"{prefix}-images?idx3-ubyte", _idx)
    labels = _parse(folder, f"{prefix}-labels?idx1-ubyte", _idx)
    return _labelled(folder, images[:, None], labels, limit)


def _norb_matrix(data: bytes) -> NDArray[Any]:
    """The header has room for three sizes, even if the matrix has fewer."""
    magic, rank = struct.unpack_from("<2i", data)
    if magic not in NORB_TYPES:
        raise ValueError("it is not a NORB matrix of bytes or integers")
    shape = struct.unpack_from(f"<{rank}i", data, 8)
    return np.frombuffer(data, NORB_TYPES[magic], offset=8 + 4 * max(3, rank)).reshape(shape)


def _norb(folder: Path, train: bool, limit: int | None) -> LabelledImages:
    prefix = "smallnorb-*-training" if train else "smallnorb-*-testing"
    pairs = _parse(folder, f"{prefix}-dat.mat", _norb_matrix)  # (N, 2, 96, 96)
    labels = _parse(folder, f"{prefix}-cat.mat", _norb_matrix)
    info = _parse(folder, f"{prefix}-info.mat", _norb_matrix)  # instance, then NORB_FEW's three
    step = pairs.shape[-1] // SIDE
    small = pairs.reshape(-1, 2, SIDE, step, SIDE, step).mean(axis=(3, 5), dtype=np.float32)
    few = np.all([np.isin(info[:, n], kept) for n, kept in enumerate(NORB_FEW, 1)], axis=0)
    loaded = _labelled(folder, small.round().astype(np.uint8), labels, limit)
    return replace(loaded, few=torch.from_numpy(few)[shuffled(len(few), limit)])


class _ArraysOnly(pickle.Unpickler):
    """CIFAR-10's Python version is a pickle, and a pickle could otherwise run any code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.split(".")[0] != "numpy" or name not in ("ndarray", "dtype", "_reconstruct"):
            raise ValueError(f"it holds a {module}.{name}")
        return super().find_class(module.replace("numpy.core", "numpy._core"), name)


def _cifar_rows(data: bytes, *, pickled: bool) -> NDArray[np.uint8]:
    """Each row is a label, then the red, green and blue planes."""
    if not pickled:
        return np.frombuffer(data, np.uint8).reshape(-1, 1 + 3 * SIDE * SIDE)
    try:
        batch = _ArraysOnly(io.BytesIO(data), encoding="latin1").load()
    except pickle.UnpicklingError as error:
        raise ValueError(error) from error
    return np.column_stack([np.array(batch["labels"], np.uint8), batch["data"]])


def _cifar_batches(folder: Path, train: bool, limit: int | None) -> LabelledImages:
    ending = ".bin" if (folder / "data_batch_1.bin").exists() else ""
    names = [f"data_batch_{number}" for number in range(1, 6)] if train else ["test_batch"]
    parse = partial(_cifar_rows, pickled=not ending)
    rows = np.concatenate([_parse(folder, name + ending, parse) for name in names])
    return _labelled(folder, rows[:, 1:].reshape(-1, 3, SIDE, SIDE), rows[:, 0], limit)


def _class_folders(folder: Path, train: bool, limit: int | None) -> LabelledImages:
    photos = Photos(folder / ("train" if train else "test"))
    labels = class_labels(photos, class_names(folder / "train"))
    chosen = shuffled(len(photos), limit)
    decoder = Decoder()
    pixels = []
    for path in (photos.root / photos.paths[index] for index in chosen.tolist()):
        try:
            pixels.append(decoder.decode(path.read_bytes(), SIDE).pixels(SIDE))
        except TicnnError as error:
            raise InvalidInput(f"{path}: {error}") from error
    images = torch.from_numpy(np.stack(pixels)).permute(0, 3, 1, 2).contiguous()
    return LabelledImages(images, torch.tensor(labels)[chosen])


def class_names(root: Path) -> list[str]:
    return sorted(
        path.name for path in root.iterdir() if path.is_dir() and not is_litter(path.name)
    )


def class_labels(photos: Photos, names: Sequence[str]) -> list[int]:
    """Numbered by `names`, so that a class has one number in training and testing."""
    numbers = {name: number for number, name in enumerate(names)}
    for path in photos.paths:
        if len(path.parts) < 2 or path.parts[0] not in numbers:
            raise InvalidInput(
                f"{photos.root / path} is not in the folder of a class that has training pictures."
            )
    return [numbers[path.parts[0]] for path in photos.paths]
