"""Rerank's time and memory at 100,000 and 1,000,000 images, against the snapshot test alone.

Beyond the real photos, each image is made: a blended descriptor for each model, a real photo's
patches, and points drawn from those of real photos, with a quarter of their signatures' bits
flipped. So the cells are as uneven as real ones, but the figures say nothing about accuracy.
"""

import shutil
from contextlib import ExitStack, closing
from itertools import product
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


def measure(directories, data):
    """The servers answer each query in turn, so that a machine's slow spells hit them alike."""
    queries = [path for name in SETS for path in snapshots(data, name)][::8]
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(each, light=False)) for each in directories]
        answers = {server: ([], []) for server in servers}
        for path, server in product(queries, servers):
            for column, values in zip(answers[server], ask(server, [path]), strict=True):
                column += values
        for server, (results, times) in answers.items():
            report(server, queries, results, np.array(times))


def report(server, queries, results, times):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    by_set = {name: np.median(times[[name in path.parts for path in queries]]) for name in SETS}
    row(
        f"{server.get('/v1/collection').json()['images']:,} images",
        f"median {np.median(times):.0f} ms",
        *(f"{name} {median:.0f} ms" for name, median in by_set.items()),
        f"first place {first_places(queries, results).mean():.1%}",
        f"{int(status.partition('RssAnon:')[2].split()[0]) / 1000:.0f} MB",
    )


def main():
    given = arguments(
        __doc__,
        sizes={"nargs": "+", "type": int, "default": [100_000, 1_000_000]},
        collection={"help": "the snapshot test, if it is indexed already"},
    )
    with TemporaryDirectory() as scratch:
        small = given.collection or Path(scratch, "small")
        if not given.collection:
            ticnn("index", *sources(given.data), collection=small, light=False)
        large = shutil.copytree(small, Path(scratch, "large"))
        codes, own, siglip, patches = distractors(large)
        blocks = made_descriptors(own)
        for size in given.sizes:
            grow(large, blocks, size)
            add_features(large, codes)
            add_large_model(large, siglip, patches)
            with Engine(large) as collection:
                building, _ = timed(lambda: (collection.warm_up(), collection.maintain()))
            row(f"Indexes built in {building:.0f} s")
            measure([small, large], given.data)


if __name__ == "__main__":
    main()
