"""First places and confidences of the default search, on every shared set."""

import json
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import ticnn
from benchmarks.common import arguments, row
from indexer.execution.threads import in_parallel

# Each test is one collection: the catalogues of some sets, among distractors.
TESTS = {
    "objects": (("shop", "toys"), ("mirflickr",)),
    "snapshots": (("covers", "groceries"), ("ukbench", "mirflickr")),
}
BOUNDS = (0, 0.1, 0.5, 0.9, 0.99, 1.01)  # of the confidences in the table of reliability
SURE = 0.9


@dataclass(frozen=True)
class Snapshot:
    path: Path
    answers: frozenset[str]  # the names of its catalogue shots


def snapshots_of(data, name):
    truth = json.loads((data / name / "truth.json").read_text())
    return [
        Snapshot(data / name / "snapshots" / path, frozenset(f"{name}/{each}" for each in answers))
        for path, answers in sorted(truth.items())
    ]


def fill(collection, data, sets, distractors, light):
    for name in sets:
        collection.index(data / name / "catalogue", source_name=name, light=light)
    for name in distractors:
        collection.index(data / name, light=light)


def ask(collection, snapshots, **options):
    """Whether each first result is right, and its confidence."""
    firsts = list(in_parallel(lambda each: collection.search(each.path, **options)[0], snapshots))
    right = [first.name in each.answers for first, each in zip(firsts, snapshots, strict=True)]
    return np.array(right), np.array([first.confidence or 0 for first in firsts])


def first_places(collection, name, snapshots, light):
    right, confidences = ask(collection, snapshots)
    plain = ask(collection, snapshots, rerank=False)[0]
    cells = [f"first {right.mean():.1%}", f"without rerank {plain.mean():.1%}"]
    if not light:
        alone = ask(collection, snapshots, rerank=False, model="siglip2")[0]
        cells.append(f"siglip2 alone {alone.mean():.1%}")
    row(name, *cells)
    bands = [(confidences >= low) & (confidences < high) for low, high in pairwise(BOUNDS)]
    row(
        name,
        f"right, between {BOUNDS}",
        *(f"{right[band].sum()} of {band.sum()}" for band in bands),
    )


def absent(collection, name, snapshots):
    """Every other product is taken out, and then searched for."""
    products = sorted({each.answers for each in snapshots}, key=sorted)[::2]
    for image in set().union(*products):
        collection.delete(collection.named(image))
    confidences = ask(collection, [each for each in snapshots if each.answers in products])[1]
    shares = [f"at {least}: {(confidences >= least).mean():.1%}" for least in (0.5, SURE)]
    row(name, f"{len(confidences)} absent, yet answered", *shares)


def scenes(collection, protocol):
    for rerank in True, False:
        result = collection.evaluate(protocol, rerank=rerank)
        score = (
            f"NS-score {result.ns_score:.3f}" if protocol == "ukbench" else f"mAP {result.map:.3f}"
        )
        row(protocol, f"rerank={rerank}", score)


def main():
    light = {"action": "store_true", "help": "without SigLIP 2"}
    every = [*TESTS, "holidays"]
    given = arguments(
        __doc__, light=light, tests={"nargs": "+", "choices": every, "default": every}
    )
    for test in given.tests:
        sets, distractors = TESTS.get(test, ((), (test,)))
        with TemporaryDirectory() as scratch, ticnn.Collection(scratch) as collection:
            fill(collection, given.data, sets, distractors, given.light)
            for name in sets:
                first_places(collection, name, snapshots_of(given.data, name), given.light)
            for protocol in {"ukbench", "holidays"}.intersection(distractors):
                scenes(collection, protocol)
            for name in sets:
                absent(collection, name, snapshots_of(given.data, name))


if __name__ == "__main__":
    main()
