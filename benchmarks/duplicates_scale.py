"""How the time to find duplicates grows, as a collection doubles up to 100,000 images.

Each image is a blend of two turned parts of photos, at 128 x 96 px, and one in a hundred has a
copy. The model sees 64 px, to make indexing short. The times are the processor's, over all cores.
"""

import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image, ImageOps

from benchmarks.common import arguments, row
from benchmarks.copies import saved
from indexer.engine import Engine
from model.catalogue import load_model

SIZE = (128, 96)
COPY_EVERY = 100


def part_of(photos, rng):
    photo = photos[rng.integers(len(photos))].rotate(rng.uniform(0, 360))
    left, top = rng.integers(-8, 9, 2) + (np.array(photo.size) - SIZE) // 2
    return photo.crop((left, top, left + SIZE[0], top + SIZE[1]))


def write_pictures(folder, numbers, photos):
    folder.mkdir()
    for number in numbers:
        is_copy = number % COPY_EVERY == 1
        rng = np.random.default_rng(number - is_copy)
        picture = Image.blend(part_of(photos, rng), part_of(photos, rng), 0.5)
        data = saved(ImageOps.mirror(picture) if is_copy else picture, quality=85)
        (folder / f"{number}.jpg").write_bytes(data)
    return folder


def processor_seconds(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def main():
    sizes = {"nargs": "+", "type": int, "default": [12_500, 25_000, 50_000, 100_000]}
    given = arguments(__doc__, sizes=sizes)
    paths = sorted(given.data.glob("caltech101/*/*.jpg"))
    photos = [Image.open(path).convert("RGB").resize((176, 176)) for path in paths]
    model = replace(load_model(), name="small", input_size=64)
    row("Images", "Each new image", "A run with nothing new", "Groups", "Copies made")
    with TemporaryDirectory() as scratch:
        for start, size in zip([0, *given.sizes], given.sizes, strict=False):
            folder = write_pictures(Path(scratch, str(size)), range(start, size), photos)
            with Engine(Path(scratch, "collection"), model=model) as collection:
                collection.index([folder])
                seconds, found = processor_seconds(collection.duplicates)
            with Engine(Path(scratch, "collection")) as collection:
                again, _ = processor_seconds(collection.duplicates)
            each = f"{1000 * seconds / (size - start):.1f} ms"
            row(f"{size:,}", each, f"{again:.2f} s", len(found.groups), size // COPY_EVERY)


if __name__ == "__main__":
    main()
