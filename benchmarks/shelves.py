"""Detection on real shelves, and the time of a 12-megapixel shelf against a median search."""

import io
import json
from collections import Counter
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageFilter

from benchmarks.common import arguments, latencies, row
from benchmarks.snapshot_test import SETS, snapshots
from ticnn import Collection

SCENES = {"e": "One of each", "m": "Close shelves", "h": "Whole shelves"}


def counted(collection, photo):
    return Counter({found.label: len(found.units) for found in collection.detect(photo)})


def tally(units, truth):
    """How the counted units of one scene compare with its entry in truth.json."""
    there = Counter(truth["units"])
    named = units.keys() - {*truth["partly"]}
    return Counter(
        products=len(there),
        products_found=len(named & there.keys()),
        units=there.total(),
        units_found=(units & there).total(),
        surplus=sum((units - there)[product] for product in named),
        wrong=len(named - there.keys()),
    )


def scores(collection, folder):
    truth = json.loads((folder / "truth.json").read_text())
    for letter, title in SCENES.items():
        total = Counter()
        for name in (name for name in truth if name.startswith(letter)):
            total += tally(counted(collection, folder / "snapshots" / name), truth[name])
        row(
            title,
            f"products {total['products_found']} of {total['products']}",
            f"units {total['units_found']} of {total['units']}",
            f"wrong products {total['wrong']}",
            f"surplus units {total['surplus']}",
        )


def made_shelf(pictures, size, rows, columns):
    """A JPEG with two facings of each picture, each slightly turned, in uneven light and noise."""
    rng = np.random.default_rng(0)
    shelf = Image.new("RGB", size, "#555")
    width, height = size[0] // columns, size[1] // rows
    for number in range(rows * columns):
        with Image.open(pictures[number // 2 % len(pictures)]) as picture:
            scale = 0.92 * min(width / picture.width, height / picture.height)
            unit = picture.convert("RGBA").resize([round(side * scale) for side in picture.size])
        unit = unit.rotate(rng.uniform(-2, 2), Image.Resampling.BILINEAR, expand=True)
        shelf.paste(unit, (number % columns * width, number // columns * height), unit)
    pixels = np.asarray(shelf.filter(ImageFilter.GaussianBlur(size[0] / 3000)), np.float32)
    pixels *= np.linspace(0.7, 1, size[0], dtype=np.float32)[:, None]
    pixels += 3 * rng.standard_normal(pixels.shape, np.float32)
    file = io.BytesIO()
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
    return file.getvalue()


def times(collection, data):
    queries = [path.read_bytes() for name in SETS for path in snapshots(data, name)[::15]]
    search = np.median(latencies(collection.search, queries))
    row("A median search", f"{search:.0f} ms")
    pictures = sorted(data.glob("shelves/catalogue/*/*")) + sorted(data.glob("covers/catalogue/*"))
    for size, rows, columns in ((4000, 3000), 5, 5), ((2000, 1500), 5, 20), ((4000, 3000), 5, 20):
        photo = made_shelf(pictures, size, rows, columns)
        found = counted(collection, photo).total()
        taken = np.mean(latencies(collection.detect, [photo] * 2))
        row(
            f"{size[0] * size[1] / 1e6:.0f} megapixels, {rows * columns} units",
            f"found {found}",
            f"{taken:.0f} ms",
            f"{taken / search:.1f} searches",
        )


def main():
    light = {"action": "store_true", "help": "without SigLIP 2"}
    distractors = {"type": int, "default": 100, "help": "of MIRFlickr and of UK-Bench, each"}
    given = arguments(__doc__, light=light, distractors=distractors)
    with TemporaryDirectory() as scratch, Collection(scratch, light=given.light) as collection:
        collection.index(given.data / "shelves/catalogue", source_name="shelves", item_by="folder")
        for name in SETS:
            collection.index(given.data / name / "catalogue", source_name=name)
        for name in "mirflickr", "ukbench":
            collection.index(sorted((given.data / name).glob("*.jpg"))[: given.distractors])
        scores(collection, given.data / "shelves")
        times(collection, given.data)


if __name__ == "__main__":
    main()
