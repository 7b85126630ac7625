"""Pairwise precision and recall of `groups`, and how its time grows. Times are the processor's."""

import re
import time
from collections import Counter
from itertools import combinations
from tempfile import TemporaryDirectory

import ticnn
from benchmarks.common import arguments, row

TESTS = {"ukbench": ("ukbench", "mirflickr"), "holidays": ("holidays",), "toys": ("toys",)}


def thing(name):
    """What a photo of the shared sets shows. A distractor shows only itself."""
    if found := re.search(r"ukbench(\d{5})", name):
        return int(found[1]) // 4
    found = re.search(r"holidays/(\d{4})|toys/(?:snapshots|catalogue)/([^/.]+)", name)
    return found[found.lastindex] if found else name


def pairwise(groups):
    """Precision and recall. `groups` must include the images that stand alone."""
    things = [[thing(image.name) for image in group.images] for group in groups]
    pairs = [first == second for each in things for first, second in combinations(each, 2)]
    sizes = Counter(one for each in things for one in each).values()
    wanted = sum(size * (size - 1) // 2 for size in sizes)
    return sum(pairs) / max(len(pairs), 1), sum(pairs) / wanted


def processor_seconds(work):
    started = time.process_time()
    result = work()
    return time.process_time() - started, result


def measure(title, folders, light):
    with TemporaryDirectory() as scratch, ticnn.Collection(scratch, light=light) as collection:
        for paths in folders:
            collection.index(paths)
        seconds, groups = processor_seconds(lambda: collection.groups(alone=True))
        again, _ = processor_seconds(collection.groups)
        count = collection.count()
        scores = [f"{score:.3f}" for score in pairwise(groups)]
        row(title, count, *scores, f"{1000 * seconds / count:.0f} ms", f"{again:.2f} s")


def main():
    given = arguments(
        __doc__,
        light={"action": "store_true", "help": "without SigLIP 2"},
        tests={"nargs": "*", "choices": list(TESTS), "default": [], "help": "whole sets"},
        sizes={"nargs": "*", "type": int, "default": [40, 400], "help": "of parts of `ukbench`"},
    )
    row("Set", "Images", "Precision", "Recall", "Each image", "A second run")
    for test in given.tests:
        measure(test, [given.data / folder for folder in TESTS[test]], given.light)
    for size in given.sizes:
        halves = [sorted((given.data / each).iterdir())[: size // 2] for each in TESTS["ukbench"]]
        measure("part of ukbench", halves, given.light)


if __name__ == "__main__":
    main()
