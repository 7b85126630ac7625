"""Small data sets in the formats of the real ones."""

import gzip
import pickle
import struct
from itertools import product

import numpy as np
from PIL import Image


def stripes(count, channels, side, seed=0):
    """Stripes whose direction is the class. Their phase is random, so pixels alone tell nothing."""
    rng = np.random.default_rng(seed)
    labels = np.arange(count) % 3
    y, x = np.mgrid[:side, :side] * (32 / side)
    waves = np.stack([x, y, (x + y) * 0.7])[labels] + rng.uniform(0, 99, (count, 1, 1))
    images = 128 + 60 * np.sin(waves)[:, None] + rng.normal(0, 25, (count, channels, side, side))
    return images.clip(0, 255).astype(np.uint8), labels.astype(np.uint8)


def write_mnist(folder, train, test, *, ending=".gz"):
    folder.mkdir(parents=True)
    for prefix, (images, labels) in ("train", train), ("t10k", test):
        for name, array in ("images-idx3", images[:, 0]), ("labels-idx1", labels):
            data = struct.pack(f">2xBB{array.ndim}I", 8, array.ndim, *array.shape) + array.tobytes()
            path = folder / f"{prefix}-{name}-ubyte{ending}"
            path.write_bytes(gzip.compress(data, 1) if ending else data)
    return folder


def write_cifar(folder, train, test, form):
    folder.mkdir(parents=True)
    if form == "png":
        for part, (images, labels) in ("train", train), ("test", test):
            for number, (image, label) in enumerate(zip(images, labels, strict=True)):
                (folder / part / f"c{label}").mkdir(parents=True, exist_ok=True)
                Image.fromarray(image.transpose(1, 2, 0)).save(
                    folder / part / f"c{label}/{number}.png"
                )
        return folder
    fifths = zip(*(np.array_split(array, 5) for array in train), strict=True)
    parts = {f"data_batch_{n}": part for n, part in enumerate(fifths, 1)} | {"test_batch": test}
    for name, (images, labels) in parts.items():
        rows = images.reshape(len(images), -1)
        if form == "bin":
            (folder / f"{name}.bin").write_bytes(np.column_stack([labels, rows]).tobytes())
        else:
            (folder / name).write_bytes(pickle.dumps({"data": rows, "labels": labels.tolist()}, 4))
    return folder


def norb_poses(elevations=range(9), azimuths=range(0, 36, 2), lightings=range(6)):
    return np.array([(4, *pose) for pose in product(elevations, azimuths, lightings)], "<i4")


def write_norb(folder, pairs, labels, poses):
    folder.mkdir(parents=True)
    for instances, part in ("46789", "training"), ("01235", "testing"):
        for name, array in ("dat", pairs), ("cat", labels.astype("<i4")), ("info", poses):
            magic = 0x1E3D4C55 if name == "dat" else 0x1E3D4C54
            sizes = [*array.shape, 1, 1][: max(3, array.ndim)]
            header = struct.pack(f"<{2 + len(sizes)}i", magic, array.ndim, *sizes)
            path = folder / f"smallnorb-5x{instances}x9x18x6x2x96x96-{part}-{name}.mat"
            path.write_bytes(header + array.tobytes())
    return folder
