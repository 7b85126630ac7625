"""Duplicates among the test photos: the copies found and the false pairs, beside pHash's.

Some photos of each set get one copy each. All the sets are in one collection.
"""

import io
from collections import Counter
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory

import imagehash
import numpy as np
from PIL import Image, ImageOps

from benchmarks.common import arguments, row, timed
from benchmarks.copies import EDITS, copy_of
from indexer.engine import Engine

SETS = ("ukbench", "holidays", "mirflickr", "covers", "groceries")


def write_copies(originals, folder, count, seed):
    """By the path of each copy, its original and its edit."""
    rng = np.random.default_rng(seed)
    folder.mkdir()
    made = {}
    for number, index in enumerate(rng.choice(len(originals), count, replace=False)):
        edit = EDITS[number % len(EDITS)]
        image = ImageOps.exif_transpose(Image.open(originals[index])).convert("RGB")
        data = copy_of(image, edit, rng)
        path = folder / f"{number}.{Image.open(io.BytesIO(data)).format.lower()}"
        path.write_bytes(data)
        made[path] = (originals[index], edit)
    return made


def pairs_in(groups):
    paths = ([Path(image.location) for image in group.images] for group in groups)
    return {frozenset(pair) for members in paths for pair in combinations(members, 2)}


def phash_pairs(paths, true_pairs):
    """The pairs within the Hamming distance that gives the best F1, and that distance."""
    bits = [imagehash.phash(ImageOps.exif_transpose(Image.open(path))).hash for path in paths]
    hashes = np.packbits(np.reshape(bits, (len(paths), 64)), axis=1).view(np.uint64).ravel()
    distances = np.bitwise_count(hashes[:, None] ^ hashes)

    def within(limit):
        rows, columns = np.nonzero(np.triu(distances <= limit, 1))
        return {frozenset((paths[a], paths[b])) for a, b in zip(rows, columns, strict=True)}

    def f1(limit):
        found = within(limit)
        return len(found & true_pairs) / (len(found) + len(true_pairs))

    best = max(range(17), key=f1)
    return within(best), best


def main():
    given = arguments(
        __doc__, copies={"type": int, "default": 1000}, seed={"type": int, "default": 0}
    )
    sources = [given.data.resolve() / name for name in SETS]
    originals = [path for source in sources for path in sorted(source.rglob("*.jpg"))]
    with TemporaryDirectory() as scratch, Engine(Path(scratch, "collection")) as collection:
        folder = Path(scratch, "copies").resolve()
        made = write_copies(originals, folder, given.copies, given.seed)
        collection.index([*sources, folder])
        seconds, found = timed(collection.duplicates)
        again, _ = timed(collection.duplicates)
        edits = {frozenset((copy, original)): edit for copy, (original, edit) in made.items()}
        hashed, limit = phash_pairs([*originals, *made], set(edits))

    print(f"{found.images} images in {seconds:.0f} s, and again in {again:.2f} s")
    methods = {"ticnn": pairs_in(found.groups), f"pHash, at most {limit} bits": hashed}
    totals = Counter(edits.values())
    row("Found", *methods)
    for edit in EDITS:
        counts = [sum(edits.get(pair) == edit for pair in pairs) for pairs in methods.values()]
        row(edit, *(f"{count / totals[edit]:.0%}" for count in counts))
    right = {name: len(pairs & edits.keys()) for name, pairs in methods.items()}
    row("Recall", *(f"{count / len(edits):.1%}" for count in right.values()))
    row("Precision", *(f"{right[name] / len(pairs):.1%}" for name, pairs in methods.items()))
    row("False pairs", *(len(pairs) - right[name] for name, pairs in methods.items()))
    for pair in methods["ticnn"] - edits.keys():
        print("To look at:", *sorted(pair))


if __name__ == "__main__":
    main()
