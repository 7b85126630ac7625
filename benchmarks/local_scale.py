"""Rerank's time and memory at 100,000 and 1,000,000 images, against the snapshot test alone.

Beyond the real photos, each image is made: a blended descriptor for each model, a real photo's
patches, and points drawn from those of real photos, with a quarter of their signatures' bits
flipped. So the cells are as uneven as real ones, but the figures say nothing about accuracy.
"""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.common import arguments, row, timed
from benchmarks.harness.processes import serving, ticnn
from benchmarks.scale import grow, made_descriptors
from benchmarks.snapshot_test import SETS, ask, first_places, snapshots, sources
from indexer.backends.connecting import open_store
from indexer.engine import Engine
from indexer.execution.threads import chunks
from model.catalogue import load_model
from model.descriptor import describe
from model.features.stored import STORED_VIEW, Codes, points_of
from ticnn.types.filters import Filter


def distractors(directory):
    """The stored points, descriptors and patches of the MIRFlickr photos."""
    with closing(open_store(directory, load_model)) as store:
        ids = store.images.ids(Filter(prefix="mirflickr/"))
        codes = Codes.from_points(b"".join(map(points_of, store.keypoints.fetch(ids).values())))
        models = store.models.searchable()
        own, large = (store.descriptors(model).fetch(ids)[1] for model in models)
        return codes, own, large, list(store.patches(models[1]).fetch(ids).values())


def add_large_model(directory, real, patches):
    """Each descriptor is a blend of a photo's, those of two near photos, and a far one's."""
    rng = np.random.default_rng(0)
    near = np.argsort(-real @ real.T, axis=1)[:, :100]
    with closing(open_store(directory, load_model)) as store:
        model = store.models.searchable()[1]
        for ids in chunks(store.lacking(model).tolist(), 2000):
            first, far = rng.integers(len(real), size=(2, len(ids)))
            parts = real[[first, *near[first, rng.integers(100, size=(2, len(ids)))], far]]
            shares = rng.dirichlet([2, 1, 1, 0.5], len(ids)).T[..., None]
            made = describe((shares * parts).sum(axis=0), root=False)
            with store.transaction():
                images = store.images.many(ids).values()
                for image, descriptor, photo in zip(images, made, first, strict=True):
                    store.edits.add_descriptor(image, model.generation, descriptor, patches[photo])


def add_features(directory, real):
    rng = np.random.default_rng(0)
    with closing(open_store(directory, load_model)) as store:
        for ids in chunks(store.keypoints.missing().tolist(), 2000):
            shape = (len(ids), STORED_VIEW.points)
            picked = rng.integers(len(real.words), size=shape)
            flips = np.bitwise_and(*rng.integers(2**64, size=(2, *shape), dtype=np.uint64))
            made = map(Codes, real.words[picked], real.signatures[picked] ^ flips)
            images = store.images.many(ids).values()
            store.keypoints.add(list(zip(images, map(Codes.to_bytes, made), strict=True)))


def measure(directory, queries):
    """The median milliseconds, the share of first places, and megabytes of anonymous memory."""
    with serving(directory, light=False) as server:
        results, times = ask(server, queries, rerank=True)
        status = Path(f"/proc/{server.process.pid}/status").read_text()
    anonymous = int(status.partition("RssAnon:")[2].split()[0]) / 1000
    return np.median(times), first_places(queries, results).mean(), anonymous


def main():
    given = arguments(
        __doc__,
        sizes={"nargs": "+", "type": int, "default": [100_000, 1_000_000]},
        collection={"help": "a copy of the snapshot test, which grows"},
    )
    queries = [path for name in SETS for path in snapshots(given.data, name)][::8]
    with TemporaryDirectory() as temporary:
        scratch = given.collection or temporary
        if not given.collection:
            ticnn("index", *sources(given.data), collection=scratch, light=False)
        codes, own, large, patches = distractors(scratch)
        blocks = made_descriptors(own)
        alone, right, memory = measure(scratch, queries)
        row("The snapshot test", f"{alone:.0f} ms", f"first place {right:.1%}", f"{memory:.0f} MB")
        for size in given.sizes:
            grow(scratch, blocks, size)
            add_features(scratch, codes)
            add_large_model(scratch, large, patches)
            with Engine(scratch) as collection:
                building, _ = timed(lambda: (collection.warm_up(), collection.maintain()))
            median, right, memory = measure(scratch, queries)
            row(
                f"{size:,}",
                f"{median:.0f} ms, {median / alone:.1f} times",
                f"first place {right:.1%}",
                f"{memory:.0f} MB",
                f"indexes built in {building:.0f} s",
            )


if __name__ == "__main__":
    main()
