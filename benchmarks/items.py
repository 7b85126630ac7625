"""First place and calibration with products as answers, beside the same search by pictures.

    python -m benchmarks.items shop/

The set has `catalogue/PRODUCT/` and `snapshots/PRODUCT/`. Every third product is left out of the
collection, so that its snapshots have no right answer.
"""

import argparse
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

import ticnn

BINS = 5  # of confidence, for the calibration error


class Answer(NamedTuple):
    is_stocked: bool
    is_right: bool
    confidence: float
    seconds: float


def ask(collection: ticnn.Collection, photo: Path, stocked: set[str], by_item: bool) -> Answer:
    started = time.process_time()
    first = collection.search(photo, by_item=by_item)[0]
    seconds = time.process_time() - started
    product = photo.parent.name
    is_right = first.item is not None and first.item.id == product
    return Answer(product in stocked, is_right, first.confidence or 0, seconds)


def figures(answers: Iterable[Answer]) -> dict[str, float]:
    """The last three are about the first result's confidence."""
    stocked, right, confidence, seconds = np.array(list(answers), float).T
    given = np.where(right, confidence, 1 - confidence).clip(1e-4)
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return {
        "CPU ms": 1000 * seconds.mean(),
        "first place": right.sum() / stocked.sum(),
        "log loss": -np.log(given).mean(),
        "Brier score": np.square(confidence - right).mean(),
        "calibration error": np.abs(np.bincount(bins, confidence - right)).sum() / len(right),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--products", type=int, default=45, help="how many; 0 for all")
    parser.add_argument("--light", action="store_true")
    given = parser.parse_args()
    products = sorted(each.name for each in (given.folder / "catalogue").iterdir())
    products = products[: given.products or None]
    stocked = set(products) - set(products[::3])
    snapshots = given.folder / "snapshots"
    photos = [photo for each in products for photo in sorted((snapshots / each).glob("*"))]

    with TemporaryDirectory() as scratch:
        for product in sorted(stocked):
            shutil.copytree(given.folder / "catalogue" / product, Path(scratch, "shop", product))
        with ticnn.Collection(Path(scratch, "collection"), light=given.light) as collection:
            collection.index(Path(scratch, "shop"), item_by="folder")
            print(f"{len(stocked)} products, {len(collection)} pictures, {len(photos)} snapshots")
            for label, by_item in ("pictures", False), ("items", True):
                found = figures(ask(collection, photo, stocked, by_item) for photo in photos)
                print(label, *(f"{name} {value:.3f}" for name, value in found.items()), sep=", ")


if __name__ == "__main__":
    main()
